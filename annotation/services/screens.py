"""What a worker's browser is told. It names no file or confidence, nor a class unless asked to."""

import uuid
from typing import Any

from django.core import signing
from django.urls import reverse

from annotation.channels import doors
from annotation.models import Answer, Budget, Category, Image, Project, Question, Visit, Worker
from annotation.services import schedule, visits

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


def picture(token: str) -> Image | None:
    """A URL names a question and a place in it, so it says nothing of the image."""
    try:
        question_id, place = _signer.unsign(token, max_age=PICTURE_LIFETIME_SECONDS).split("-")
    except signing.BadSignature:
        return None
    question = Question.objects.filter(pk=uuid.UUID(question_id)).first()
    shown = Image.objects.filter(experts_only=False).exclude(project__state=Project.State.DELETED)
    return shown.filter(pk=question.shown_image_ids[int(place)]).first() if question else None


def drawn(question: Question) -> dict[str, Any]:
    query, *examples = (
        reverse("picture", args=[_signer.sign(f"{question.pk.hex}-{place}")])
        for place in range(len(question.shown_image_ids))
    )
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


def _progress(project: Project) -> float:
    """The share done: of the budget if there is one, or else of the present round."""
    budget = Budget.objects.get(project=project)
    if budget.limit:
        return round(budget.spent / budget.limit, 3)
    if current := schedule.latest_round(project):
        left = project.questions.filter(state__in=Question.UNANSWERED).count()
        return round(max(0, 1 - left / current.size), 3)
    return 0
