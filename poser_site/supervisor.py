"""The site: the web server in this process, and Celery's processes beside it."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Collection
from typing import Any

from django.conf import settings
from filelock import FileLock, Timeout

from annotation.services import installation, recovery
from annotation.services.paid import polling
from poser_site import web
from poser_site.background import ROLES
from poser_site.celery import app
from training.errors import PoserError

logger = logging.getLogger(__name__)

ALL_ROLES = ("web", *ROLES)
RESTART_PAUSE_SECONDS = 3
_END_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


class Site:
    """All the roles on one machine, or some of them beside other machines."""

    def __init__(self, roles: Collection[str], device: str, **address: Any) -> None:
        self._roles, self._device, self._address = roles, device, address
        self._is_whole = set(roles) == set(ALL_ROLES)
        self._lock = FileLock(installation.serve_lock_file())
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._ending = False

    def __enter__(self) -> "Site":
        if self._is_whole:
            try:
                self._lock.acquire(timeout=1)
            except Timeout:
                raise PoserError(
                    f"Poser already serves {settings.POSER_HOME}, at {installation.site_url()}"
                ) from None
        elif not settings.POSER_IS_SPREAD:
            raise PoserError("--role needs a broker that all roles share: set POSER_BROKER_URL.")
        serve = web.listen(**self._address) if "web" in self._roles else None
        if self._is_whole:
            recovery.resume_after_restart()
        if not settings.POSER_IS_SPREAD:
            # Three processes that each find an empty broker would race to create its tables.
            with app.connection_for_write() as connection:
                for queue in ("gpu", "default"):
                    connection.default_channel.queue_declare(queue)
        for ending in _END_SIGNALS:
            # Under nohup a hang-up is ignored, and must stay so.
            if ending == signal.SIGINT or signal.getsignal(ending) != signal.SIG_IGN:
                signal.signal(ending, self._end)
        self._children = {role: self._spawn(role) for role in ROLES if role in self._roles}
        if serve:
            threading.Thread(target=serve, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        # No grace is needed: a job is safe to repeat, and is resumed at the next start.
        for child in self._children.values():
            child.kill()
        for child in self._children.values():
            child.wait()
        # If another process goes on polling, it puts the tasks up again.
        if {"web", "default"} & set(self._roles):
            polling.take_all_down()
        if self._is_whole:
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

    def _spawn(self, role: str) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            # -P: a folder named `training` where the user stands must not shadow ours.
            [sys.executable, "-P", "-m", "poser_site.background", role],
            stdin=subprocess.PIPE,
            # Threads that spin while they wait would take the processor from the web server.
            env={"OMP_WAIT_POLICY": "PASSIVE", **os.environ, "POSER_DEVICE": self._device},
        )
