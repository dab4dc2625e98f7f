"""The calls that a worker's browser makes."""

from typing import Any, cast

from rest_framework import serializers, status
from rest_framework.exceptions import NotFound
from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from annotation.api.authentication import IsWorker, WorkerAuthentication
from annotation.channels import link
from annotation.models import Answer, Assignment, Worker
from annotation.services import screens, work

_LONGEST_MS = 2**31 - 1


class SessionSerializer(serializers.Serializer):
    invite = serializers.CharField(max_length=64)
    name = serializers.CharField(max_length=100, allow_blank=True, default="")
    consent = serializers.BooleanField()

    def validate_consent(self, consent: bool) -> bool:
        if not consent:
            raise serializers.ValidationError("Taking part needs your consent.")
        return consent


class AnswerSerializer(serializers.Serializer):
    question = serializers.UUIDField()
    answer = serializers.ChoiceField(Answer.Value.values)
    ms = serializers.FloatField(min_value=0, allow_null=True, default=None)

    def validate_ms(self, ms: float | None) -> int | None:
        """A tab left open for a month still has an answer worth keeping."""
        return None if ms is None else round(min(_LONGEST_MS, ms))


def _valid(serializer: serializers.Serializer) -> dict[str, Any]:
    serializer.is_valid(raise_exception=True)
    return dict(serializer.validated_data)


class SessionsView(APIView):
    authentication_classes = []
    permission_classes = [AllowAny]

    def post(self, request: Request) -> Response:
        given = _valid(SessionSerializer(data=request.data))
        project = link.project_for(given["invite"])
        if project is None:
            raise NotFound("This invite is not known. Ask the researcher for a new link.")
        return Response({"token": work.admit(project, given["name"])}, status.HTTP_201_CREATED)


class WorkerView(APIView):
    authentication_classes = [WorkerAuthentication]
    permission_classes = [IsWorker]

    @property
    def worker(self) -> Worker:
        return cast(Worker, self.request.auth)


class NextView(WorkerView):
    def post(self, request: Request) -> Response:
        return Response(screens.work_screen(self.worker, work.next_questions(self.worker)))


class AnswersView(WorkerView):
    def post(self, request: Request) -> Response:
        given = _valid(AnswerSerializer(data=request.data))
        try:
            work.record_answer(self.worker, given["question"], given["answer"], given["ms"])
        except Assignment.DoesNotExist:
            raise NotFound("This question was not given to you.") from None
        return Response({"stored": True})
