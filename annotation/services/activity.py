"""The long jobs that a project's people wait for, and trying a failed one again."""

from django.db.models import Max
from django.utils import timezone

from annotation.models import Job, Project
from annotation.services import projects, schedule, tuning
from training.errors import PoserError


def current(project: Project) -> list[Job]:
    """The jobs under way, and those whose last run failed."""
    latest = project.jobs.values("kind").annotate(last=Max("pk")).values("last")
    jobs = (
        Job.objects.filter(pk__in=latest)
        .exclude(state=Job.State.DONE)
        .exclude(kind=Job.Kind.HELP)
        .order_by("pk")
    )
    return [job for job in jobs if _matters(job, project)]


def retry(job: Job) -> None:
    if job.state != Job.State.FAILED:
        raise PoserError("This job has not failed.")
    if job.kind in Job.LOOP_KINDS:
        projects.start(job.project, {}, {})
    elif job.kind == Job.Kind.TUNING:
        tuning.request(job.project)
    elif job.kind == Job.Kind.ANALYSIS:
        schedule.request_analysis(job.project)
    elif job.kind == Job.Kind.PAYMENTS:
        job.project.campaigns.exclude(poll_at=None).update(poll_at=timezone.now())
        schedule.enqueue(job.project, Job.Kind.PAYMENTS)
    else:
        raise PoserError("Start the import or the detector that failed again.")


def _matters(job: Job, project: Project) -> bool:
    """Polls are routine, imports and detectors show their own failures, and a restart moves on."""
    if job.state != Job.State.FAILED:
        return job.kind != Job.Kind.PAYMENTS
    if job.kind in Job.LOOP_KINDS:
        return project.state == Project.State.FAILED
    return job.kind not in (Job.Kind.IMPORT, Job.Kind.SEARCH, Job.Kind.DETECTORS)
