"""Where the site listens, and the names that people reach it by."""

import ipaddress
import socket
from dataclasses import dataclass
from urllib.parse import urlsplit

import psutil

from training.errors import PoserError

EVERY_INTERFACE = ("0.0.0.0", "::")


@dataclass(frozen=True)
class Address:
    url: str
    dashboard_url: str
    allowed_hosts: list[str]


def resolve_address(
    host: str, port: int, public_url: str | None, dashboard_url: str | None
) -> Address:
    if host in EVERY_INTERFACE:
        names = [*_network_addresses(), "127.0.0.1", socket.gethostname()]
        names.append(f"{socket.gethostname()}.local")
    else:
        names = [_bracketed(host)]
    url = checked_url(public_url) if public_url else f"http://{names[0]}:{port}"
    dashboard = checked_url(dashboard_url) if dashboard_url else url
    named = [_bracketed(urlsplit(each).hostname or "") for each in (url, dashboard)]
    return Address(url, dashboard, [*names, *named])


def checked_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.path.strip("/"):
        raise PoserError(
            "--public-url and --dashboard-url take a scheme and a host with no path, such as "
            f"http://192.168.1.20:8000; got {url}"
        )
    return f"{parts.scheme}://{parts.netloc}"


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _network_addresses() -> list[str]:
    """This machine's IPv4 addresses, the busiest first: container bridges carry little."""
    traffic = psutil.net_io_counters(pernic=True)
    found = [
        (traffic[interface].bytes_recv if interface in traffic else 0, entry.address)
        for interface, entries in psutil.net_if_addrs().items()
        for entry in entries
        if entry.family == socket.AF_INET and not ipaddress.ip_address(entry.address).is_loopback
    ]
    return [address for _, address in sorted(found, reverse=True)]
