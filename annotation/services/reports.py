"""Images that workers have complained of."""

import uuid

from django.db import transaction

from annotation.models import Report, Worker
from annotation.services import facts, pictures
from training.errors import PoserError


def file(worker: Worker, question_id: uuid.UUID, place: int, reason: str, note: str) -> None:
    """`place` counts the question's pictures, in the order that they were sent."""
    try:
        image = pictures.image_at(worker.assignments.get(question_id=question_id).question, place)
    except IndexError:
        raise PoserError("This question does not have so many pictures.") from None
    if image is None:
        raise PoserError("This picture cannot be reported here. Please tell the researchers.")
    worker.reports.get_or_create(
        image=image, defaults={"project": worker.project, "reason": reason, "note": note}
    )


@transaction.atomic
def settle(report: Report, *, hide: bool) -> None:
    """Closes every report of its image. Only a researcher hides one, or anyone could hide all."""
    report.image.reports.update(is_open=False)
    if hide:
        facts.set_experts_only(report.image, True)
