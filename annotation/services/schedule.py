"""Which job a project needs now. Safe to ask at any time, and as often as anyone likes."""

import threading
from collections import defaultdict
from datetime import timedelta

from celery import current_app
from django.db import IntegrityError, transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from annotation import sql
from annotation.models import Attribute, Budget, Job, Project, Question, Round, Worker
from annotation.services import queue
from annotation.services.detectors import pace
from annotation.services.paid import supply
from training.settings import BUDGET_SPENT, NEEDS_NEW_WORKERS

FEW_QUESTIONS = 100
# Some minutes' work, because nothing is outlined while a retrain has the worker.
_READY_FOR_EACH = 20
# A worker who has asked for work this lately may still take a question.
_PRESENCE = timedelta(seconds=45)
# Workers with nothing to do do not wait for the last quarter of a round to come back.
_STRAGGLERS = 0.25
_looking: defaultdict[int, threading.Lock] = defaultdict(threading.Lock)


def advance(project: Project, *, someone_waits: bool = False) -> None:
    if project.state not in Project.ACTIVE_STATES:
        return
    working = set(project.jobs.filter(state__in=Job.UNFINISHED).values_list("kind", flat=True))
    if Job.Kind.DETECTORS not in working and due_attributes(project):
        enqueue(project, Job.Kind.DETECTORS)
    elif not project.is_labelling:
        finish_if_done(project)
    if not project.is_labelling:
        return
    if not working & {Job.Kind.FEATURES, Job.Kind.RETRAIN} and _is_due(project, someone_waits):
        with transaction.atomic():
            # Again under the lock: a retrain may have published since the first look.
            Budget.objects.select_for_update().get(project=project)
            if _is_due(project, someone_waits):
                enqueue(project, Job.Kind.RETRAIN)
    if (
        Job.Kind.OUTLINES not in working
        and queue.planned(project).exists()
        and (someone_waits or not has_ready(project, enough_ready(project) // 2))
    ):
        enqueue(project, Job.Kind.OUTLINES)


def nudge(project: Project, *, someone_waits: bool = False) -> None:
    """From a worker's request. Of a crowd that comes at once, one looks and the rest go on."""
    if (looking := _looking[project.pk]).acquire(blocking=False):
        try:
            advance(project, someone_waits=someone_waits)
        finally:
            looking.release()


def due_attributes(project: Project) -> list[Attribute]:
    if not (running := list(pace.running(project))):
        return []
    present, is_spent = present_workers(project), _is_spent(project)
    return [each for each in running if pace.is_due(each, present, is_spent=is_spent)]


def finish_if_done(project: Project) -> None:
    """A project ends when neither its labels nor a detector can use another answer."""
    idle = Project.objects.filter(
        pk=project.pk, state__in=Project.ACTIVE_STATES, is_labelling=False
    )
    running = pace.running(project)
    if running.exists() and not _is_spent(project):
        return
    with transaction.atomic():
        Budget.objects.select_for_update().get(project=project)
        failed = project.attributes.filter(state=Attribute.State.FAILED).first()
        if failed and not running.exists():  # to finish would stop a paid crowd for good
            idle.update(state=Project.State.FAILED, reason=f"'{failed}': {failed.reason}")
        elif not running.exists():
            idle.filter(reason="").update(reason="Every detector is finished.")
            idle.update(state=Project.State.FINISHED)
        elif _is_spent(project) and not (
            project.questions.filter(state=Question.State.HELD).exists()
            or supply.unconfirmed(project).exists()
            or due_attributes(project)
        ):
            idle.update(state=Project.State.FINISHED, reason=BUDGET_SPENT)


def enough_ready(project: Project) -> int:
    """Outlines are drawn until this many questions are ready, and again when half are gone."""
    return max(2 * FEW_QUESTIONS, _READY_FOR_EACH * present_workers(project).count())


def has_ready(project: Project, count: int) -> bool:
    ready = "SELECT 1 FROM annotation_question WHERE project_id = %s AND state = 'open'"
    return bool(sql.run(f"{ready} ORDER BY position LIMIT 1 OFFSET %s", project.pk, count - 1))


def enqueue(project: Project, kind: Job.Kind, part: int = 0) -> None:
    if project.jobs.filter(kind=kind, part=part, state__in=Job.UNFINISHED).exists():
        return
    try:
        with transaction.atomic():
            job = project.jobs.create(kind=kind, part=part, heartbeat_at=timezone.now())
    except IntegrityError:
        return  # another process got there first
    send(job)


def request_analysis(project: Project, after: timedelta = timedelta()) -> None:
    """The sweep sees to one that is for later, or is asked for while another runs."""
    due = timezone.now() + after
    later = Q(analysis_due_at=None) | Q(analysis_due_at__gt=due)
    Project.objects.filter(later, pk=project.pk).update(analysis_due_at=due)
    if not after:
        enqueue(project, Job.Kind.ANALYSIS)


def send(job: Job) -> None:
    """A message that fails or is lost costs only time: the sweep sends it again."""
    name = "default" if job.kind in Job.LIGHT_KINDS else "gpu"
    transaction.on_commit(
        lambda: current_app.send_task("annotation.tasks.run_job", [job.pk], queue=name),
        robust=True,
    )


def cancel(project: Project, *kinds: Job.Kind) -> None:
    jobs = project.jobs.filter(kind__in=kinds, state__in=Job.UNFINISHED)
    jobs.update(state=Job.State.DONE, attempt=F("attempt") + 1)


def reopen(project: Project) -> None:
    """Something has come that the plan to finish did not see."""
    project.rounds.filter(is_closing=True).update(is_closing=False)


def resume_for_a_worker(project: Project) -> None:
    """Someone has come whom the last plan did not count on."""
    waiting = Project.objects.filter(pk=project.pk, reason=NEEDS_NEW_WORKERS)
    waiting.filter(state=Project.State.FINISHED).update(state=Project.State.RUNNING)
    waiting.update(is_labelling=True, reason="")


def has_been_away(worker: Worker) -> bool:
    return timezone.now() - worker.seen_at > _PRESENCE


def reconsider(project: Project) -> None:
    """The money has changed: a run that began before must not publish, or end the project."""
    cancel(project, Job.Kind.RETRAIN)
    reopen(project)
    beside_detectors = Project.objects.filter(pk=project.pk, labels_lack_money=True).exclude(
        state=Project.State.FINISHED
    )
    beside_detectors.update(is_labelling=True, labels_lack_money=False, reason="")


def latest_round(project: Project) -> Round | None:
    return project.rounds.order_by("number").last()


def present_workers(project: Project) -> QuerySet[Worker]:
    return project.workers.filter(seen_at__gt=timezone.now() - _PRESENCE, is_excluded=False)


def _is_due(project: Project, someone_waits: bool) -> bool:
    """Whether the next round should be planned, or the project ended."""
    current = latest_round(project)
    if current is None:
        return True
    if current.is_closing and project.jobs.filter(kind=Job.Kind.TUNING, state__in=Job.UNFINISHED):
        return False
    if current.is_closing and supply.unconfirmed(project).exists():
        return False
    if current.overlap and not current.is_closing:
        unclaimed = queue.verifying(project).filter(state__in=Question.UNCLAIMED)
        if not unclaimed[current.overlap :].exists():
            return True
    elif not queue.verifying(project).filter(state__in=Question.UNANSWERED).exists():
        return True
    if not _is_spent(project) and (not someone_waits or _can_be_taken(project)):
        return False
    may_be_out = int(_STRAGGLERS * current.size) if someone_waits and not current.is_closing else 0
    return not queue.verifying(project).filter(state=Question.State.HELD)[may_be_out:].exists()


def _is_spent(project: Project) -> bool:
    return supply.answers_left(project, Budget.objects.get(project=project)) == 0


def _can_be_taken(project: Project) -> bool:
    """Whether anyone present has not yet judged some question that is left."""
    present = present_workers(project)
    # Gold that is still to be outlined keeps nobody busy.
    unclaimed = queue.verifying(project).filter(
        state__in=Question.UNCLAIMED, purpose=Question.Purpose.REAL
    )
    return unclaimed.exists() and any(queue.new_to(each, unclaimed).exists() for each in present)
