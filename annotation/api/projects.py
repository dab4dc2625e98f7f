"""Projects, their settings and budgets, and starting and stopping them."""

import re
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, status
from rest_framework.decorators import action
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import Dollars, ProjectViewSet, done, valid
from annotation.channels import link
from annotation.models import Budget, Project, Role
from annotation.services import access, deletion, projects, tuning, workers

_HUB_NAME = re.compile(r"\w[\w.-]*(@\d{2,4})?", re.ASCII)


class ProjectSerializer(serializers.ModelSerializer):
    name = serializers.CharField(max_length=100)
    role = serializers.ChoiceField(Role.values, read_only=True, help_text="Yours.")
    backbones = serializers.ListField(
        child=serializers.CharField(max_length=200),
        max_length=6,
        required=False,
        help_text="timm names; empty for the default.",
    )

    class Meta:
        model = Project
        read_only_fields = ["id", "role", "state", "reason", "created_at"]
        fields = [
            *read_only_fields,
            *("name", "noun", "consent_text", "max_rounds"),
            *("participant_parameter", "completion_code", "completion_url", "questions_per_visit"),
            *projects.QUESTION_SETTINGS,
        ]

    def validate_backbones(self, names: list[str]) -> list[str]:
        """A folder on the server is named from the command line alone."""
        present = self.instance.backbones if self.instance else []
        for name in set(names).difference(present):
            if not _HUB_NAME.fullmatch(name):
                raise serializers.ValidationError("Give timm names, such as resnet50.a1_in1k.")
        return list(dict.fromkeys(names))


class BudgetSerializer(serializers.ModelSerializer):
    budget_usd = Dollars(
        source="limit", allow_null=True, required=False, help_text="A total, or none."
    )
    expert_budget_usd = Dollars(source="expert_limit", required=False)
    answer_price_usd = Dollars(source="answer_price", required=False)
    expert_price_usd = Dollars(source="expert_price", required=False)
    spent_usd = Dollars(source="spent", read_only=True)
    expert_spent_usd = Dollars(source="expert_spent", read_only=True)

    class Meta:
        model = Budget
        fields = [
            *("budget_usd", "answer_price_usd", "spent_usd"),
            *("expert_budget_usd", "expert_price_usd", "expert_spent_usd"),
        ]

    def validate_answer_price_usd(self, price: int) -> int:
        if not price:
            raise serializers.ValidationError("A price must be more than zero.")
        return price

    validate_expert_price_usd = validate_answer_price_usd


class StartSerializer(BudgetSerializer):
    labels = serializers.BooleanField(
        default=False, help_text="Also buy labels, in a project that ran for its detectors alone."
    )

    class Meta(BudgetSerializer.Meta):
        fields = [*BudgetSerializer.Meta.fields, "labels"]


class DeletionSerializer(serializers.Serializer):
    name = serializers.CharField(max_length=100, help_text="The project's, to confirm.")


class InviteSerializer(serializers.Serializer):
    invite_url = serializers.URLField()


@extend_schema(tags=["Projects"])
class ProjectsView(mixins.ListModelMixin, ProjectViewSet):
    queryset = Project.objects.none()
    serializer_class = ProjectSerializer
    lookup_url_kwarg = "project_id"
    filterset_fields = ["name", "state"]
    role, write_role = Role.EXPERT, Role.RESEARCHER

    def get_queryset(self) -> Any:
        return access.projects_of(self.request.user).order_by("pk")

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """The projects that you belong to."""
        return super().list(request)

    def create(self, request: Request) -> Response:
        """Makes a draft, with you as its owner."""
        if not access.may_create_projects(request.user):
            raise PermissionDenied("Only researchers create projects.")
        given = valid(ProjectSerializer, request.data)
        return self._reply(
            projects.create(given.pop("name"), self.user, given).pk, status.HTTP_201_CREATED
        )

    def retrieve(self, request: Request, project_id: int) -> Response:
        """A project's state and settings."""
        return self._reply(project_id)

    def partial_update(self, request: Request, project_id: int) -> Response:
        """Changes settings. Questions that nobody holds are made anew if they depend on one."""
        given = valid(ProjectSerializer, request.data, instance=self.project, partial=True)
        projects.configure(self.project, given)
        return self._reply(project_id)

    @extend_schema(parameters=[DeletionSerializer])
    def destroy(self, request: Request, project_id: int) -> Response:
        """Deletes the project with its answers and files. For owners."""
        access.require(self.own_role, Role.OWNER)
        deletion.delete(self.project, valid(DeletionSerializer, request.query_params)["name"])
        return done()

    @extend_schema(request=StartSerializer)
    @action(["post"], True)
    def start(self, request: Request, project_id: int) -> Response:
        """Starts or resumes. Amounts that are not given stay as they were."""
        money = valid(StartSerializer, request.data)
        projects.start(self.project, {}, money, labels=money.pop("labels"))
        return self._reply(project_id)

    @extend_schema(request=None)
    @action(["post"], True)
    def pause(self, request: Request, project_id: int) -> Response:
        """Stops handing out questions. Those that workers hold can still be answered."""
        projects.pause(self.project)
        return self._reply(project_id)

    @action(["get", "patch"], True, role=Role.RESEARCHER, serializer_class=BudgetSerializer)
    def budget(self, request: Request, project_id: int) -> Response:
        """Budgets are totals, and hard caps."""
        if request.method == "PATCH":
            projects.set_budget(self.project, valid(BudgetSerializer, request.data))
        return Response(BudgetSerializer(Budget.objects.get(project=self.project)).data)

    @extend_schema(request=None, responses=InviteSerializer)
    @action(["post"], True, "revoke-invite")
    def revoke_invite(self, request: Request, project_id: int) -> Response:
        """Replaces the workers' link, and signs out whoever came by the old one."""
        workers.revoke_invite(self.project)
        return Response({"invite_url": link.invite_url(self.project)})

    @extend_schema(request=None, responses={204: None})
    @action(["post"], True, "fine-tune")
    def fine_tune(self, request: Request, project_id: int) -> Response:
        """Queues a retraining of the backbone, which is kept only if it does better."""
        tuning.request(self.project)
        return done()

    def _reply(self, project_id: int, code: int = status.HTTP_200_OK) -> Response:
        return Response(ProjectSerializer(self.get_queryset().get(pk=project_id)).data, code)
