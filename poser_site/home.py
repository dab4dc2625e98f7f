"""The data folder with its generated secret key, and the services that stand in for it."""

import os
import secrets
from pathlib import Path

from filelock import FileLock


def open_home(home: Path) -> str:
    """Create the data folder, private to this user, and return its secret key."""
    key_file = home / "secret_key"
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(home / "secret_key.lock"):
            key_file.touch(mode=0o600)
            if not key_file.read_text():
                key_file.write_text(secrets.token_urlsafe(50))
            return key_file.read_text()
    except OSError as error:
        raise SystemExit(
            f"Cannot use {home} as the data folder ({error.strerror}). Set POSER_HOME to another."
        ) from error


def service_url(variable: str, schemes: tuple[str, ...]) -> str:
    """The message leaves the value out, for it may hold a password."""
    url = os.environ.get(variable, "")
    if url and url.partition("://")[0] not in schemes:
        raise SystemExit(f"{variable} must begin with {schemes[0]}://")
    return url
