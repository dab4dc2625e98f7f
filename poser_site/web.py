"""The web server."""

import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import waitress
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from waitress import wasyncore

from annotation.services import installation
from poser_site.address import checked_url, resolve_address
from training.errors import PoserError

_OPEN_FILES, _FEW_CONNECTIONS = 8192, 50
_REST, _LONGEST_REST = 4, 0.01


def listen(
    host: str, port: int, public_url: str | None, dashboard_url: str | None
) -> Callable[[], None]:
    """Returns a function that serves for ever."""
    sockets: dict[int, Any] = {}
    given = [checked_url(each) for each in (public_url, dashboard_url) if each]
    behind_tls = {urlsplit(each).netloc for each in given if each.startswith("https")}
    site = get_wsgi_application()

    def application(environ: dict[str, Any], respond: Callable[..., Any]) -> Iterable[bytes]:
        # Or the links in a reply would lead a script, with its token, to plain HTTP.
        if environ.get("HTTP_HOST") in behind_tls:
            environ["wsgi.url_scheme"] = "https"
        return site(environ, respond)

    try:
        server = waitress.create_server(
            application,
            sockets,
            host=host,
            port=port,
            threads=8,
            connection_limit=_most_connections(),
            max_request_body_size=settings.POSER_REQUEST_BYTES,
            ident="Poser",
            **_proxy_options(),
        )
    except (OSError, OverflowError, ValueError) as error:
        raise PoserError(
            f"Cannot listen on {host}:{port} ({error}). Try another --port."
        ) from error
    # A name such as localhost can stand for two addresses, and then has two listeners.
    address = resolve_address(
        host, getattr(server, "effective_port", port), public_url, dashboard_url
    )
    settings.ALLOWED_HOSTS += address.allowed_hosts
    settings.CSRF_TRUSTED_ORIGINS = [address.dashboard_url]
    is_secure = address.dashboard_url.startswith("https")
    settings.SESSION_COOKIE_SECURE = settings.CSRF_COOKIE_SECURE = is_secure
    installation.remember_site_url(address.url, address.dashboard_url)
    return partial(_watch, sockets)


def _watch(sockets: dict[int, Any]) -> None:
    """Waitress's loop, with rests. It goes through every connection at every event, and with
    hundreds of browsers would leave the threads that answer them little time."""
    while True:
        began = time.thread_time()
        wasyncore.loop(timeout=1, use_poll=True, map=sockets, count=1)
        if len(sockets) > _FEW_CONNECTIONS:
            time.sleep(min(_REST * (time.thread_time() - began), _LONGEST_REST))


def _most_connections() -> int:
    """A browser opens six. Past the limit on open files, the database could not be opened."""
    if sys.platform == "win32":
        return 500
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    files = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, files), hard))
    return files // 2


def _proxy_options() -> dict[str, Any]:
    proxy = settings.POSER_TRUSTED_PROXY
    return {"trusted_proxy": proxy, "trusted_proxy_headers": "x-forwarded-for"} if proxy else {}
