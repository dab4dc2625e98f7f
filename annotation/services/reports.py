"""Images that workers have complained of."""

import uuid

from django.db import transaction

from annotation.models import Report, Worker
from annotation.services import facts
from training.errors import PoserError


def file(worker: Worker, question_id: uuid.UUID, place: int, reason: str, note: str) -> None:
    """`place` counts the question's pictures: the query, then Group A, then Group B."""
    shown = worker.assignments.get(question_id=question_id).question.shown_image_ids
    if place >= len(shown):
        raise PoserError(f"This question has {len(shown)} pictures.")
    worker.reports.get_or_create(
        image_id=shown[place], defaults={"project": worker.project, "reason": reason, "note": note}
    )


@transaction.atomic
def settle(report: Report, *, hide: bool) -> None:
    """Closes every report of its image. Only a researcher hides one, or anyone could hide all."""
    report.image.reports.update(is_open=False)
    if hide:
        facts.set_experts_only(report.image, True)
