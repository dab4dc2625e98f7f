"""When a detector's next step is due."""

from django.db.models import QuerySet

from annotation.models import Attribute, Project, Question, Worker
from annotation.services import queue
from annotation.services.paid import supply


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
    return Question.State.ANSWERED in states and not can_go_on
