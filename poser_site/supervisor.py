"""The embedded site: the web server in this process, and Celery's processes beside it."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

import waitress
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from filelock import FileLock, Timeout

from annotation.services import installation, recovery
from annotation.services.paid import polling
from poser_site.address import resolve_address
from poser_site.background import ROLES
from poser_site.celery import app
from training.errors import PoserError

logger = logging.getLogger(__name__)

RESTART_PAUSE_SECONDS = 3
_END_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


class Site:
    """A context manager: everything runs inside the block, and nothing outlives it."""

    def __init__(self, *, host: str, port: int, public_url: str | None, device: str) -> None:
        self._host, self._port, self._public_url = host, port, public_url
        self._device = device
        self._lock = FileLock(installation.serve_lock_file())
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._ending = False

    def __enter__(self) -> "Site":
        try:
            self._lock.acquire(timeout=1)
        except Timeout:
            raise PoserError(
                f"Poser already serves {settings.POSER_HOME}, at {installation.site_url()}"
            ) from None
        server = self._listen()
        recovery.resume_after_restart()
        # Three processes that each find an empty broker would race to create its tables.
        with app.connection_for_write() as connection:
            for queue in ("gpu", "default"):
                connection.default_channel.queue_declare(queue)
        for ending in _END_SIGNALS:
            # Under nohup a hang-up is ignored, and must stay so.
            if ending == signal.SIGINT or signal.getsignal(ending) != signal.SIG_IGN:
                signal.signal(ending, self._end)
        self._children = {role: self._spawn(role) for role in ROLES}
        threading.Thread(target=server.run, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        # No grace is needed: a job is safe to repeat, and is resumed at the next start.
        for child in self._children.values():
            child.kill()
        for child in self._children.values():
            child.wait()
        polling.take_all_down()
        self._lock.release()

    def run(self, until: Callable[[], bool] = lambda: False) -> bool:
        """Keep the workers alive. Returns True once `until` holds, or False on Ctrl-C."""
        while not self._ending:
            if until():
                return True
            for role, child in self._children.items():
                if child.poll() is not None:
                    logger.warning(
                        "The %s process ended (%s); restarting it", role, child.returncode
                    )
                    time.sleep(RESTART_PAUSE_SECONDS)
                    self._children[role] = self._spawn(role)
            time.sleep(0.2)
        return False

    def _end(self, *_: object) -> None:
        self._ending = True

    def _listen(self) -> Any:
        try:
            server = waitress.create_server(
                get_wsgi_application(),
                host=self._host,
                port=self._port,
                threads=8,
                connection_limit=900,
                asyncore_use_poll=True,
                max_request_body_size=settings.POSER_REQUEST_BYTES,
                ident="Poser",
            )
        except (OSError, OverflowError, ValueError) as error:
            raise PoserError(
                f"Cannot listen on {self._host}:{self._port} ({error}). Try another --port."
            ) from error
        # A name such as localhost can stand for two addresses, and then has two listeners.
        port = getattr(server, "effective_port", self._port)
        address = resolve_address(self._host, port, self._public_url)
        settings.ALLOWED_HOSTS += address.allowed_hosts
        settings.CSRF_TRUSTED_ORIGINS = [address.url]
        settings.SESSION_COOKIE_SECURE = settings.CSRF_COOKIE_SECURE = address.url.startswith(
            "https"
        )
        installation.remember_site_url(address.url)
        return server

    def _spawn(self, role: str) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            # -P: a folder named `training` where the user stands must not shadow ours.
            [sys.executable, "-P", "-m", "poser_site.background", role],
            stdin=subprocess.PIPE,
            # Threads that spin while they wait would take the processor from the web server.
            env={"OMP_WAIT_POLICY": "PASSIVE", **os.environ, "POSER_DEVICE": self._device},
        )
