"""Limits on the rate of requests, far above what people or their scripts need."""

import time
from collections import Counter
from typing import Any

from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from annotation.api.authentication import AtWork

WINDOW_SECONDS = 600


class Calls(BaseThrottle):
    """For each worker or account, so a classroom behind one address has a share for each."""

    most = 60_000
    # In this process alone. DRF's own throttles would pickle every call's time at every call.
    _counts: Counter[object] = Counter()
    _window = 0

    def allow_request(self, request: Request, view: Any) -> bool:
        if (window := int(time.monotonic() // WINDOW_SECONDS)) != Calls._window:
            Calls._counts, Calls._window = Counter(), window
        who = ("worker", request.auth.worker.pk) if isinstance(request.auth, AtWork) else None
        key = (type(self), who or request.user.pk or request.META.get("REMOTE_ADDR"))
        Calls._counts[key] += 1
        return Calls._counts[key] <= self.most

    def wait(self) -> float:
        return WINDOW_SECONDS - time.monotonic() % WINDOW_SECONDS


class Joining(Calls):
    most = 3000
