"""Which addresses may be trusted with credentials, and which can be given to workers."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from annotation.channels.errors import BadCredentials

PRIVATE_SUFFIXES = (".localhost", ".local", ".internal", ".lan", ".home.arpa")


def _scheme_and_host(url: str) -> tuple[str, str]:
    try:
        parts = urlsplit(url)
        usable = parts.port != 0 and parts.username is None
    except ValueError:
        return "", ""
    return (parts.scheme, (parts.hostname or "").rstrip(".")) if usable else ("", "")


def is_loopback(url: str) -> bool:
    scheme, host = _scheme_and_host(url)
    return scheme in ("http", "https") and host in ("localhost", "127.0.0.1", "::1")


def is_public_https(url: str) -> bool:
    """Judged by its form alone: nothing is looked up."""
    scheme, host = _scheme_and_host(url)
    try:
        public = ip_address(host).is_global
    except ValueError:
        public = "." in host and not host.endswith(PRIVATE_SUFFIXES)
    return scheme == "https" and public


def configured_origin(variable: str, url: str) -> str:
    scheme, host = _scheme_and_host(url)
    if not (is_loopback(url) or (scheme == "https" and host)):
        raise BadCredentials(f"Set {variable} to an HTTPS address, or one on this machine.")
    return f"{scheme}://{urlsplit(url).netloc}"
