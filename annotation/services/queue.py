"""The queue of questions."""

from django.db.models import Exists, Max, OuterRef, QuerySet

from annotation.models import Assignment, Project, Question, Worker


def planned(project: Project) -> QuerySet[Question]:
    return project.questions.filter(state=Question.State.PLANNED).order_by("position")


def new_to(worker: Worker, questions: QuerySet[Question]) -> QuerySet[Question]:
    """Nobody judges the same class for the same image twice, whatever the groups show.

    A lease that ran out may still be answered late, so only that very question is offered again.
    """
    taken = Assignment.objects.filter(
        worker=worker, image=OuterRef("image"), proposed=OuterRef("proposed")
    ).exclude(state=Assignment.State.RELEASED, question=OuterRef("pk"))
    return questions.filter(~Exists(taken))


def withdraw_unclaimed(project: Project) -> None:
    project.questions.filter(state__in=Question.UNCLAIMED).update(state=Question.State.WITHDRAWN)


def start_over(project: Project) -> None:
    """What the waiting questions were made from has changed.

    Rounds are counted anew, or the one cut short would look like one that taught nothing.
    """
    withdraw_unclaimed(project)
    project.questions.filter(state=Question.State.TEMPLATE).update(state=Question.State.WITHDRAWN)
    project.first_round = project.rounds.aggregate(last=Max("number", default=0))["last"] + 1
    project.save(update_fields=["first_round"])
