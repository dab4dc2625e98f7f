"""Measuring the labels. Experts judge the sample through the `audit` queue."""

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import NOT_YET, AskedAtSerializer, ProjectViewSet, valid
from annotation.services import audits


class DrawSerializer(serializers.Serializer):
    size = serializers.IntegerField(min_value=1, max_value=10_000)
    stratified = serializers.BooleanField(
        default=False, help_text="Sample rare classes more often."
    )
    afresh = serializers.BooleanField(
        default=False, help_text="Drop a stale sample that is not complete."
    )


@extend_schema(tags=["Audit"])
class AuditView(ProjectViewSet):
    @extend_schema(responses=OpenApiTypes.OBJECT)
    @action(["get"], False)
    def report(self, request: Request, **_: int) -> Response:
        """What `poser audit --json` prints: `accuracy`, `low`, `high`, `stale`, `classes`."""
        if (audit := audits.latest(self.project)) is None:
            raise NotFound("No sample has been drawn.")
        return Response(audits.report(audit))

    @extend_schema(
        request=DrawSerializer,
        parameters=[AskedAtSerializer],
        responses={200: OpenApiTypes.OBJECT, 202: NOT_YET},
    )
    @action(["post"], False)
    def draw(self, request: Request, **_: int) -> Response:
        """Draws a sample, and returns its `images`. The same labels are sampled only once."""
        given = valid(DrawSerializer, request.data)
        if not_yet := self.wait_for_labels():
            return not_yet
        audit = audits.draw(self.project, given.pop("size"), **given)
        return Response(
            {"images": list(audit.items.order_by("pk").values_list("image", flat=True))}
        )
