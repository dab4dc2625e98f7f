"""The web server."""

from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import urlsplit

import waitress
from django.conf import settings
from django.core.wsgi import get_wsgi_application

from annotation.services import installation
from poser_site.address import checked_url, resolve_address
from training.errors import PoserError


def listen(host: str, port: int, public_url: str | None, dashboard_url: str | None) -> Any:
    """Returns a server that is ready to `run`."""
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
            host=host,
            port=port,
            threads=8,
            connection_limit=2000,
            asyncore_use_poll=True,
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
    return server


def _proxy_options() -> dict[str, Any]:
    proxy = settings.POSER_TRUSTED_PROXY
    return {"trusted_proxy": proxy, "trusted_proxy_headers": "x-forwarded-for"} if proxy else {}
