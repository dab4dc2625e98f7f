"""What a worker's browser is told. It names no file or confidence, nor a class unless asked to."""

import uuid
from typing import Any

from django.core import signing
from django.urls import reverse

from annotation.channels import doors
from annotation.models import (
    Answer,
    Budget,
    Category,
    Grid,
    Image,
    Project,
    Question,
    Visit,
    Worker,
)
from annotation.services import files, queue, schedule, visits

PICTURE_LIFETIME_SECONDS = 60 * 60
_signer = signing.TimestampSigner(salt="picture", sep=".")


def work_screen(worker: Worker, visit: Visit | None, questions: list[Question]) -> dict[str, Any]:
    project = worker.project
    if visit:
        is_over, answered = bool(visit.ended_at or visit.is_over), visits.done(visit)
        progress = round(min(1, answered / visit.size), 3)
    else:
        is_over, answered = (
            project.state == Project.State.FINISHED or worker.is_excluded,
            worker.answered,
        )
        progress = _progress(project)
    return {
        "state": "open" if questions else "done" if is_over else "wait",
        "is_paused": project.state not in Project.ACTIVE_STATES and not is_over,
        "questions": [drawn(each) for each in questions],
        "answered": answered,
        "of": visit and visit.size,
        "pseudonym": worker.pseudonym,
        "progress": 1 if is_over else progress,
        "finish": doors.of(visit).finish(visit)
        if visit and visit.ended_at and not questions
        else None,
    }


def preview(project: Project) -> list[dict[str, Any]]:
    samples = project.questions.filter(state=Question.State.PREVIEW).order_by("position")
    return [drawn(each) for each in samples]


def picture(token: str) -> bytes | None:
    """A URL names a question and a place in it, so it says nothing of the image."""
    try:
        question_id, place = _signer.unsign(token, max_age=PICTURE_LIFETIME_SECONDS).split("-")
    except signing.BadSignature:
        return None
    living = Question.objects.exclude(project__state=Project.State.DELETED)
    if not (
        question := living.select_related("grid__step").filter(pk=uuid.UUID(question_id)).first()
    ):
        return None
    image = image_at(question, int(place))
    if image and image.experts_only:
        return None
    if question.grid:
        return files.patch(question.project_id, *question.grid.patches[int(place)])
    return files.rendition(image.subject_sha256) if image else None


def image_at(question: Question, place: int) -> Image | None:
    """None for a patch of a background image. Raises IndexError past the last picture."""
    if question.grid:
        return Image.objects.filter(
            project=question.project_id, sha256=question.grid.patches[place][0]
        ).first()
    return Image.objects.filter(pk=question.shown_image_ids[place]).first()


def drawn(question: Question) -> dict[str, Any]:
    if question.grid:
        return _drawn_grid(question, question.grid)
    query, *examples = _urls(question, len(question.shown_image_ids))
    shown: dict[str, Any] = {
        "id": question.pk,
        "kind": question.kind,
        "query": query,
        "outline": question.outline,
        "group_a": examples[: len(question.group_a)],
        "group_b": examples[len(question.group_a) :],
    }
    if question.shows_names:
        named = [question.proposed_id, *question.rivals[: len(question.group_b)]]
        categories = Category.objects.in_bulk(named)
        shown["name_a"], *shown["names_b"] = (categories[each].name for each in named)
    if question.purpose == Question.Purpose.PRACTICE:
        shown["right_answer"] = Answer.Value.AGREE if question.is_right else Answer.Value.DISAGREE
    return shown


def _drawn_grid(question: Question, grid: Grid) -> dict[str, Any]:
    urls, examples = _urls(question, len(grid.patches)), len(grid.step.exemplars)
    shown = {
        "id": question.pk,
        "kind": question.kind,
        "exemplars": urls[:examples],
        "patches": urls[examples:],
    }
    if question.shows_names:
        shown["name_a"] = grid.step.attribute.name
    if question.purpose == Question.Purpose.PRACTICE:
        shown["right_answer"] = [place for place, (*_, known) in enumerate(grid.tiles) if not known]
    return shown


def _urls(question: Question, count: int) -> list[str]:
    return [
        reverse("picture", args=[_signer.sign(f"{question.pk.hex}-{place}")])
        for place in range(count)
    ]


def _progress(project: Project) -> float:
    """The share done: of the budget if there is one, or else of the present round."""
    budget = Budget.objects.get(project=project)
    if budget.limit:
        return round(budget.spent / budget.limit, 3)
    if project.is_labelling and (current := schedule.latest_round(project)):
        left = queue.verifying(project).filter(state__in=Question.UNANSWERED).count()
        return round(max(0, 1 - left / current.size), 3)
    return 0
