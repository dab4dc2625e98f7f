from typing import Any, NamedTuple

from django.contrib.auth.models import AnonymousUser
from django.utils.crypto import constant_time_compare
from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import BasePermission
from rest_framework.request import Request

from annotation import sql
from annotation.models import Visit, Worker
from annotation.services import visits, workers


class AtWork(NamedTuple):
    worker: Worker
    visit: Visit | None


class WorkerAuthentication(TokenAuthentication):
    """`Authorization: Bearer <token>`. A worker is no user, and `request.auth` says who it is."""

    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[Any, Any]:
        if visit := _visit_with(key):
            return AnonymousUser(), AtWork(visit.worker, visit)
        if worker := workers.with_token(key):
            return AnonymousUser(), AtWork(worker, None)
        raise AuthenticationFailed("This token is not known. Open the invite link again.")


def _visit_with(token: str) -> Visit | None:
    number = token.partition(".")[0]
    if not (number.isascii() and number.isdecimal() and len(number) < 19):
        return None
    for visit in sql.select(Visit, "WHERE id = %s", int(number)):
        if worker := workers.with_id(visit.worker_id):
            visit.worker = worker
            return visit if constant_time_compare(visits.token(visit), token) else None
    return None


class IsWorker(BasePermission):
    def has_permission(self, request: Request, view: object) -> bool:
        return isinstance(request.auth, AtWork)
