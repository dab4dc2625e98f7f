"""Running a job: claimed once, kept alive by a heartbeat, and published only if still ours."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from django.db import InterfaceError, OperationalError, connection, transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from annotation.models import Attribute, Budget, Import, Job, Project, Tuning
from annotation.services import outages, schedule
from annotation.services.detectors import attributes
from training.errors import PoserError

logger = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 3
_TURN_SECONDS = 5
_REPORT_SECONDS = 0.5


class Superseded(Exception):
    """The job was cancelled, or given to another run because this one seemed dead."""


class GivesWay(Exception):
    """The job has saved its progress, and goes to the back of the queue."""


@dataclass
class Run:
    job: Job
    _began: float = field(default_factory=time.monotonic)
    _reported: float = -_REPORT_SECONDS

    @property
    def project(self) -> Project:
        return self.job.project

    @property
    def row(self) -> QuerySet[Job]:
        return Job.objects.filter(pk=self.job.pk, attempt=self.job.attempt, state=Job.State.RUNNING)

    @contextmanager
    def publishing(self, *, is_progress: bool = True) -> Iterator[None]:
        """Progress, which a later run need not make again, forgives the job its deaths."""
        with transaction.atomic():
            Budget.objects.select_for_update().filter(project=self.project).first()
            deaths = 0 if is_progress else F("deaths")
            if not self.row.update(heartbeat_at=timezone.now(), deaths=deaths):
                raise Superseded
            yield

    def report(self, done: int, total: int) -> None:
        if done < total and time.monotonic() - self._reported < _REPORT_SECONDS:
            return
        self._reported = time.monotonic()
        if not self.row.update(done=done, total=total):
            raise Superseded

    def carry_on(self, done: int, total: int) -> bool:
        """Reports progress, and says whether the job's turn lasts."""
        self.report(done, total)
        return time.monotonic() - self._began < _TURN_SECONDS or not self.should_give_way()

    def others_wait(self) -> bool:
        """Long jobs ask between steps, so that one worker can serve every project."""
        queued = Job.objects.filter(state=Job.State.QUEUED)
        return queued.exclude(kind__in=[*Job.LIGHT_KINDS, Job.Kind.HELP]).exists()

    def should_give_way(self) -> bool:
        is_active = Project.objects.filter(pk=self.project.pk, state__in=Project.ACTIVE_STATES)
        return self.others_wait() or (self.job.kind in Job.LOOP_KINDS and not is_active.exists())


def run(job_id: int, handlers: Mapping[str, Callable[[Run], object]]) -> None:
    with transaction.atomic():
        claimed = Job.objects.filter(pk=job_id, state=Job.State.QUEUED).update(
            state=Job.State.RUNNING, attempt=F("attempt") + 1, heartbeat_at=timezone.now(), error=""
        )
        if not claimed:
            return
        current = Run(Job.objects.select_related("project").get(pk=job_id))
    try:
        if current.project.state in Project.ACTIVE_STATES or current.job.kind not in Job.LOOP_KINDS:
            with _heartbeat(current):
                handlers[current.job.kind](current)
        current.row.update(state=Job.State.DONE)
    except Superseded:
        return
    except GivesWay:
        current.row.update(state=Job.State.QUEUED, heartbeat_at=timezone.now(), deaths=0)
        schedule.send(current.job)
    except Exception as error:
        if outage := outages.behind(error):
            _leave_to_the_sweep(current, f"{outage} {error}")
            return
        fail(current.row, cause_of(error))
    for project in Project.objects.filter(pk=current.project.pk):
        schedule.advance(project)


def _leave_to_the_sweep(current: Run, cause: str) -> None:
    """It counts as a death, so the job is tried again a few times before it fails."""
    logger.error("%s was interrupted. %s", current.job, cause)
    if not connection.is_usable():
        connection.close()
    with suppress(OperationalError, InterfaceError):
        current.row.update(error=cause)


def cause_of(error: Exception) -> str:
    if isinstance(error, PoserError):
        return str(error)
    logger.error("A job met an error.", exc_info=error)
    return f"{type(error).__name__}: {error}"


@transaction.atomic
def fail(jobs: QuerySet[Job], cause: str) -> None:
    for job in jobs.select_related("project"):
        logger.error("%s failed: %s", job.project, cause)
        if job.kind == Job.Kind.TUNING:  # the project does very well without
            pending = job.project.tunings.filter(result=Tuning.Result.PENDING)
            pending.update(result=Tuning.Result.FAILED, account=cause)
        elif job.kind in (Job.Kind.IMPORT, Job.Kind.SEARCH):
            job.project.imports.filter(
                state=Import.State.QUEUED, attribute__isnull=job.kind == Job.Kind.IMPORT
            ).update(state=Import.State.FAILED, error=cause)
        elif job.kind == Job.Kind.DETECTORS:
            waiting = Q(state=Attribute.State.RUNNING) | Q(wants_refit=True)
            for attribute in job.project.attributes.filter(waiting):
                attributes.fail(attribute, cause)
        elif job.kind in Job.LOOP_KINDS:
            Project.objects.filter(pk=job.project_id).update(
                state=Project.State.FAILED, reason=cause
            )
    jobs.update(state=Job.State.FAILED, error=cause)


@contextmanager
def _heartbeat(current: Run) -> Iterator[None]:
    ended = threading.Event()

    def beat() -> None:
        while not ended.wait(HEARTBEAT_SECONDS):
            try:
                current.row.update(heartbeat_at=timezone.now())
            except (OperationalError, InterfaceError) as error:
                connection.close()
                logger.warning("A heartbeat of %s was missed: %s", current.job, error)
        connection.close()

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
