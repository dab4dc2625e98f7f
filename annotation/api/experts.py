"""An expert's work: labels, the queues, the grid and the unknown clusters."""

from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins, serializers, status
from rest_framework.decorators import action
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import Milliseconds, ProjectViewSet, done, id_field, ids_field, valid
from annotation.models import Category, Claim, Role, Verdict
from annotation.services import classes, discovery, workbench

_LABEL_HELP = "A class; or unknown, empty or unidentifiable."
_QUEUE = OpenApiParameter("task", str, "path", enum=[each.value for each in workbench.QUEUES])


class VerdictSerializer(serializers.ModelSerializer):
    label = serializers.CharField(source="category.name")  # type: ignore[assignment]
    expert = serializers.CharField(source="expert.username", allow_null=True)

    class Meta:
        model = Verdict
        fields = ["id", "image", "label", "expert", "created_at", "withdrawn_at"]


class NamingSerializer(serializers.Serializer):
    new_class = serializers.BooleanField(
        default=True, help_text="Whether a name that is not known makes a class."
    )


class LabellingSerializer(NamingSerializer):
    images = ids_field(min_length=1, error_messages={"min_length": "Choose an image first."})
    label = serializers.CharField(max_length=Category.NAME_LENGTH, help_text=_LABEL_HELP)  # type: ignore[assignment]
    was_suggested = serializers.BooleanField(
        default=False,
        help_text="Whether the model picked these images, so that they are no fair sample.",
    )
    overrules = serializers.BooleanField(
        default=True, help_text="If false, it is refused when one of them has an expert's label."
    )


class VerdictIdsSerializer(serializers.Serializer):
    verdicts = ids_field()
    struck_out = ids_field(required=False, help_text="The images that a grid sent to review.")


@extend_schema(tags=["Expert labels"])
class VerdictsView(mixins.ListModelMixin, ProjectViewSet):
    """Every label that an expert has given. An image's latest standing one counts."""

    queryset = Verdict.objects.select_related("category", "expert")
    serializer_class = VerdictSerializer
    role = Role.EXPERT

    @extend_schema(request=LabellingSerializer, responses={201: VerdictIdsSerializer})
    def create(self, request: Request, **_: int) -> Response:
        """Labels images, and returns the verdicts that this added."""
        given = valid(LabellingSerializer, request.data)
        if not given["new_class"]:
            classes.require(self.project, given["label"])
        if not given["overrules"]:
            workbench.require_unlabelled(self.project, given["images"])
        return _added(
            workbench.give(
                self.project,
                self.user,
                given["images"],
                given["label"],
                was_suggested=given["was_suggested"],
            )
        )

    @extend_schema(request=VerdictIdsSerializer, responses={204: None})
    @action(["post"], False)
    def withdraw(self, request: Request, **_: int) -> Response:
        """Undoes verdicts. They stay in the images' histories."""
        given = valid(VerdictIdsSerializer, request.data)
        workbench.withdraw(self.project, given["verdicts"])
        workbench.unstrike(self.project, self.user, given.get("struck_out", []))
        return done()


class CandidateSerializer(serializers.Serializer):
    name = serializers.CharField()
    chance = serializers.FloatField()
    examples = ids_field()


class ItemSerializer(serializers.Serializer):
    image = id_field()
    path = serializers.CharField(allow_null=True)
    candidates = CandidateSerializer(many=True)


class QueueSerializer(serializers.Serializer):
    items = ItemSerializer(many=True)
    left = serializers.IntegerField()
    is_preparing = serializers.BooleanField(help_text="More may come in a moment.")


class ImageIdSerializer(serializers.Serializer):
    image = id_field()


class DecisionSerializer(ImageIdSerializer, NamingSerializer):
    label = serializers.CharField(  # type: ignore[assignment]
        max_length=Category.NAME_LENGTH, allow_blank=True, help_text=f"{_LABEL_HELP} Blank skips."
    )
    ms = Milliseconds()


@extend_schema(tags=["Expert queues"], parameters=[_QUEUE])
class QueuesView(ProjectViewSet):
    lookup_field, lookup_value_converter = "task", "str"
    role = Role.EXPERT

    @property
    def task(self) -> Claim.Task:
        if self.kwargs["task"] not in workbench.QUEUES:
            raise NotFound("The queues are seeds, review and audit.")
        return Claim.Task(self.kwargs["task"])

    @extend_schema(request=None, responses=QueueSerializer)
    @action(["post"], True)
    def next(self, request: Request, **_: Any) -> Response:
        """The next images, most valuable first, which other experts are then not given."""
        items = workbench.take(self.project, self.user, self.task)
        is_preparing = not items and workbench.is_preparing(self.project, self.task)
        left = workbench.left(self.project, self.task)
        return Response(
            QueueSerializer({"items": items, "left": left, "is_preparing": is_preparing}).data
        )

    @extend_schema(request=DecisionSerializer, responses={204: None})
    @action(["post"], True)
    def decide(self, request: Request, **_: Any) -> Response:
        """Labels or skips an image. An audit's verdict measures a label, and does not change it."""
        given = valid(DecisionSerializer, request.data)
        if given["label"] and not given["new_class"]:
            classes.require(self.project, given["label"])
        workbench.decide(
            self.project, self.user, self.task, given["image"], given["label"], given["ms"]
        )
        return done()

    @extend_schema(request=ImageIdSerializer, responses={204: None})
    @action(["post"], True)
    def undo(self, request: Request, **_: Any) -> Response:
        """Takes back your last decision on an image."""
        workbench.undo(
            self.project, self.user, self.task, valid(ImageIdSerializer, request.data)["image"]
        )
        return done()


class GridSerializer(serializers.Serializer):
    images = ids_field(help_text="Those that are of the class.")
    shown = ids_field(
        write_only=True,
        default=list,
        help_text="The others here go to the top of the review queue.",
    )


@extend_schema(tags=["Expert queues"])
class GridsView(ProjectViewSet):
    queryset = Category.objects.none()
    serializer_class = GridSerializer
    role = Role.EXPERT

    def rows(self) -> Any:
        return classes.ordinary(self.project)

    def retrieve(self, request: Request, **_: int) -> Response:
        """A screenful of images that the model takes for this class, the least sure first."""
        return Response({"images": workbench.grid(self.get_object(), self.user)})

    @extend_schema(responses={201: VerdictIdsSerializer})
    @action(["post"], True)
    def confirm(self, request: Request, **_: int) -> Response:
        """Labels many images at once with this class, unless an expert has labelled them since."""
        category, given = self.get_object(), valid(GridSerializer, request.data)
        struck_out = sorted(set(given["shown"]) - set(given["images"]))
        added = workbench.confirm(category, self.user, given["images"], struck_out)
        return _added(added, struck_out=struck_out)


class ClusterSerializer(serializers.Serializer):
    size = serializers.IntegerField()
    images = ids_field(help_text="The most typical. To make a class of them, label them.")


@extend_schema(tags=["Expert queues"])
class UnknownsView(ProjectViewSet):
    serializer_class = ClusterSerializer
    pagination_class, filter_backends = None, []
    role = Role.EXPERT

    def list(self, request: Request, **_: int) -> Response:
        """The images that seem to be of none of the classes, in clusters, the largest first."""
        return Response(ClusterSerializer(discovery.open_clusters(self.project), many=True).data)


def _added(verdicts: list[Verdict], **more: list[int]) -> Response:
    return Response({"verdicts": [each.pk for each in verdicts], **more}, status.HTTP_201_CREATED)
