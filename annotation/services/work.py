"""Handing out questions and taking answers, with the money that goes with them."""

import uuid
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import F, OuterRef, QuerySet, Subquery
from django.utils import timezone

from annotation.models import Answer, Assignment, Budget, Project, Question, Step, Visit, Worker
from annotation.services import gold, practice, queue, schedule, visits
from annotation.services.detectors import pace
from training.errors import PoserError

# One that can still be undone, one on screen, and two preloaded.
HELD_AT_ONCE = 4
# A longer time is a break, and would swamp a mean.
_LONGEST_TIMED_MS = 120_000


def lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.POSER_LEASE_SECONDS)


def next_questions(worker: Worker, visit: Visit | None = None) -> list[Question]:
    """The questions that the worker holds, renewed and topped up, oldest first."""
    held = [] if worker.is_excluded or (visit and visit.is_over) else _top_up(worker, visit)
    if visit:
        visits.note_progress(visit, has_questions=bool(held))
    if not (held or worker.is_excluded or (visit and (visit.ended_at or visit.is_over))):
        schedule.advance(worker.project, someone_waits=True)
    return held


@transaction.atomic
def _top_up(worker: Worker, visit: Visit | None) -> list[Question]:
    project, is_paid = worker.project, bool(visit and visit.campaign_id)
    budget = Budget.objects.select_for_update().get(project=project)
    Worker.objects.filter(pk=worker.pk).update(seen_at=timezone.now())
    if not (worker.answered or (visit and visit.ended_at)) and (
        lessons := practice.questions_for(worker, visit)
    ):
        return lessons
    leases = worker.assignments.filter(state=Assignment.State.HELD, visit=visit)
    leases.update(expires_at=lease_end())
    held = [each.question for each in leases.select_related("question").order_by("pk")]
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
            price = 0 if is_paid else budget.answer_price
            _lease(worker, visit, added, price)
            budget.reserved += len(added) * price
            budget.save(update_fields=["reserved"])
            held += added
    return held


def _lease(worker: Worker, visit: Visit | None, questions: list[Question], price: int) -> None:
    Assignment.objects.bulk_create(
        [
            Assignment.of(each, worker=worker, visit=visit, price=price, expires_at=lease_end())
            for each in questions
        ],
        # Someone who comes back to a question whose lease ran out takes it up again.
        update_conflicts=True,
        unique_fields=["question", "worker"],
        update_fields=["state", "visit", "price", "expires_at"],
    )
    Question.objects.filter(pk__in=[each.pk for each in questions]).update(
        state=Question.State.HELD
    )


def record_answer(
    worker: Worker,
    question_id: uuid.UUID,
    value: str,
    ms: int | None,
    clicked: list[int] | None = None,
) -> None:
    """The first answer stands. Raises Assignment.DoesNotExist if it was never this worker's."""
    with transaction.atomic():
        budget = Budget.objects.select_for_update().get(project=worker.project)
        assignment = worker.assignments.select_related("question").get(question_id=question_id)
        if assignment.question.purpose == Question.Purpose.PRACTICE:
            worker.assignments.filter(pk=assignment.pk).update(state=Assignment.State.PRACTISED)
            return
        if assignment.state == Assignment.State.ANSWERED:
            return
        checks = _checks(assignment.question, value, clicked)
        cost = assignment.price
        if assignment.state == Assignment.State.HELD:
            budget.reserved -= cost
        else:  # late: whoever has the question now need not answer it
            release(worker.project, Assignment.objects.filter(question_id=question_id))
            budget.refresh_from_db()
            if budget.limit is not None and budget.reserved + budget.spent + cost > budget.limit:
                cost = 0  # its money has gone to another: kept, but never past the budget
        budget.spent += cost
        budget.save(update_fields=["reserved", "spent"])
        assignment.state = Assignment.State.ANSWERED
        assignment.save(update_fields=["state"])
        Answer.objects.create(
            project=worker.project,
            assignment=assignment,
            value=value,
            clicked=clicked,
            ms=ms,
            cost=cost,
        )
        Question.objects.filter(pk=question_id).update(state=Question.State.ANSWERED)
        if value == Answer.Value.IDK and assignment.grid:
            pace.pass_on(assignment.question, assignment.grid)
        _count(worker, value, ms, checks)
    schedule.advance(worker.project)


def _checks(question: Question, value: str, clicked: list[int] | None) -> list[bool]:
    """Whether the answer is right, on each thing in the question whose truth is known."""
    tiles = question.grid.tiles if question.grid else []
    if value != Answer.Value.IDK and (value == Answer.Value.MARKED) != bool(tiles):
        raise PoserError("A grid takes `clicked`, and any other question an `answer`.")
    if max(clicked or [-1]) >= len(tiles):
        raise PoserError(f"This grid has {len(tiles)} patches, counted from 0.")
    if clicked is not None:
        return [
            (place not in clicked) == known
            for place, (*_, known) in enumerate(tiles)
            if known is not None
        ]
    right = Answer.Value.AGREE if question.is_right else Answer.Value.DISAGREE
    return [] if question.is_right is None else [value == right]


def _count(worker: Worker, value: str, ms: int | None, checks: list[bool]) -> None:
    gains = {
        "answered": 1,
        "agreed": value == Answer.Value.AGREE,
        "disagreed": value == Answer.Value.DISAGREE,
        "timed": ms is not None,
        "total_ms": min(ms or 0, _LONGEST_TIMED_MS),
        "gold_asked": len(checks),
        "gold_right": sum(checks),
    }
    Worker.objects.filter(pk=worker.pk).update(
        seen_at=timezone.now(),
        **{name: F(name) + int(gain) for name, gain in gains.items() if gain},
    )


def release(project: Project, leases: QuerySet[Assignment]) -> None:
    """Gives the leases' money back, and their questions to others while their round lasts."""
    with transaction.atomic():
        budget = Budget.objects.select_for_update().get(project=project)
        held = list(leases.filter(state=Assignment.State.HELD, worker__project=project))
        budget.reserved -= sum(each.price for each in held)
        budget.save(update_fields=["reserved"])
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
        latest = Step.objects.filter(attribute=OuterRef("grid__step__attribute")).order_by(
            "-number"
        )
        freed.filter(
            grid__step=Subquery(latest.values("pk")[:1]),
            grid__step__number__gte=F("grid__step__attribute__first_step"),
        ).update(state=Question.State.OPEN)
        freed.update(state=Question.State.WITHDRAWN)
