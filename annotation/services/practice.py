"""A new worker's practice questions. They cost nothing, and are no evidence."""

from django.utils import timezone

from annotation.models import Assignment, Project, Question, Visit, Worker
from annotation.services import queue

_MOST = 3


def questions_for(worker: Worker, visit: Visit | None) -> list[Question]:
    """Those still unanswered. A worker who has never been given anything gets them now."""
    if worker.assignments.exists():
        left = worker.assignments.filter(state=Assignment.State.PRACTISING).order_by("pk")
        return [each.question for each in left.select_related("question")]
    if worker.project.state != Project.State.RUNNING:
        return []
    templates = queue.templates(worker.project, Question.Purpose.PRACTICE).order_by("position")
    if not worker.project.is_labelling:
        templates = templates.exclude(grid=None)
    grids, others = (
        list(templates.filter(kind=kind)[:_MOST])
        for kind in (Question.Kind.GRID, Question.Kind.VERIFY)
    )
    chosen = [*others[: _MOST - bool(grids)], *grids[: _MOST - 1]][:_MOST]
    questions = [queue.copy(each, Question.State.PRACTICE) for each in chosen]
    Assignment.objects.bulk_create(
        Assignment.of(
            each,
            worker=worker,
            visit=visit,
            state=Assignment.State.PRACTISING,
            price=0,
            expires_at=timezone.now(),
        )
        for each in questions
    )
    return questions
