"""Sending images and tables, and following the long jobs."""

from typing import Any

from django.http import HttpResponse
from django.utils.http import content_disposition_header
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, status
from rest_framework.decorators import action
from rest_framework.generics import get_object_or_404
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import ProjectViewSet, done, id_field, valid
from annotation.api.exports import ScoreSerializer
from annotation.api.negotiation import FileReplies
from annotation.models import Import, Job, Role
from annotation.services import access, activity, export, uploads
from annotation.services.detectors import results, searches

_SEEDS = (Import.Kind.FOLDERS, Import.Kind.LABELS)


class SkippedSerializer(serializers.Serializer):
    path = serializers.CharField()
    reason = serializers.CharField()


class ImportSerializer(serializers.ModelSerializer):
    attribute = id_field(
        source="attribute_id", required=False, allow_null=True, help_text="For a search."
    )
    skipped = SkippedSerializer(many=True, read_only=True)

    class Meta:
        model = Import
        read_only_fields = ["id", "state", "added", "labelled", "skipped", "note", "error"]
        fields = ["kind", "attribute", *read_only_fields]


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


class BoxesSerializer(ScoreSerializer):
    kind = serializers.ChoiceField(["coco", "boxes"], default="coco")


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
        given = valid(ImportSerializer, request.data)
        kind, attribute = given.get("kind", Import.Kind.IMAGES), None
        access.require(self.own_role, Role.EXPERT if kind in _SEEDS else Role.RESEARCHER)
        if kind == Import.Kind.SEARCH:
            attribute = get_object_or_404(self.project.attributes, pk=given.get("attribute_id"))
            results.are_current(self.project)
        batch = self.project.imports.create(kind=kind, sender=self.user, attribute=attribute)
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

    @extend_schema(parameters=[BoxesSerializer], responses={(200, "*/*"): OpenApiTypes.BINARY})
    @action(["get"], True, role=Role.RESEARCHER, content_negotiation_class=FileReplies)
    def boxes(self, request: Request, **_: int) -> HttpResponse:
        """What a `search` found."""
        batch, given = self.get_object(), valid(BoxesSerializer, request.query_params)
        found, chosen = searches.found_in(batch), export.FORMATS[given["kind"]]
        write = export.boxes.coco if given["kind"] == "coco" else export.boxes.table
        headers = {"Content-Disposition": content_disposition_header(True, chosen.file_name)}
        return HttpResponse(
            write({batch.attribute.name: found}, given["min_score"]),
            chosen.content_type,
            headers=headers,
        )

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
