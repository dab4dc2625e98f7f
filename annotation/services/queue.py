"""The queue of questions."""

import uuid

from django.db.models import BooleanField, F, Max, QuerySet
from django.db.models.expressions import RawSQL

from annotation import sql
from annotation.models import Assignment, Project, Question, Round, Worker
from annotation.services import batches

# Nobody judges the same class for the same image twice, or the same grid. A lease that ran out may
# still be answered late, so of a grid only that very copy is offered again.
_TAKEN = "SELECT 1 FROM annotation_assignment a WHERE a.worker_id = %s AND "
_NEW_TO = (
    f"coalesce(({_TAKEN} a.image_id = annotation_question.image_id "
    "AND a.proposed_id = annotation_question.proposed_id AND a.state != 'released' LIMIT 1), "
    f"({_TAKEN} a.grid_id = annotation_question.grid_id "
    "AND (a.state != 'released' OR a.question_id != annotation_question.id) LIMIT 1)) IS NULL"
)


def verifying(project: Project) -> QuerySet[Question]:
    """The questions about labels. Grids share the queue, but have rounds of their own."""
    return project.questions.filter(kind=Question.Kind.VERIFY)


def planned(project: Project) -> QuerySet[Question]:
    return project.questions.filter(state=Question.State.PLANNED).order_by("position")


def templates(project: Project, purpose: Question.Purpose) -> QuerySet[Question]:
    return project.questions.filter(state=Question.State.TEMPLATE, purpose=purpose)


def copy(template: Question, state: Question.State) -> Question:
    """Each worker's has an id of its own, in the present round."""
    template.pk, template.state = uuid.uuid4(), state
    if not template.grid_id:
        template.round = Round.objects.filter(project=template.project_id).latest("number")
    template.save(force_insert=True)
    return template


def new_to(worker: Worker, questions: QuerySet[Question]) -> QuerySet[Question]:
    return questions.filter(RawSQL(_NEW_TO, [worker.pk] * 2, BooleanField()))


def next_for(worker: Worker, count: int) -> list[Question]:
    """Of the questions that are one grid's copies, a worker gets one."""
    ready = sql.select(
        Question,
        f"WHERE project_id = %s AND state = 'open' AND {_NEW_TO} "
        f"ORDER BY position LIMIT %s {sql.locking('SKIP LOCKED')}",
        *(worker.project_id, worker.pk, worker.pk, count),
    )
    found: dict[object, Question] = {}
    for question in ready:
        found.setdefault(question.grid_id or question.pk, question)
    return list(found.values())


def shows_any(project: Project, image_ids: set[int]) -> bool:
    """Whether a question that is still to be asked relies on one of these images' labels."""
    states = (*Question.UNCLAIMED, Question.State.TEMPLATE, Question.State.PREVIEW)
    waiting = project.questions.filter(state__in=states).values_list(
        "image", "is_right", "group_a", "group_b"
    )
    return any(
        not image_ids.isdisjoint([*group_a, *group_b, *([] if is_right is None else [image])])
        for image, is_right, group_a, group_b in waiting
    )


def withdraw_unclaimed(project: Project, guard: batches.Guard | None = None) -> None:
    """With a `guard`, in its short transactions. A lease may run out meanwhile, and leave one."""
    unclaimed = verifying(project).filter(state__in=Question.UNCLAIMED)
    if guard:
        batches.each_part(
            unclaimed, lambda some: some.update(state=Question.State.WITHDRAWN), guard
        )
    else:
        unclaimed.update(state=Question.State.WITHDRAWN)


def start_over(project: Project) -> None:
    """What the waiting questions were made from has changed.

    Rounds are counted anew, or the one cut short would look like one that taught nothing.
    """
    withdraw_unclaimed(project)
    verifying(project).filter(state=Question.State.TEMPLATE).update(state=Question.State.WITHDRAWN)
    project.questions.filter(state=Question.State.PREVIEW).delete()
    practising = Assignment.objects.filter(
        worker__project=project, state=Assignment.State.PRACTISING
    )
    practising.update(state=Assignment.State.PRACTISED)
    project.first_round = project.rounds.aggregate(last=Max("number", default=0))["last"] + 1
    project.save(update_fields=["first_round"])


def note_change(project: Project) -> None:
    """For a change that leaves no new row of evidence, but outdates the labels all the same."""
    Project.objects.filter(pk=project.pk).update(facts_version=F("facts_version") + 1)
