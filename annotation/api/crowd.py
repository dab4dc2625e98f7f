"""Workers, their answers and their reports, as a project's researchers see them."""

from typing import Any

import django_filters
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import ProjectViewSet, done, valid
from annotation.models import Answer, Report, Worker
from annotation.services import reports, workers


class WorkerSerializer(serializers.ModelSerializer):
    seconds_per_answer = serializers.FloatField(read_only=True, allow_null=True)

    class Meta:
        model = Worker
        read_only_fields = [
            *("id", "pseudonym", "name", "consented_at", "consent_text", "seen_at", "erased_at"),
            *("answered", "agreed", "disagreed", "seconds_per_answer", "gold_asked", "gold_right"),
            *("hit_rate", "false_alarm_rate", "channel", "participant", "is_barred"),
        ]
        fields = [*read_only_fields, "is_excluded"]


@extend_schema(tags=["Crowd"])
class WorkersView(mixins.ListModelMixin, mixins.RetrieveModelMixin, ProjectViewSet):
    """Workers, with their rates. The hit and false-alarm rates are the model's estimates."""

    queryset = Worker.objects.all()
    serializer_class = WorkerSerializer
    filterset_fields = ["is_excluded"]

    def partial_update(self, request: Request, **_: int) -> Response:
        """Excludes a worker, or lets them back in. The labels are derived anew."""
        worker = self.get_object()
        for is_excluded in valid(WorkerSerializer, request.data, partial=True).values():
            workers.set_excluded(worker, is_excluded)
        return self.retrieve(request)

    @extend_schema(request=None, responses={204: None})
    @action(["post"], True)
    def erase(self, request: Request, **_: int) -> Response:
        """Erases who a worker is. Their answers stay, under the pseudonym."""
        workers.erase(self.get_object())
        return done()


class StoredAnswerSerializer(serializers.ModelSerializer):
    question = serializers.UUIDField(source="assignment.question_id")
    worker = serializers.IntegerField(source="assignment.worker_id")
    image = serializers.IntegerField(source="assignment.image_id", allow_null=True)
    proposed_class = serializers.CharField(source="assignment.proposed.name", allow_null=True)

    class Meta:
        model = Answer
        fields = [
            "id",
            "question",
            "worker",
            "image",
            "proposed_class",
            "value",
            "clicked",
            "ms",
            "created_at",
        ]


class AnswerFilter(django_filters.FilterSet):
    worker = django_filters.NumberFilter("assignment__worker", decimal_places=0, max_digits=15)
    image = django_filters.NumberFilter("assignment__image", decimal_places=0, max_digits=15)
    value = django_filters.ChoiceFilter(choices=Answer.Value.choices)


@extend_schema(tags=["Crowd"])
class AnswersView(mixins.ListModelMixin, ProjectViewSet):
    """Every answer, oldest first."""

    queryset = Answer.objects.select_related("assignment__proposed")
    serializer_class = StoredAnswerSerializer
    filterset_class = AnswerFilter


class ReportSerializer(serializers.ModelSerializer):
    class Meta:
        model = Report
        fields = ["id", "image", "worker", "reason", "note", "is_open", "created_at"]


class SettlingSerializer(serializers.Serializer):
    hide = serializers.BooleanField(help_text="Whether the crowd is to see the image no more.")


@extend_schema(tags=["Crowd"])
class ReportsView(mixins.ListModelMixin, ProjectViewSet):
    """The images that workers have reported."""

    queryset = Report.objects.all()
    serializer_class = ReportSerializer
    filterset_fields = ["is_open"]

    @extend_schema(request=SettlingSerializer, responses={204: None})
    @action(["post"], True)
    def settle(self, request: Request, **_: Any) -> Response:
        """Closes every report of this one's image."""
        reports.settle(self.get_object(), **valid(SettlingSerializer, request.data))
        return done()
