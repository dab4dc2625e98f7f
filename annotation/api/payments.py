"""Paid crowds: campaigns, what was handed in, bonuses and the ledger."""

from typing import Any

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import mixins, serializers, status
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import ProjectViewSet, done, valid
from annotation.channels.registry import MARKETPLACES
from annotation.models import Bonus, Campaign, Entry, Role, Submission
from annotation.services.paid import accounts, bonuses, campaigns, submissions
from training.errors import PoserError
from training.money import MOST_CASH, parse_cents

_QUALIFICATIONS = ("approval_rate", "approved_count", "locales")


@extend_schema_field({"type": "number", "minimum": 0.01, "maximum": MOST_CASH})
class Cash(serializers.Field):
    """Whole units of the account's currency outside, and cents inside."""

    def to_internal_value(self, data: Any) -> int:
        try:
            return parse_cents(str(data))
        except PoserError as error:
            raise serializers.ValidationError(str(error)) from None


class CashBudgetSerializer(serializers.Serializer):
    budget = Cash(help_text="A hard cap, with fees, in the account's currency.")


class TermsSerializer(CashBudgetSerializer):
    channel = serializers.ChoiceField(list(MARKETPLACES))
    hourly = Cash(required=False, help_text="What a worker earns in an hour; 9 unless given.")
    minutes = serializers.IntegerField(
        min_value=1, max_value=30, required=False, help_text="For one task."
    )
    at_once = serializers.IntegerField(
        min_value=1, max_value=500, required=False, help_text="The most tasks out at a time."
    )
    title = serializers.CharField(
        max_length=128, allow_blank=True, required=False, help_text="Public."
    )
    approval_rate = serializers.IntegerField(
        min_value=0, max_value=100, required=False, help_text="MTurk only."
    )
    approved_count = serializers.IntegerField(
        min_value=0, max_value=10**6, required=False, help_text="MTurk only."
    )
    locales = serializers.ListField(
        child=serializers.RegexField(r"^[A-Z]{2}(-[A-Z]{2})?$"),
        max_length=30,
        required=False,
        help_text="MTurk only: US, US-MN.",
    )


@extend_schema(tags=["Paid crowds"], responses=OpenApiTypes.OBJECT)
class CampaignsView(ProjectViewSet):
    queryset = Campaign.objects.all()
    pagination_class, filter_backends = None, []

    @extend_schema(responses={200: {"type": "array", "items": {"type": "object"}}})
    def list(self, request: Request, **_: int) -> Response:
        """Each campaign's state, open tasks and any `problem`, with its amounts in `cents`."""
        return Response([accounts.summary(each) for each in self.rows()])

    @extend_schema(request=TermsSerializer, responses={201: OpenApiTypes.OBJECT})
    def create(self, request: Request, **_: int) -> Response:
        """Asks for a quote: the total with fees, and the hourly pay. Nothing is published."""
        given = valid(TermsSerializer, request.data)
        asked = {name: given.pop(name) for name in _QUALIFICATIONS if name in given}
        quoted = campaigns.quote(self.project, campaigns.Terms(**given, qualifications=asked))
        return Response(accounts.summary(quoted), status.HTTP_201_CREATED)

    @extend_schema(request=None)
    @action(["post"], True)
    def publish(self, request: Request, **_: int) -> Response:
        """Confirms a quote, and starts the project. This spends money."""
        campaigns.publish(campaign := self.get_object(), self.user)
        return Response(accounts.summary(campaign))

    @extend_schema(request=CashBudgetSerializer)
    def partial_update(self, request: Request, **_: int) -> Response:
        """Changes the budget, which is a total."""
        campaigns.set_budget(
            campaign := self.get_object(), **valid(CashBudgetSerializer, request.data)
        )
        return Response(accounts.summary(campaign))

    @extend_schema(request=None, responses={204: None})
    @action(["post"], True)
    def stop(self, request: Request, **_: int) -> Response:
        """Takes the tasks down for good, or drops a quote. Whoever has begun is still paid."""
        campaigns.stop(self.get_object())
        return done()

    @extend_schema(request=None, responses={204: None})
    @action(["post"], True, role=Role.OWNER)
    def abandon(self, request: Request, **_: int) -> Response:
        """Closes a stopped campaign whose marketplace no longer answers. For owners."""
        campaigns.abandon(self.get_object())
        return done()


class SubmissionSerializer(serializers.ModelSerializer):
    worker = serializers.IntegerField(source="visit.worker_id", allow_null=True)

    class Meta:
        model = Submission
        fields = [
            "id",
            "campaign",
            "remote_id",
            "participant",
            "worker",
            "status",
            "decision",
            "reason",
            "doubt",
        ]


class RulingSerializer(serializers.Serializer):
    decision = serializers.ChoiceField(Submission.Decision.values)
    reason = serializers.CharField(
        max_length=1000, allow_blank=True, default="", help_text="For a rejection."
    )


class GrantSerializer(serializers.Serializer):
    amount = Cash()
    reason = serializers.CharField(max_length=900)
    key = serializers.CharField(
        max_length=64, help_text="Yours. Sending the same again pays nothing more."
    )


class BonusSerializer(serializers.ModelSerializer):
    class Meta:
        model = Bonus
        fields = ["id", "submission", "amount", "price", "reason", "state", "error"]


@extend_schema(tags=["Paid crowds"])
class SubmissionsView(mixins.ListModelMixin, ProjectViewSet):
    """What was handed in. One with a `doubt` waits for a researcher."""

    queryset = Submission.objects.select_related("visit")
    serializer_class = SubmissionSerializer
    project_path = "campaign__project"
    filterset_fields = ["status"]

    @extend_schema(request=RulingSerializer, responses={204: None})
    @action(["post"], True)
    def decide(self, request: Request, **_: int) -> Response:
        """Approves or rejects one that was not approved by itself."""
        submissions.decide(self.get_object(), **valid(RulingSerializer, request.data))
        return done()

    @extend_schema(request=None, responses={204: None})
    @action(["post"], True)
    def dismiss(self, request: Request, **_: int) -> Response:
        """Takes one that can no longer be approved off the list of those that need attention."""
        submissions.dismiss(self.get_object())
        return done()

    @extend_schema(request=GrantSerializer, responses={201: BonusSerializer})
    @action(["post"], True)
    def bonus(self, request: Request, **_: int) -> Response:
        """Pays a bonus, out of the campaign's budget."""
        granted = bonuses.grant(self.get_object(), **valid(GrantSerializer, request.data))
        return Response(BonusSerializer(granted).data, status.HTTP_201_CREATED)


class OutcomeSerializer(serializers.Serializer):
    was_paid = serializers.BooleanField()


@extend_schema(tags=["Paid crowds"])
class BonusesView(mixins.ListModelMixin, ProjectViewSet):
    """Bonuses, in cents. An `unknown` one may have been paid, and is never sent again."""

    queryset = Bonus.objects.all()
    serializer_class = BonusSerializer
    project_path = "submission__campaign__project"
    filterset_fields = ["state"]

    @extend_schema(request=OutcomeSerializer, responses={204: None})
    @action(["post"], True)
    def resolve(self, request: Request, **_: int) -> Response:
        """Says what the marketplace shows of a bonus whose outcome is unknown."""
        bonuses.resolve(self.get_object(), **valid(OutcomeSerializer, request.data))
        return done()


class EntrySerializer(serializers.ModelSerializer):
    class Meta:
        model = Entry
        fields = [
            "id",
            "campaign",
            "kind",
            "reserved",
            "spent",
            "submission",
            "bonus",
            "created_at",
        ]


@extend_schema(tags=["Paid crowds"])
class LedgerView(mixins.ListModelMixin, ProjectViewSet):
    """Every change to what is reserved and spent, in cents with fees."""

    queryset = Entry.objects.all()
    serializer_class = EntrySerializer
    project_path = "campaign__project"
    filterset_fields = ["kind"]
