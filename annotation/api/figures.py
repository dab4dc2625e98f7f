"""What the dashboard shows, as JSON."""

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import Dollars, ProjectViewSet
from annotation.models import Progress
from annotation.services import figures, freshness, methods, screens, status


class ProgressSerializer(serializers.ModelSerializer):
    spent_usd = Dollars(source="spent")

    class Meta:
        model = Progress
        fields = [
            "round",
            "answers",
            "spent_usd",
            "spent_pence",
            "estimated_accuracy",
            "by_expert",
            "by_crowd",
            "sure",
        ]


@extend_schema(tags=["Figures"], responses=OpenApiTypes.OBJECT)
class FiguresView(ProjectViewSet):
    pagination_class, filter_backends = None, []

    @action(["get"], False)
    def status(self, request: Request, project_id: int) -> Response:
        """What `poser status --json` prints, with the workers' `invite_url`."""
        return Response(status.summary(self.project))

    @action(["get"], False)
    def checks(self, request: Request, project_id: int) -> Response:
        """Before starting: `few_seeds`, `suspects`, `duplicates` and a `forecast`.

        While `is_current` is false they are being worked out.
        """
        analysis = freshness.analysis(self.project)
        return Response(
            {
                "is_current": freshness.is_current(self.project, analysis),
                **figures.seed_check(self.project, analysis),
                "forecast": figures.forecast(self.project),
            }
        )

    @action(["get"], False)
    def preview(self, request: Request, project_id: int) -> Response:
        """Some `questions` as a worker would get them. They cannot be answered."""
        return Response({"questions": screens.preview(self.project)})

    @extend_schema(responses=ProgressSerializer(many=True))
    @action(["get"], False)
    def progress(self, request: Request, project_id: int) -> Response:
        """Labels, the model's own estimate of their accuracy, and spending, after each round."""
        return Response(ProgressSerializer(self.project.progress.order_by("round"), many=True).data)

    @action(["get"], False)
    def confusions(self, request: Request, project_id: int) -> Response:
        """The `pairs` of classes that are mixed up most, with the images most torn between them."""
        return Response({"pairs": figures.confusions(self.project)})

    @action(["get"], False, "expert-time")
    def expert_time(self, request: Request, project_id: int) -> Response:
        """How long the review queue and the audit will take."""
        return Response(figures.expert_time(self.project))

    @action(["get"], False)
    def report(self, request: Request, project_id: int) -> Response:
        """The facts for a paper's methods section."""
        return Response(methods.report(self.project))
