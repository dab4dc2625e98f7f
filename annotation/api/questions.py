"""A question as its researchers may see it."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers

from annotation.models import Category, Image, Question, Role
from annotation.services import access


class QuestionSerializer(serializers.ModelSerializer):
    project = serializers.CharField(source="project.name")
    round = serializers.IntegerField(source="round.number", allow_null=True)
    model_version = serializers.IntegerField(source="classifier_id", allow_null=True)
    image_path = serializers.CharField(source="image.first_path", allow_null=True)
    proposed_class = serializers.CharField(source="proposed.name", allow_null=True)
    attribute = serializers.CharField(source="grid.step.attribute.name", allow_null=True)
    patches = serializers.SerializerMethodField()
    rival_classes = serializers.SerializerMethodField()
    group_a = serializers.SerializerMethodField()
    group_b = serializers.SerializerMethodField()

    class Meta:
        model = Question
        fields = [
            "id",
            "project",
            "round",
            "model_version",
            "kind",
            "purpose",
            "state",
            "image_path",
            "proposed_class",
            "confidence",
            "rival_classes",
            "group_a",
            "group_b",
            "outline",
            "attribute",
            "patches",
        ]

    def get_rival_classes(self, question: Question) -> list[str]:
        categories = Category.objects.in_bulk(question.rivals)
        return [categories[each].name for each in question.rivals if each in categories]

    def get_patches(self, question: Question) -> list[dict[str, Any]]:
        """A grid's. `known` is the truth of a hidden check; a background image has no `path`."""
        tiles = question.grid.tiles if question.grid else []
        paths = question.project.paths.filter(image__sha256__in=[patch[0] for patch, *_ in tiles])
        path_of = dict(paths.order_by("-path").values_list("image__sha256", "path"))
        return [
            {"path": path_of.get(digest), "box": box, "known": known}
            for (digest, *box), _, known in tiles
        ]

    def get_group_a(self, question: Question) -> list[str]:
        return _paths(question.group_a)

    def get_group_b(self, question: Question) -> list[str]:
        return _paths(question.group_b)


@extend_schema(tags=["Crowd"])
class QuestionView(generics.RetrieveAPIView):
    """A question as it was shown, with what workers are not told."""

    serializer_class = QuestionSerializer

    def get_queryset(self) -> QuerySet[Question]:
        visible = Question.objects.filter(
            project__in=access.projects_of(self.request.user, Role.RESEARCHER)
        )
        return visible.select_related("project", "round", "image", "proposed")


def _paths(image_ids: list[int]) -> list[str]:
    images = Image.objects.prefetch_related("paths").in_bulk(image_ids)
    return [images[each].first_path for each in image_ids]
