"""Downloads."""

from dataclasses import fields

from django.http import StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request

from annotation.api.base import NOT_YET, AskedAtSerializer, ProjectViewSet, valid
from annotation.api.negotiation import FileReplies
from annotation.models import Label, Status
from annotation.services import export
from annotation.services.detectors import results
from training.detectors.settings import LEAST_SCORE


class ScoreSerializer(serializers.Serializer):
    min_score = serializers.FloatField(
        min_value=0, max_value=1, default=LEAST_SCORE, help_text="Of a box."
    )


class SelectionSerializer(AskedAtSerializer, ScoreSerializer):
    attribute = serializers.CharField(
        max_length=200, default="", help_text="Its name; all if none."
    )
    min_confidence = serializers.FloatField(min_value=0, max_value=1, default=0)
    source = serializers.ChoiceField(Label.Source.values, default="")  # type: ignore[assignment]
    status = serializers.ChoiceField(Status.values, default="")
    gps = serializers.BooleanField(default=False, help_text="Include the photographs' positions.")


@extend_schema(tags=["Export"])
class ExportsView(ProjectViewSet):
    lookup_field, lookup_value_converter = "kind", "str"
    content_negotiation_class = FileReplies

    @extend_schema(
        parameters=[
            OpenApiParameter("kind", str, "path", enum=list(export.FORMATS)),
            SelectionSerializer,
        ],
        responses={(200, "*/*"): OpenApiTypes.BINARY, 202: NOT_YET},
    )
    def retrieve(self, request: Request, kind: str, **_: int) -> HttpResponseBase:
        """Labels as `csv` or `jsonl`; class `folders` in a zip; `answers`; the `classifier`.

        A detector's boxes as `coco` or `boxes` (CSV), and the `detector` itself.
        """
        if (chosen := export.FORMATS.get(kind)) is None:
            raise NotFound(f"The formats are: {', '.join(export.FORMATS)}.")
        given = valid(SelectionSerializer, request.query_params)
        if chosen.needs == "labels" and (not_yet := self.wait_for_labels()):
            return not_yet
        if chosen.needs == "detectors" and not results.are_current(self.project):
            return self.ask_again("The detectors are being refitted.")
        selection = export.Selection(
            **{each.name: given[each.name] for each in fields(export.Selection)}
        )
        name = f"{slugify(self.project.name, allow_unicode=True) or 'project'}-{chosen.file_name}"
        content = chosen.write(self.project, selection)
        return StreamingHttpResponse(
            content if request.method == "GET" else [],
            content_type=chosen.content_type,
            headers={"Content-Disposition": content_disposition_header(True, name)},
        )
