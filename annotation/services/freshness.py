"""Whether what a page or a download would show takes in all of the evidence."""

from datetime import datetime, timedelta

from django.utils import timezone

from annotation.models import Analysis, Job, Project
from annotation.services import fingerprints, projects, schedule
from training.errors import PoserError

# While answers pour in, every analysis is soon outdated, and rounds need the processor more.
_WHILE_RUNNING = timedelta(minutes=5)


def analysis(project: Project) -> Analysis:
    """The latest, at once. A new one is asked for if it is out of date."""
    found = Analysis.objects.filter(project=project).first() or Analysis(project=project)
    is_recent = (
        found.evidence
        and found.taken_at
        and project.state in Project.ACTIVE_STATES
        and timezone.now() - found.taken_at < _WHILE_RUNNING
    )
    if not (is_recent or project.analysis_due_at or is_current(project, found)):
        job = _last_job(project)
        # One that failed waits for someone to press Retry.
        if project.images.exists() and (job is None or job.state == Job.State.DONE):
            schedule.request_analysis(project)
    return found


def is_current(project: Project, found: Analysis) -> bool:
    return found.evidence == fingerprints.of(project)


def is_awaited(project: Project) -> bool:
    """Whether an analysis is on its way, asking for one if it is needed."""
    analysis(project)
    job = _last_job(project)
    return bool(project.analysis_due_at or (job and job.state in Job.UNFINISHED))


def labels_cover(project: Project, asked_at: datetime | None) -> bool:
    """Whether the labels hold all the evidence, or all that had come by `asked_at`.

    If not, they are brought up to date, and the caller asks again.
    """
    found, fitted = Analysis.objects.filter(project=project).first(), project.latest_classifier
    # With too few seeds no fit is made, and the analysis leaves the experts' labels alone.
    is_unfit = projects.missing_seeds(project)
    source = found if is_unfit else fitted if fitted and fitted.has_labels else None
    if source and source.evidence == fingerprints.of(project):
        return True
    if asked_at and source and source.taken_at and source.taken_at >= asked_at:
        return True
    job = _last_job(project)
    if asked_at and job and job.state == Job.State.FAILED and job.heartbeat_at >= asked_at:
        raise PoserError(f"The labels could not be brought up to date. {job.error}")
    if not (asked_at and job and job.state in Job.UNFINISHED):
        schedule.request_analysis(project)
    return False


def _last_job(project: Project) -> Job | None:
    return project.jobs.filter(kind=Job.Kind.ANALYSIS).order_by("pk").last()
