"""What the API's views share: entering a project, paging, errors and money."""

from typing import Any, cast

from django.contrib.auth.models import User
from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent
from django.utils import timezone
from django.utils.http import urlencode
from drf_spectacular.utils import OpenApiResponse, extend_schema_field
from rest_framework import serializers, status
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import exception_handler
from rest_framework.viewsets import GenericViewSet

from annotation.channels.errors import TryLater
from annotation.models import Project, Role
from annotation.services import access, freshness
from training.errors import PoserError
from training.money import MOST_DOLLARS, parse_usd, usd

MOST_IDS = 1000
LONGEST_MS = 2**31 - 1
NOT_YET = OpenApiResponse(description="It is being worked out. Repeat this at `Location`.")


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, TryLater):
        return Response({"detail": str(error)}, status.HTTP_503_SERVICE_UNAVAILABLE)
    if isinstance(error, PoserError | RequestDataTooBig | TooManyFieldsSent | TooManyFilesSent):
        return Response({"detail": str(error)}, status.HTTP_400_BAD_REQUEST)
    return exception_handler(error, context)


@extend_schema_field({"type": "number", "minimum": 0, "maximum": MOST_DOLLARS})
class Dollars(serializers.Field):
    """Dollars outside, and whole millionths inside."""

    def to_internal_value(self, data: Any) -> Any:
        try:
            return parse_usd(str(data))
        except PoserError:
            raise serializers.ValidationError("Give an amount of dollars, such as 25.") from None

    def to_representation(self, amount: Any) -> Any:
        return usd(amount)


class Milliseconds(serializers.FloatField):
    def __init__(self) -> None:
        super().__init__(min_value=0, allow_null=True, default=None, help_text="The time taken.")

    def to_internal_value(self, data: Any) -> int:
        """A tab left open for a month still has an answer worth keeping."""
        return round(max(-1, min(LONGEST_MS, super().to_internal_value(data))))


def id_field(**options: Any) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=1, max_value=2**53, **options)


def ids_field(**options: Any) -> serializers.ListField:
    return serializers.ListField(child=id_field(), max_length=MOST_IDS, **options)


def valid(serializer: type[serializers.Serializer], data: Any, **options: Any) -> dict[str, Any]:
    parsed = serializer(data=data, **options)
    parsed.is_valid(raise_exception=True)
    return dict(parsed.validated_data)


def done() -> Response:
    return Response(status=status.HTTP_204_NO_CONTENT)


class BoxSerializer(serializers.Serializer):
    x = serializers.FloatField()
    y = serializers.FloatField()
    width = serializers.FloatField()
    height = serializers.FloatField()


class AskedAtSerializer(serializers.Serializer):
    asked_at = serializers.DateTimeField(default=None, help_text="Set in a 202 reply's `Location`.")


class ProjectViewSet(GenericViewSet):
    """`role` is needed to read, and `write_role`, if it is set, for the rest."""

    lookup_value_converter = "int"
    project_path = "project"
    role: Role = Role.RESEARCHER
    write_role: Role | None = None
    project: Project
    own_role: Role

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        if "project_id" in kwargs:
            needed = self.role if request.method in SAFE_METHODS else self.write_role or self.role
            self.project, self.own_role = access.enter(request.user, kwargs["project_id"], needed)

    def get_queryset(self) -> Any:
        # The schema is made with no project, and needs the model alone.
        return self.rows() if hasattr(self, "project") else super().get_queryset()

    def rows(self) -> Any:
        return super().get_queryset().filter(**{self.project_path: self.project}).order_by("pk")

    @property
    def user(self) -> User:
        return cast(User, self.request.user)

    def ask_again(self, why: str, **added: str) -> Response:
        query = urlencode({**self.request.query_params.dict(), **added})
        headers = {"Location": self.request.build_absolute_uri(f"?{query}"), "Retry-After": "1"}
        return Response(
            {"detail": f"{why} Ask again at Location."}, status.HTTP_202_ACCEPTED, headers=headers
        )

    def wait_for_labels(self) -> Response | None:
        """A reply that says to ask again, unless the labels take in all of the evidence."""
        asked_at = valid(AskedAtSerializer, self.request.query_params)["asked_at"]
        now = timezone.now()
        if freshness.labels_cover(self.project, asked_at):
            return None
        return self.ask_again(
            "The labels are being refitted.", asked_at=(asked_at or now).isoformat()
        )
