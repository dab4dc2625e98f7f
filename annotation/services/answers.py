"""Taking a worker's answer, for good."""

import json
import uuid

from django.utils import timezone

from annotation import sql
from annotation.models import Answer, Assignment, Question, Worker
from annotation.services import leases, schedule
from annotation.services.detectors import pace
from training.errors import PoserError

# A longer time is a break, and would swamp a mean.
_LONGEST_TIMED_MS = 120_000


def record(
    worker: Worker,
    question_id: uuid.UUID,
    value: str,
    ms: int | None,
    clicked: list[int] | None = None,
) -> None:
    """The first answer stands. Raises Assignment.DoesNotExist if it was never this worker's."""
    with sql.own_locks():
        is_new = _store(worker, question_id, value, ms, clicked)
    # While questions are plentiful, the sweep is soon enough.
    if is_new and not schedule.has_ready(worker.project, schedule.FEW_QUESTIONS):
        schedule.nudge(worker.project)


def _store(
    worker: Worker, question_id: uuid.UUID, value: str, ms: int | None, clicked: list[int] | None
) -> bool:
    project = worker.project
    leases.locked_budget(project)
    found = sql.run(
        f"SELECT {sql.columns(Question)}, a.id, a.state, a.price FROM annotation_assignment a "
        "JOIN annotation_question ON annotation_question.id = a.question_id "
        "WHERE a.question_id = %s AND a.worker_id = %s",
        *(question_id, worker.pk),
    )
    if not found:
        raise Assignment.DoesNotExist
    question, (*_, assignment, state, cost) = sql.instance(Question, found[0]), found[0]
    move_on = "UPDATE annotation_assignment SET state = %s WHERE id = %s"
    if question.purpose == Question.Purpose.PRACTICE:
        sql.run(move_on, Assignment.State.PRACTISED.value, assignment)
        return False
    if state == Assignment.State.ANSWERED:
        return False
    checks = _checks(question, value, clicked)
    reserved = cost if state == Assignment.State.HELD else 0
    if state != Assignment.State.HELD:  # late: whoever has the question now need not answer it
        leases.release(project, Assignment.objects.filter(question_id=question_id))
        budget = leases.locked_budget(project)
        if budget.limit is not None and budget.reserved + budget.spent + cost > budget.limit:
            cost = 0  # its money has gone to another: kept, but never past the budget
    with sql.together():
        leases.book(project, reserved=-reserved, spent=cost)
        sql.run(move_on, Assignment.State.ANSWERED.value, assignment)
        sql.run(
            "INSERT INTO annotation_answer (project_id, assignment_id, value, clicked, ms, cost, "
            "created_at) VALUES (%s, %s, %s, %s, %s, %s, %s)",
            *(project.pk, assignment, str(value), None if clicked is None else json.dumps(clicked)),
            *(ms, cost, timezone.now()),
        )
        sql.run("UPDATE annotation_question SET state = 'answered' WHERE id = %s", question_id)
        _count(worker, value, ms, checks)
    if value == Answer.Value.IDK and question.grid:
        pace.pass_on(question, question.grid)
    return True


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
    sums = ", ".join(f"{name} = {name} + %s" for name in gains)
    sql.run(
        f"UPDATE annotation_worker SET {sums}, seen_at = %s WHERE id = %s",
        *(*map(int, gains.values()), timezone.now(), worker.pk),
    )
