"""Workers as people: let in, set aside, and forgotten."""

from django.db import transaction
from django.db.models import Q, QuerySet, Sum
from django.utils import timezone

from annotation import sql
from annotation.models import Assignment, Bonus, Campaign, Project, Submission, Visit, Worker
from annotation.models.projects import new_invite
from annotation.services import leases, queue, schedule, tokens
from training.errors import PoserError

# The median over 10,860 real checks of bird labels (Nguyen, Taesiri and Nguyen 2022).
TYPICAL_SECONDS = 16.0
_ENOUGH_TIMED = 20


def admit(project: Project, token: str, **who: str) -> Worker:
    worker = project.workers.create(
        token_hash=tokens.hashed(token),
        consent_text=project.consent_text,
        seen_at=timezone.now(),
        **who,
    )
    schedule.resume_for_a_worker(project)
    return worker


def renew_consent(worker: Worker) -> None:
    if worker.consent_text != worker.project.consent_text:
        worker.consent_text, worker.consented_at = worker.project.consent_text, timezone.now()
        worker.save(update_fields=["consent_text", "consented_at"])


def with_token(token: str) -> Worker | None:
    return _living("token_hash = %s", tokens.hashed(token))


def with_id(number: int) -> Worker | None:
    return _living("annotation_worker.id = %s", number)


def _living(which: str, value: object) -> Worker | None:
    for row in sql.run(
        f"SELECT {sql.columns(Worker)}, {sql.columns(Project)} FROM annotation_worker "
        "JOIN annotation_project ON annotation_project.id = project_id "
        f"WHERE {which} AND state != 'deleted'",
        value,
    ):
        worker = sql.instance(Worker, row)
        worker.project = sql.instance(Project, row[len(Worker._meta.concrete_fields) :])
        return worker
    return None


def measured_seconds(project: Project) -> float | None:
    """The crowd's mean time for an answer, once there are enough to tell."""
    vouched_for = Visit.objects.filter(campaign__project=project, is_confirmed=True)
    real = project.workers.filter(Q(channel=Worker.LINK) | Q(pk__in=vouched_for.values("worker")))
    sums = real.filter(is_excluded=False, is_barred=False).aggregate(
        ms=Sum("total_ms", default=0), timed=Sum("timed", default=0)
    )
    return (
        sums["ms"] / sums["timed"] / 1000 if sums["timed"] >= _ENOUGH_TIMED and sums["ms"] else None
    )


@transaction.atomic
def set_excluded(worker: Worker, is_excluded: bool) -> None:
    """Their answers are kept, and count again if they are let back in."""
    if worker.is_excluded == is_excluded:
        return
    leases.release(worker.project, worker.assignments.all())
    worker.is_excluded = is_excluded
    worker.save(update_fields=["is_excluded"])
    worker.project.campaigns.filter(state=Campaign.State.LIVE).update(poll_at=timezone.now())
    queue.note_change(worker.project)
    schedule.request_analysis(worker.project)


@transaction.atomic
def erase(worker: Worker) -> None:
    """The answers stay, under the pseudonym, and the ledger keeps the ids of paid tasks."""
    leases.locked_budget(worker.project)
    handed_in = Submission.objects.filter(
        campaign__project=worker.project,
        campaign__channel=worker.channel,
        participant=worker.participant,
    )
    owed = handed_in.filter(
        Q(status=Submission.Status.SUBMITTED, campaign__state__in=Campaign.OPEN_STATES)
        | Q(bonuses__state__in=Bonus.UNSETTLED)
        | ~Q(doubt="")
    )
    if owed.exists() or worker.visits.filter(is_over=False).exclude(campaign=None).exists():
        raise PoserError(
            "This identity is needed to pay for a task. It can be erased once that is settled."
        )
    handed_in.update(participant="")
    worker.name, worker.participant, worker.erased_at = "", "", timezone.now()
    worker.save(update_fields=["name", "participant", "erased_at"])
    worker.reports.update(note="")
    _sign_out(worker.project, Worker.objects.filter(pk=worker.pk))


@transaction.atomic
def revoke_invite(project: Project) -> None:
    """The link is replaced, and whoever came by the old one is signed out."""
    project.invite = new_invite()
    project.save(update_fields=["invite"])
    _sign_out(project, project.workers.filter(channel=Worker.LINK))


def _sign_out(project: Project, workers: QuerySet[Worker]) -> None:
    leases.release(project, Assignment.objects.filter(worker__in=workers))
    unknown = [Worker(pk=each.pk, token_hash=tokens.hashed(tokens.new())) for each in workers]
    Worker.objects.bulk_update(unknown, ["token_hash"], 500)
