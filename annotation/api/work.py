"""The calls that a worker's browser makes."""

from typing import Any, cast

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, status
from rest_framework.exceptions import NotFound
from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from annotation.api.authentication import AtWork, IsWorker, WorkerAuthentication
from annotation.api.base import Milliseconds, valid
from annotation.api.members import TokenSerializer
from annotation.api.throttles import Joining
from annotation.channels import doors
from annotation.models import Answer, Assignment, Report, Worker
from annotation.services import answers, leases, reports, screens, workers
from training.errors import PoserError


class SessionSerializer(serializers.Serializer):
    invite = serializers.CharField(max_length=64)
    name = serializers.CharField(max_length=100, allow_blank=True, default="")
    parameters = serializers.DictField(
        child=serializers.CharField(max_length=4000, allow_blank=True),
        default=dict,
        help_text="Those of the page's URL.",
    )
    consent = serializers.BooleanField()
    consent_text = serializers.CharField(
        required=False, help_text="As shown. It must be the present one."
    )

    def validate_consent(self, consent: bool) -> bool:
        if not consent:
            raise serializers.ValidationError("Taking part needs your consent.")
        return consent


class AnswerSerializer(serializers.Serializer):
    question = serializers.UUIDField()
    answer = serializers.ChoiceField(["agree", "disagree", "idk"], required=False)
    clicked = serializers.ListField(
        child=serializers.IntegerField(min_value=0),
        max_length=1000,
        required=False,
        help_text="For a grid: the places of the patches that do not match.",
    )
    ms = Milliseconds()

    def validate(self, given: dict[str, Any]) -> dict[str, Any]:
        if ("answer" in given) == ("clicked" in given):
            raise serializers.ValidationError({"answer": "Give this, or `clicked` for a grid."})
        clicked = sorted(set(given["clicked"])) if "clicked" in given else None
        return {"answer": Answer.Value.MARKED, **given, "clicked": clicked}


class ComplaintSerializer(serializers.Serializer):
    question = serializers.UUIDField()
    picture = serializers.IntegerField(
        min_value=0, default=0, help_text="Counted from 0, in the order that they came."
    )
    reason = serializers.ChoiceField(Report.Reason.values)
    note = serializers.CharField(max_length=500, allow_blank=True, default="")


@extend_schema(tags=["Working"])
class SessionsView(APIView):
    authentication_classes = []
    permission_classes = [AllowAny]
    throttle_classes = [Joining]

    @extend_schema(request=SessionSerializer, responses={201: TokenSerializer})
    def post(self, request: Request) -> Response:
        """Joins as a worker. The other work calls send `Authorization: Bearer TOKEN`."""
        given = valid(SessionSerializer, request.data)
        channel = doors.by_invite(given["invite"])
        if channel is None:
            raise NotFound("This invite is not known. Ask the researcher for a new link.")
        terms = channel.project.consent_text
        if given.get("consent_text", terms).split() != terms.split():
            raise PoserError("The terms have just changed. Reload the page to read them.")
        token = channel.admit(given["parameters"], given["name"])
        return Response({"token": token}, status.HTTP_201_CREATED)


@extend_schema(tags=["Working"], responses=OpenApiTypes.OBJECT)
class WorkerView(APIView):
    authentication_classes = [WorkerAuthentication]
    permission_classes = [IsWorker]

    @property
    def worker(self) -> Worker:
        return cast(AtWork, self.request.auth).worker

    def handle_exception(self, error: Exception) -> Response:
        if isinstance(error, Assignment.DoesNotExist):
            error = NotFound("This question was not given to you.")
        return super().handle_exception(error)


class NextView(WorkerView):
    @extend_schema(request=None)
    def post(self, request: Request) -> Response:
        """The `state` (open, wait or done), the `questions` that you hold, and any `finish`."""
        who = cast(AtWork, request.auth)
        return Response(screens.work_screen(*who, leases.next_questions(*who)))


class AnswersView(WorkerView):
    @extend_schema(request=AnswerSerializer)
    def post(self, request: Request) -> Response:
        """Stores an answer for good. Sending it again changes nothing."""
        given = valid(AnswerSerializer, request.data)
        answers.record(
            self.worker, given["question"], given["answer"], given["ms"], given["clicked"]
        )
        return Response({"stored": True})


class ReportsView(WorkerView):
    @extend_schema(request=ComplaintSerializer)
    def post(self, request: Request) -> Response:
        """Tells the researchers of a picture that should not be shown."""
        given = valid(ComplaintSerializer, request.data)
        reports.file(
            self.worker, given["question"], given["picture"], given["reason"], given["note"]
        )
        return Response({"stored": True})


class EraseView(WorkerView):
    @extend_schema(request=None)
    def post(self, request: Request) -> Response:
        """Erases your name and token. Your answers stay, under a pseudonym."""
        workers.erase(self.worker)
        return Response({"erased": True})
