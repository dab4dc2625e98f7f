"""Handing out questions, with the money that is reserved for them, and taking them back."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import F, OuterRef, QuerySet, Subquery
from django.utils import timezone

from annotation import sql
from annotation.models import Assignment, Budget, Project, Question, Step, Visit, Worker
from annotation.services import gold, practice, queue, schedule, visits

# One that can still be undone, one on screen, and two preloaded.
HELD_AT_ONCE = 4
_SEEN_EVERY = timedelta(seconds=5)
_RENEWED_AFTER = 0.1


def lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.POSER_LEASE_SECONDS)


def locked_budget(project: Project) -> Budget:
    return sql.select(Budget, f"WHERE project_id = %s {sql.locking()}", project.pk)[0]


def next_questions(worker: Worker, visit: Visit | None = None) -> list[Question]:
    """The questions that the worker holds, renewed and topped up, oldest first."""
    held = []
    if not (worker.is_excluded or (visit and visit.is_over)):
        is_volunteer = not (visit and visit.campaign_id)
        if worker.project.reason and is_volunteer and schedule.has_been_away(worker):
            schedule.resume_for_a_worker(worker.project)
            worker.project.refresh_from_db()
        with sql.own_locks():
            held = _top_up(worker, visit)
    if visit:
        visits.note_progress(visit, has_questions=bool(held))
    if not (held or worker.is_excluded or (visit and (visit.ended_at or visit.is_over))):
        schedule.nudge(worker.project, someone_waits=True)
    return held


def _top_up(worker: Worker, visit: Visit | None) -> list[Question]:
    project, is_paid = worker.project, bool(visit and visit.campaign_id)
    budget = locked_budget(project)
    if (now := timezone.now()) - worker.seen_at > _SEEN_EVERY:
        sql.run("UPDATE annotation_worker SET seen_at = %s WHERE id = %s", now, worker.pk)
    if not (worker.answered or (visit and visit.ended_at)) and (
        lessons := practice.questions_for(worker, visit)
    ):
        return lessons
    held = _renewed(worker, visit)
    # A paid task's money is in its campaign's ledger, and none of it in the link's budget.
    caps = (
        HELD_AT_ONCE - len(held),
        visits.room(visit) if visit else None,
        None if is_paid else budget.answers_left,
    )
    room = min(each for each in caps if each is not None)
    if room and project.state == Project.State.RUNNING:
        real = queue.next_for(worker, room)
        if added := gold.mix_in(worker, real, worker.answered + len(held), room):
            _lease(worker, visit, added, price=0 if is_paid else budget.answer_price)
            held += added
    return held


def _renewed(worker: Worker, visit: Visit | None) -> list[Question]:
    own = "a.worker_id = %s AND a.state = 'held' AND coalesce(a.visit_id, 0) = %s"
    who, end = (worker.pk, visit.pk if visit else 0), lease_end()
    rows = sql.run(
        f"SELECT {sql.columns(Question)}, a.expires_at < %s FROM annotation_assignment a "
        "JOIN annotation_question ON annotation_question.id = a.question_id "
        f"WHERE {own} ORDER BY a.id",
        end - timedelta(seconds=_RENEWED_AFTER * settings.POSER_LEASE_SECONDS),
        *who,
    )
    if any(is_aging for *_, is_aging in rows):
        sql.run(f"UPDATE annotation_assignment AS a SET expires_at = %s WHERE {own}", end, *who)
    return [sql.instance(Question, row) for row in rows]


@sql.together()
def _lease(worker: Worker, visit: Visit | None, questions: list[Question], price: int) -> None:
    terms = (worker.pk, visit and visit.pk, price, lease_end())
    rows = [(q.pk, q.image_id, q.proposed_id, q.grid_id, *terms) for q in questions]
    values = sql.marks(rows, f"({sql.marks(rows[0])}, 'held')")
    sql.run(
        "INSERT INTO annotation_assignment (question_id, image_id, proposed_id, grid_id, "
        f"worker_id, visit_id, price, expires_at, state) VALUES {values} "
        # Someone who comes back to a question whose lease ran out takes it up again.
        "ON CONFLICT (question_id, worker_id) DO UPDATE SET state = 'held', "
        "visit_id = excluded.visit_id, price = excluded.price, expires_at = excluded.expires_at",
        *(value for row in rows for value in row),
    )
    ids = [each.pk for each in questions]
    sql.run(f"UPDATE annotation_question SET state = 'held' WHERE id IN ({sql.marks(ids)})", *ids)
    book(worker.project, reserved=len(ids) * price)


def book(project: Project, reserved: int, spent: int = 0) -> None:
    if reserved or spent:
        sql.run(
            "UPDATE annotation_budget SET reserved = reserved + %s, spent = spent + %s "
            "WHERE project_id = %s",
            *(reserved, spent, project.pk),
        )


@transaction.atomic
def release(project: Project, leases: QuerySet[Assignment]) -> None:
    """Gives the leases' money back, and their questions to others while their round lasts."""
    locked_budget(project)
    held = list(leases.filter(state=Assignment.State.HELD, worker__project=project))
    book(project, reserved=-sum(each.price for each in held))
    Assignment.objects.filter(pk__in=[each.pk for each in held]).update(
        state=Assignment.State.RELEASED
    )
    freed = Question.objects.filter(
        pk__in=[each.question_id for each in held], state=Question.State.HELD
    )
    current = schedule.latest_round(project)
    if current and not current.is_closing and current.number >= project.first_round:
        reusable = freed.filter(round=current, purpose=Question.Purpose.REAL)
        reusable.update(state=Question.State.OPEN)
    latest = Step.objects.filter(attribute=OuterRef("grid__step__attribute")).order_by("-number")
    freed.filter(
        grid__step=Subquery(latest.values("pk")[:1]),
        grid__step__number__gte=F("grid__step__attribute__first_step"),
    ).update(state=Question.State.OPEN)
    freed.update(state=Question.State.WITHDRAWN)
