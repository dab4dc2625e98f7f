"""What a worker's browser is told. It names no file or confidence, nor a class unless asked to."""

from typing import Any

from annotation import sql
from annotation.channels import doors
from annotation.models import (
    Answer,
    Category,
    Grid,
    Project,
    Question,
    Visit,
    Worker,
)
from annotation.services import pictures, queue, visits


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
        progress = _progress(project, questions)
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


def drawn(question: Question) -> dict[str, Any]:
    if question.grid:
        return _drawn_grid(question, question.grid)
    query, *examples = pictures.urls(question, len(question.shown_image_ids))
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
    urls, examples = pictures.urls(question, len(grid.patches)), len(grid.step.exemplars)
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


def _progress(project: Project, held: list[Question]) -> float:
    """The share done: of the budget if there is one, or else of the present round."""
    ((limit, spent, size),) = sql.run(
        'SELECT "limit", spent, (SELECT size FROM annotation_round WHERE project_id = %s '
        "ORDER BY number DESC LIMIT 1) FROM annotation_budget WHERE project_id = %s",
        *(project.pk, project.pk),
    )
    if limit:
        return round(spent / limit, 3)
    if not (project.is_labelling and size):
        return 0
    # Questions go out in order, which saves counting a large round at every call.
    if places := [each.position for each in held if each.purpose == Question.Purpose.REAL]:
        return round(min(1, min(places) / size), 3)
    left = queue.verifying(project).filter(state__in=Question.UNANSWERED).count()
    return round(max(0, 1 - left / size), 3)
