from typing import Any

from django.contrib.auth.models import AnonymousUser
from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import BasePermission
from rest_framework.request import Request

from annotation.models import Worker
from annotation.services import workers


class WorkerAuthentication(TokenAuthentication):
    """`Authorization: Bearer <token>`. A worker is no user, and `request.auth` is the worker."""

    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[Any, Any]:
        if worker := workers.with_token(key):
            return AnonymousUser(), worker
        raise AuthenticationFailed("This token is not known. Open the invite link again.")


class IsWorker(BasePermission):
    def has_permission(self, request: Request, view: object) -> bool:
        return isinstance(request.auth, Worker)
