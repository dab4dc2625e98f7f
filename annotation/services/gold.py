"""Hidden gold questions: a template is copied for each worker who gets it."""

import random

from annotation.models import Question, Worker
from annotation.services import queue
from training.gold import gold_chance


def mix_in(worker: Worker, questions: list[Question], taken: int, room: int) -> list[Question]:
    """The questions to lease: now and then gold goes before one, as far as there is room."""
    mixed: list[Question] = []
    for question in questions:
        # A grid hides checks of its own.
        is_due = not question.grid_id and random.random() < gold_chance(taken + len(mixed))
        if is_due and len(mixed) < room and (gold := _unseen(worker, mixed)):
            mixed.append(gold)
        mixed.append(question)
    return mixed[:room]


def _unseen(worker: Worker, about_to_see: list[Question]) -> Question | None:
    templates = list(
        queue.templates(worker.project, Question.Purpose.GOLD).values_list("pk", "image")
    )
    if not templates:
        return None
    seen = Question.objects.filter(assignments__worker=worker)
    images = {image for each in about_to_see for image in each.shown_image_ids}
    for query, group_a, group_b in seen.values_list("image", "group_a", "group_b"):
        images.update([query, *group_a, *group_b])
    unseen = [each for each, image in templates if image not in images]
    if not unseen:
        return None
    return queue.copy(Question.objects.get(pk=random.choice(unseen)), Question.State.HELD)
