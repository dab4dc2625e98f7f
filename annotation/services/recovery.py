"""The sweep: whatever a crash, a lost message or an absent worker left undone goes on here."""

from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import F, Max, QuerySet
from django.utils import timezone

from annotation.models import Assignment, Attribute, Campaign, Import, Job, Project
from annotation.services import jobs, leases, schedule, uploads

SILENCE = timedelta(seconds=settings.POSER_SILENCE_SECONDS)
MOST_DEATHS = 3
_DONE_JOBS_KEPT = timedelta(hours=1)
_DELETION_RETRY = timedelta(minutes=5)


def sweep() -> None:
    now = timezone.now()
    expired = Assignment.objects.filter(state=Assignment.State.HELD, expires_at__lt=now)
    for project in Project.objects.filter(pk__in=expired.values("worker__project")):
        leases.release(project, expired)

    silent = Job.objects.filter(state__in=Job.UNFINISHED, heartbeat_at__lt=now - SILENCE)
    if silent.exists():
        with transaction.atomic():
            silent.filter(state=Job.State.RUNNING).update(deaths=F("deaths") + 1)
            cause = f"The worker process died {MOST_DEATHS} times on one job. Is memory short?"
            for job in silent.filter(deaths__gte=MOST_DEATHS):
                jobs.fail(Job.objects.filter(pk=job.pk), job.error or cause)
            _requeue(silent)

    for project in Project.objects.filter(state__in=Project.ACTIVE_STATES):
        schedule.advance(project)

    tried = Job.objects.filter(kind=Job.Kind.DELETION, created_at__gt=now - _DELETION_RETRY)
    deleted = Project.objects.filter(state=Project.State.DELETED)
    living = Project.objects.exclude(state=Project.State.DELETED)
    queued = Import.objects.filter(state=Import.State.QUEUED)
    searches = queued.exclude(attribute=None).values("project")
    stale = Attribute.objects.filter(wants_refit=True).values("project")
    for kind, wanting in (
        (Job.Kind.IMPORT, living.filter(pk__in=queued.filter(attribute=None).values("project"))),
        (Job.Kind.SEARCH, living.filter(pk__in=searches)),
        (Job.Kind.DETECTORS, living.filter(pk__in=stale)),
        (Job.Kind.ANALYSIS, living.filter(analysis_due_at__lte=now)),
        (Job.Kind.PAYMENTS, living.filter(campaigns__poll_at__lte=now).distinct()),
        (Job.Kind.DELETION, deleted.exclude(jobs__in=tried)),
    ):
        for project in wanting:
            schedule.enqueue(project, kind)
    uploads.discard_abandoned()
    # The latest of each kind stays, or a failure before it would be shown again.
    latest = Job.objects.values("project", "kind").annotate(last=Max("pk")).values("last")
    ended = Job.objects.exclude(state__in=Job.UNFINISHED)
    old = ended.filter(created_at__lt=now - _DONE_JOBS_KEPT).exclude(pk__in=latest)
    if old.exists():
        old.delete()


@transaction.atomic
def resume_after_restart() -> None:
    """Nothing ran while the site was down, and nobody could answer, so no lease ran out."""
    Assignment.objects.filter(state=Assignment.State.HELD).update(expires_at=leases.lease_end())
    _requeue(Job.objects.filter(state__in=Job.UNFINISHED))
    Campaign.objects.exclude(poll_at=None).update(poll_at=timezone.now())


def _requeue(unfinished: QuerySet[Job]) -> None:
    for job in unfinished.all():
        schedule.send(job)
    unfinished.update(state=Job.State.QUEUED, heartbeat_at=timezone.now())
