"""The job that draws outlines for planned questions, a little ahead of the workers."""

from collections.abc import Iterator
from itertools import groupby
from typing import cast

import numpy as np
from django.conf import settings

from annotation.models import Classifier, Image, Project, Question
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
    planned = queue.planned(project).select_related("image", "classifier")
    for _, questions in groupby(planned[: schedule.READY_QUESTIONS], lambda each: each.classifier):
        for batch in outlined(project, list(questions)):
            _publish(run, batch)
            if schedule.has_ready(project, schedule.READY_QUESTIONS) or run.should_give_way():
                return


def outlined(project: Project, questions: list[Question]) -> Iterator[list[Question]]:
    """The questions of one classifier, a few at a time, each with its outline set but not saved."""
    classifier, rule = cast(Classifier, questions[0].classifier), _RULES.get(project.outline)
    digests = [cast(Image, each.image).subject_sha256 for each in questions]
    head, names = (
        Head.from_bytes(files.read(classifier.weights)),
        backbones.located(classifier.backbones),
    )
    column = {category: number for number, category in enumerate(classifier.category_ids)}
    features = backbones.library(names).load(digests)
    for rows in chunks(range(len(questions)), _BATCH):
        batch = [questions[row] for row in rows]
        if rule:
            # The rendition is what the worker sees, and this has it made before anyone asks.
            images = [open_image(files.rendition(digests[row]), DECODE_PIXELS) for row in rows]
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
        yield batch


def _publish(run: Run, questions: list[Question]) -> None:
    with run.publishing():
        for question in questions:
            is_real = question.purpose == Question.Purpose.REAL
            state = Question.State.OPEN if is_real else Question.State.TEMPLATE
            queue.planned(run.project).filter(pk=question.pk).update(
                outline=question.outline, state=state
            )
        preparing = Project.objects.filter(pk=run.project.pk, state=Project.State.PREPARING)
        preparing.update(state=Project.State.RUNNING)
