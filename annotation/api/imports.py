"""Sending images and tables, and following the long jobs."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, status
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import ProjectViewSet, done, valid
from annotation.models import Import, Job, Role
from annotation.services import access, activity, uploads

_SEEDS = (Import.Kind.FOLDERS, Import.Kind.LABELS)


class SkippedSerializer(serializers.Serializer):
    path = serializers.CharField()
    reason = serializers.CharField()


class ImportSerializer(serializers.ModelSerializer):
    skipped = SkippedSerializer(many=True, read_only=True)

    class Meta:
        model = Import
        read_only_fields = ["id", "state", "added", "labelled", "skipped", "note", "error"]
        fields = ["kind", *read_only_fields]


class FilesSerializer(serializers.Serializer):
    file = serializers.ListField(child=serializers.FileField(allow_empty_file=True), min_length=1)
    path = serializers.ListField(
        child=serializers.CharField(max_length=1000, trim_whitespace=False),
        required=False,
        help_text="One for each file. Without them, the files' own names are used.",
    )
    offset = serializers.IntegerField(
        min_value=0, max_value=2**50, default=0, help_text="Where this part of a large file begins."
    )

    def validate(self, given: dict[str, Any]) -> dict[str, Any]:
        paths = given.get("path") or [each.name for each in given["file"]]
        if len(paths) != len(given["file"]):
            raise serializers.ValidationError({"path": "Give one for each file."})
        return {"sent": list(zip(paths, given["file"], strict=True)), "offset": given["offset"]}


@extend_schema(tags=["Imports"])
class ImportsView(mixins.ListModelMixin, mixins.RetrieveModelMixin, ProjectViewSet):
    """An import is begun, sent its files, and started. It ends as `done` or `failed`."""

    queryset = Import.objects.none()
    serializer_class = ImportSerializer
    filterset_fields = ["state"]
    role = Role.EXPERT

    def rows(self) -> Any:
        return uploads.visible(self.project, self.user, self.own_role)

    def create(self, request: Request, **_: int) -> Response:
        """Begins an import. Experts may send seeds, as `folders` or `labels`."""
        kind = valid(ImportSerializer, request.data).get("kind", Import.Kind.IMAGES)
        access.require(self.own_role, Role.EXPERT if kind in _SEEDS else Role.RESEARCHER)
        batch = self.project.imports.create(kind=kind, sender=self.user)
        return Response(ImportSerializer(batch).data, status.HTTP_201_CREATED)

    @extend_schema(request=FilesSerializer, responses={204: None})
    @action(["post"], True, parser_classes=[MultiPartParser])
    def files(self, request: Request, **_: int) -> Response:
        """Adds images, zips or tables: up to 1,000 files and 256 MB in one request."""
        uploads.receive(self.get_object(), **valid(FilesSerializer, request.data))
        return done()

    @extend_schema(request=None)
    @action(["post"], True)
    def start(self, request: Request, **_: int) -> Response:
        """Takes the files in, or tries again after a failure."""
        uploads.start(self.get_object())
        return self.retrieve(request)

    def destroy(self, request: Request, **_: int) -> Response:
        """Forgets an import, and any files that wait. What it added to the project stays."""
        uploads.discard(self.get_object())
        return done()


class JobSerializer(serializers.ModelSerializer):
    class Meta:
        model = Job
        fields = ["id", "kind", "state", "done", "total", "error"]


@extend_schema(tags=["Imports"])
class JobsView(ProjectViewSet):
    queryset = Job.objects.all()
    serializer_class = JobSerializer
    pagination_class = None
    role, write_role = Role.EXPERT, Role.RESEARCHER

    def list(self, request: Request, **_: int) -> Response:
        """The jobs under way, with their progress, and those that failed, with the cause."""
        return Response(JobSerializer(activity.current(self.project), many=True).data)

    @extend_schema(request=None, responses={204: None})
    @action(["post"], True)
    def retry(self, request: Request, **_: int) -> Response:
        """Tries a failed job again."""
        activity.retry(self.get_object())
        return done()
