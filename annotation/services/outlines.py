"""The job that draws outlines for planned questions, a little ahead of the workers."""

from itertools import groupby

import numpy as np
from django.conf import settings

from annotation.models import Classifier, Project, Question
from annotation.services import backbones, files, queue, schedule
from annotation.services.jobs import Run
from training.arrays import chunks
from training.explanations import explain, insecurity, separation
from training.features.views import DECODE_PIXELS
from training.head import Head
from training.images import open_image

_BATCH = 8
_RULES = {Project.Outline.SHARED.value: insecurity, Project.Outline.SEPARATING.value: separation}


def draw_outlines(run: Run) -> None:
    project = run.project
    planned = queue.planned(project).select_related("image", "classifier")[
        : schedule.READY_QUESTIONS
    ]
    for classifier, questions in groupby(planned, lambda question: question.classifier):
        if not _draw(run, classifier, list(questions)):
            return


def _draw(run: Run, classifier: Classifier, questions: list[Question]) -> bool:
    """Returns whether to go on."""
    project, rule = run.project, _RULES.get(run.project.outline)
    head, names = (
        Head.from_bytes(files.read(classifier.weights)),
        backbones.located(classifier.backbones),
    )
    column = {category: number for number, category in enumerate(classifier.category_ids)}
    features = backbones.library(names).load(
        [question.image.subject_sha256 for question in questions]
    )
    for rows in chunks(range(len(questions)), _BATCH):
        batch = [questions[row] for row in rows]
        if rule:
            # The rendition is what the worker sees, and this has it made before anyone asks.
            images = [
                open_image(files.rendition(each.image.subject_sha256), DECODE_PIXELS)
                for each in batch
            ]
            classes = [[column[each] for each in (q.proposed_id, *q.rivals)] for q in batch]
            explained = explain(
                head,
                names,
                settings.POSER_DEVICE,
                images,
                features.take(np.array(rows)),
                classes,
                rule,
            )
            for question, explanation in zip(batch, explained, strict=True):
                question.outline = explanation.outline()
        _publish(run, batch)
        if schedule.has_ready(project, schedule.READY_QUESTIONS) or run.should_give_way():
            return False
    return True


def _publish(run: Run, questions: list[Question]) -> None:
    with run.publishing():
        for question in questions:
            is_gold = question.purpose == Question.Purpose.GOLD
            state = Question.State.TEMPLATE if is_gold else Question.State.OPEN
            queue.planned(run.project).filter(pk=question.pk).update(
                outline=question.outline, state=state
            )
        preparing = Project.objects.filter(pk=run.project.pk, state=Project.State.PREPARING)
        preparing.update(state=Project.State.RUNNING)
