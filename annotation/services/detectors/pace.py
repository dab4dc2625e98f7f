"""When a detector's round is over."""

from django.db.models import QuerySet

from annotation.models import Answer, Attribute, Grid, Project, Question, Worker
from annotation.services import queue
from annotation.services.paid import supply

_SPARE_COPIES = 2


def running(project: Project) -> QuerySet[Attribute]:
    return project.attributes.filter(state=Attribute.State.RUNNING).order_by("pk")


def is_due(attribute: Attribute, present: QuerySet[Worker], *, is_spent: bool) -> bool:
    """A round ends when it is answered, or when nobody here can answer what is left of it."""
    step = attribute.steps.only("number").order_by("number").last()
    if step is None or step.number < attribute.first_step:
        return True
    questions = Question.objects.filter(grid__step=step, purpose=Question.Purpose.REAL)
    states = set(questions.values_list("state", flat=True).distinct())
    # Answers that a marketplace has still to vouch for would be bought a second time.
    unconfirmed = supply.unconfirmed(attribute.project).filter(grid__step=step)
    if Question.State.HELD in states or unconfirmed.exists():
        return False
    if Question.State.OPEN not in states:
        return True
    left = questions.filter(state=Question.State.OPEN)
    can_go_on = not is_spent and (
        not present or any(queue.new_to(each, left).exists() for each in present)
    )
    is_marked = questions.filter(assignments__answer__value=Answer.Value.MARKED).exists()
    return is_marked and not can_go_on


def pass_on(question: Question, grid: Grid) -> None:
    """A grid that one worker could not judge goes to another, while its round lasts."""
    attribute = grid.step.attribute
    is_current = grid.step.number >= attribute.first_step and not attribute.steps.filter(
        number__gt=grid.step.number
    )
    if is_current and grid.questions.count() < grid.workers + _SPARE_COPIES:
        queue.copy(question, Question.State.OPEN)
