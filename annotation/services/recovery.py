"""The sweep: whatever a crash, a lost message or an absent worker left undone goes on here."""

from datetime import timedelta

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from annotation.models import Assignment, Job, Project
from annotation.services import jobs, schedule, work

SILENCE = timedelta(seconds=30)
MOST_DEATHS = 3
_DONE_JOBS_KEPT = timedelta(days=1)


def sweep() -> None:
    now = timezone.now()
    expired = Assignment.objects.filter(state=Assignment.State.HELD, expires_at__lt=now)
    for project in Project.objects.filter(pk__in=expired.values("worker__project")):
        work.release(project, expired)

    silent = Job.objects.filter(state__in=Job.UNFINISHED, heartbeat_at__lt=now - SILENCE)
    if silent.exists():
        with transaction.atomic():
            silent.filter(state=Job.State.RUNNING).update(deaths=F("deaths") + 1)
            cause = f"The worker process died {MOST_DEATHS} times on one job. Is memory short?"
            jobs.fail(silent.filter(deaths__gte=MOST_DEATHS), cause)
            _requeue(silent)

    for project in Project.objects.filter(state__in=Project.ACTIVE_STATES):
        schedule.advance(project)


@transaction.atomic
def resume_after_restart() -> None:
    """Nothing ran while the site was down, and nobody could answer, so no lease ran out."""
    Assignment.objects.filter(state=Assignment.State.HELD).update(expires_at=work.lease_end())
    _requeue(Job.objects.filter(state__in=Job.UNFINISHED))
    Job.objects.filter(
        state=Job.State.DONE, created_at__lt=timezone.now() - _DONE_JOBS_KEPT
    ).delete()


def _requeue(unfinished: QuerySet[Job]) -> None:
    for job_id in unfinished.values_list("pk", flat=True):
        schedule.send(job_id)
    unfinished.update(state=Job.State.QUEUED, heartbeat_at=timezone.now())
