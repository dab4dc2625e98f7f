"""The short transactions in which a fit's results are written, each of which may be the last."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from django.db import transaction
from django.utils import timezone

from annotation.models import Budget
from annotation.services.batches import uncollected
from annotation.services.evidence import Snapshot
from annotation.services.jobs import Run, Superseded


class Outdated(Exception):
    """An expert has changed what the fit was made from."""


@dataclass(frozen=True)
class Publisher:
    """A job stops once it is superseded or outdated. A command has no `run`, and carries on."""

    snapshot: Snapshot
    run: Run | None = None

    @contextmanager
    def alone(self) -> Iterator[None]:
        """No lease, answer or other publisher of the project comes in between."""
        self._check()
        writing = self.run.publishing(is_progress=False) if self.run else transaction.atomic()
        with uncollected(), writing:
            Budget.objects.select_for_update().get(project=self.snapshot.project)
            self._check()
            yield

    @contextmanager
    def aside(self) -> Iterator[None]:
        """For rows that answering never touches, so on PostgreSQL it holds nobody up."""
        self._check()
        with transaction.atomic():
            if self.run and not self.run.row.update(heartbeat_at=timezone.now()):
                raise Superseded
            yield

    def _check(self) -> None:
        """It is slow only after a new verdict, and so is done outside the lock first."""
        if self.run and self.snapshot.is_outdated:
            raise Outdated
