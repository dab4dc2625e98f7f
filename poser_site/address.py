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
    allowed_hosts: list[str]


def resolve_address(host: str, port: int, public_url: str | None) -> Address:
    if host in EVERY_INTERFACE:
        names = [*_network_addresses(), "127.0.0.1", socket.gethostname()]
        names.append(f"{socket.gethostname()}.local")
    else:
        names = [_bracketed(host)]
    if not public_url:
        return Address(f"http://{names[0]}:{port}", names)

    parts = urlsplit(public_url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.path.strip("/"):
        raise PoserError(
            f"--public-url takes a scheme and a host with no path, such as "
            f"http://192.168.1.20:{port}; got {public_url}"
        )
    return Address(f"{parts.scheme}://{parts.netloc}", [*names, _bracketed(parts.hostname)])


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
