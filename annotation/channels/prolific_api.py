"""Requests to Prolific: the token, the pages and the errors."""

import os
import re
from typing import Any

import requests
from urllib3.exceptions import MaxRetryError

from annotation.channels.addresses import is_loopback
from annotation.channels.errors import (
    BadCredentials,
    NotFound,
    TryLater,
    Unreachable,
    read_again,
    refusal,
)

Json = dict[str, Any]
PAGE_SIZE = 100
TIMEOUTS = (5, 30)


def setting(variable: str) -> str:
    value = os.environ.get(variable, "").strip()
    if not re.fullmatch(r"[!-~]+", value):
        raise BadCredentials(f"Set {variable} to use Prolific.")
    return value


def _authorise(request: requests.PreparedRequest) -> requests.PreparedRequest:
    request.headers["Authorization"] = f"Token {setting('PROLIFIC_API_TOKEN')}"
    return request


class Api:
    def __init__(self, endpoint: str) -> None:
        self.base = f"{endpoint}/api/v1/"
        self.session = requests.Session()
        self.session.auth = _authorise
        self.session.trust_env = not is_loopback(endpoint)

    def get(self, path: str, **query: object) -> Json:
        return read_again(lambda: self.send("GET", path, params=query))

    def post(self, path: str, **body: object) -> Json:
        return self.send("POST", path, json=body or None)

    def pages(self, path: str, **query: object) -> list[Json]:
        """Every row once, though rows can move between pages while they are read."""
        rows: dict[str, Json] = {}
        page = 1
        while True:
            try:
                reply = self.get(path, page=page, page_size=PAGE_SIZE, **query)
            except NotFound:
                if page == 1:
                    raise
                break
            known = len(rows)
            rows |= {row["id"]: row for row in reply["results"]}
            # The API's description has no `_links`; without them, go on while rows are new.
            following = reply.get("_links", {}).get("next")
            if not (following["href"] if following else len(rows) > known):
                break
            page += 1
        return list(rows.values())

    def send(self, method: str, path: str, **content: Any) -> Json:
        try:
            reply = self.session.request(
                method, self.base + path, timeout=TIMEOUTS, allow_redirects=False, **content
            )
        except requests.RequestException as error:
            # A TLS error has the same wrapper as a failed connection, but can come after sending.
            wrapped = bool(error.args) and isinstance(error.args[0], MaxRetryError)
            if wrapped and not isinstance(error, requests.exceptions.SSLError):
                raise Unreachable("Prolific cannot be reached.") from None
            raise TryLater("Prolific did not answer.", uncertain=True) from None
        status = reply.status_code
        if status == 401:
            raise BadCredentials("Prolific does not accept PROLIFIC_API_TOKEN.")
        if status == 429:
            raise TryLater("Prolific asks for fewer requests.")
        if 400 <= status < 500 and status != 408:
            reason = _reason(reply).replace(setting("PROLIFIC_API_TOKEN"), "[token]")
            raise refusal("Prolific", reason[:500], missing=status == 404)
        if status >= 300:
            raise TryLater(f"Prolific failed with HTTP {status}.", uncertain=True)
        if status == 202 or method == "DELETE":
            return {}
        try:
            return reply.json()
        except ValueError:
            raise TryLater("Prolific's reply could not be read.", uncertain=True) from None


def _reason(reply: requests.Response) -> str:
    try:
        body = reply.json()
        error = body.get("error", body)
        parts = [error[field] for field in ("title", "message", "detail") if error.get(field)]
    except (ValueError, AttributeError):
        return f"HTTP {reply.status_code}"
    return ": ".join(map(str, parts or [error]))
