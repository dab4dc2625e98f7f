"""One Celery process of the site: `python -m poser_site.background ROLE`."""

import os
import sys
import threading
import warnings

from celery.exceptions import SecurityWarning

from poser_site.celery import app

_WORKER = ["worker", "--without-gossip", "--without-mingle", "--without-heartbeat"]
ROLES = {
    "gpu": [*_WORKER, "--queues=gpu", "--pool=solo", "--hostname=gpu@%h"],
    "default": [*_WORKER, "--queues=default", "--pool=threads", "--concurrency=4"],
    "scheduler": ["beat"],
}


def _exit_with_supervisor() -> None:
    """The supervisor holds our standard input open, and even `kill -9` closes it."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_exit_with_supervisor, daemon=True).start()
    os.environ["CELERY_SKIP_CHECKS"] = "1"  # Django's would load every page's code
    if sys.argv[1] == "gpu":
        # Answering comes first when the processor is shared.
        if hasattr(os, "nice"):
            os.nice(5)
        import training.features.backbones  # noqa: F401  (seconds that no round should pay)
    # Celery's warning to root is for a broker that others can write to. Ours is private.
    warnings.simplefilter("ignore", SecurityWarning)
    app.start(["--quiet", *ROLES[sys.argv[1]]])
