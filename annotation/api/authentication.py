from typing import Any, NamedTuple

from django.contrib.auth.models import AnonymousUser
from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import BasePermission
from rest_framework.request import Request

from annotation.models import Visit, Worker
from annotation.services import visits, workers


class AtWork(NamedTuple):
    worker: Worker
    visit: Visit | None


class WorkerAuthentication(TokenAuthentication):
    """`Authorization: Bearer <token>`. A worker is no user, and `request.auth` says who it is."""

    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[Any, Any]:
        if visit := visits.with_token(key):
            return AnonymousUser(), AtWork(visit.worker, visit)
        if worker := workers.with_token(key):
            return AnonymousUser(), AtWork(worker, None)
        raise AuthenticationFailed("This token is not known. Open the invite link again.")


class IsWorker(BasePermission):
    def has_permission(self, request: Request, view: object) -> bool:
        return isinstance(request.auth, AtWork)
