"""A project's images, with their labels, histories and pixels."""

from pathlib import PurePosixPath
from typing import Any

from django.http import HttpResponse
from django.utils.cache import patch_cache_control
from django.utils.http import content_disposition_header
from django_filters.utils import translate_validation
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.generics import get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import NOT_YET, BoxSerializer, ProjectViewSet, valid
from annotation.api.negotiation import FileReplies
from annotation.models import Image, Label, Role
from annotation.services import facts, files, freshness, gallery, history, likeness
from training.detectors.boxes import whole_box
from training.images import upright_size

_JPEG = {(200, "image/jpeg"): OpenApiTypes.BINARY}


class LabelSerializer(serializers.ModelSerializer):
    name = serializers.CharField(source="category.name", allow_null=True)

    class Meta:
        model = Label
        fields = ["category", "name", "confidence", "source", "status"]


class ImageSerializer(serializers.ModelSerializer):
    paths = serializers.SlugRelatedField(slug_field="path", many=True, read_only=True)  # type: ignore[var-annotated]
    label = LabelSerializer(read_only=True, allow_null=True)  # type: ignore[assignment]

    class Meta:
        model = Image
        read_only_fields = ["id", "paths", "label", "group", "captured_at"]
        fields = [*read_only_fields, "experts_only"]


class SimilarSerializer(serializers.Serializer):
    image = ImageSerializer()
    similarity = serializers.FloatField()


class WholeSerializer(serializers.Serializer):
    whole = serializers.BooleanField(default=False, help_text="Not cut to its subject's box.")


class CountSerializer(serializers.Serializer):
    count = serializers.IntegerField(min_value=1, max_value=200, default=24)


@extend_schema(tags=["Images"])
class ImagesView(mixins.ListModelMixin, mixins.RetrieveModelMixin, ProjectViewSet):
    """Experts are not shown the images that wait for an audit, other than their pixels."""

    queryset = Label.objects.none()  # what the filters are described from
    serializer_class = ImageSerializer
    filterset_class = gallery.ImageFilter
    role, write_role = Role.EXPERT, Role.RESEARCHER

    def rows(self) -> Any:
        return gallery.visible(self.project, self.own_role)

    def filter_queryset(self, images: Any) -> Any:
        if self.detail:
            return images
        chosen = gallery.Filtered(self.project, self.own_role, self.request.query_params)
        if not chosen.filter.is_valid():
            raise translate_validation(chosen.filter.errors)
        return chosen

    def partial_update(self, request: Request, **_: int) -> Response:
        """Hides an image from the crowd, or shows it again."""
        image = self.get_object()
        for is_hidden in valid(ImageSerializer, request.data, partial=True).values():
            facts.set_experts_only(image, is_hidden)
        return self.retrieve(request)

    @extend_schema(responses=OpenApiTypes.OBJECT)
    @action(["get"], True, role=Role.RESEARCHER)
    def history(self, request: Request, **_: int) -> Response:
        """The `events`: each verdict, and each answer with its question and the belief after it."""
        return Response({"events": history.of(self.get_object())})

    @extend_schema(
        parameters=[CountSerializer],
        responses={200: SimilarSerializer(many=True), 202: NOT_YET},
        filters=False,
    )
    @action(["get"], True, pagination_class=None)
    def similar(self, request: Request, **_: int) -> Response:
        """The images that look most like this one. It needs no labels."""
        count = valid(CountSerializer, request.query_params)["count"]
        found = likeness.similar(self.project, self.get_object().pk, count)
        if found is None:
            freshness.analysis(self.project)
            return self.ask_again("The images are being read.")
        images = gallery.in_order(self.project, self.own_role, found)
        rows = [{"image": each, "similarity": found[each.pk]} for each in images]
        return Response(SimilarSerializer(rows, many=True).data)

    @extend_schema(responses=_JPEG)
    @action(["get"], True, content_negotiation_class=FileReplies)
    def thumbnail(self, request: Request, pk: int, **_: int) -> HttpResponse:
        """Up to 400 pixels, with no metadata."""
        return _jpeg(files.thumbnail(self._any(pk).subject_sha256))

    @extend_schema(parameters=[WholeSerializer], responses=_JPEG)
    @action(["get"], True, content_negotiation_class=FileReplies)
    def picture(self, request: Request, pk: int, **_: int) -> HttpResponse:
        """As workers see it."""
        image, is_whole = self._any(pk), valid(WholeSerializer, request.query_params)["whole"]
        return _jpeg(files.rendition(image.sha256 if is_whole else image.subject_sha256))

    @extend_schema(parameters=[BoxSerializer], responses=_JPEG)
    @action(["get"], True, "patch", "patch", content_negotiation_class=FileReplies)
    def patch_of(self, request: Request, pk: int, **_: int) -> HttpResponse:
        """A box, in pixels of the upright original."""
        digest, box = (
            self._any(pk).sha256,
            list(valid(BoxSerializer, request.query_params).values()),
        )
        size = upright_size(files.read_original(digest))
        return _jpeg(files.patch(self.project.pk, digest, *whole_box(box, size, "the image")))

    @extend_schema(responses={(200, "application/octet-stream"): OpenApiTypes.BINARY})
    @action(["get"], True, role=Role.RESEARCHER, content_negotiation_class=FileReplies)
    def original(self, request: Request, **_: int) -> HttpResponse:
        """The file as it was imported, with any position in it."""
        image = self.get_object()
        name = "".join(filter(str.isprintable, PurePosixPath(image.first_path).name))
        return HttpResponse(
            files.read_original(image.sha256),
            content_type="application/octet-stream",
            headers={"Content-Disposition": content_disposition_header(True, name)},
        )

    def _any(self, pk: int) -> Image:
        return get_object_or_404(self.project.images.all(), pk=pk)


def _jpeg(content: bytes) -> HttpResponse:
    response = HttpResponse(content, content_type="image/jpeg")
    patch_cache_control(response, private=True, max_age=3600)
    return response
