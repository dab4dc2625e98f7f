import logging
from collections.abc import Callable

from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string

from annotation.services import outages

logger = logging.getLogger(__name__)


class Failures:
    """An outage is a 503 with its cause, which pages and scripts know to try again."""

    def __init__(self, respond: Callable[[HttpRequest], HttpResponse]) -> None:
        self._respond = respond

    def __call__(self, request: HttpRequest) -> HttpResponse:
        # PostgreSQL cannot even compare a text that holds one.
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            raise BadRequest("The address holds a null character.")
        return self._respond(request)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not (cause := outages.behind(error)):
            return None
        logger.error("%s %s", cause, error)
        reply = (
            JsonResponse({"detail": f"{cause} Try again in a moment."})
            if request.path.startswith("/api/")
            else HttpResponse(render_to_string("500.html", {"cause": cause}))
        )
        reply.status_code, reply["Retry-After"] = 503, "2"
        return reply
