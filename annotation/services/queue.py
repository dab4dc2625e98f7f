"""The queue of questions."""

from django.db.models import Exists, OuterRef, QuerySet

from annotation.models import Assignment, Project, Question, Worker


def planned(project: Project) -> QuerySet[Question]:
    return project.questions.filter(state=Question.State.PLANNED).order_by("position")


def new_to(worker: Worker, questions: QuerySet[Question]) -> QuerySet[Question]:
    """Nobody judges the same class for the same image twice, whatever the groups show."""
    taken = Assignment.objects.filter(
        worker=worker, image=OuterRef("image"), proposed=OuterRef("proposed")
    ).exclude(state=Assignment.State.RELEASED)
    return questions.filter(~Exists(taken))


def withdraw_unclaimed(project: Project, *, with_gold: bool = False) -> None:
    states = [*Question.UNCLAIMED, *([Question.State.TEMPLATE] if with_gold else [])]
    project.questions.filter(state__in=states).update(state=Question.State.WITHDRAWN)
