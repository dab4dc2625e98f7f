"""The job that draws outlines for planned questions, a little ahead of the workers."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import cast

import numpy as np
from django.conf import settings
from django.db.models import Case, QuerySet, Value, When

from annotation.models import Classifier, Image, Project, Question
from annotation.services import backbones, batches, files, queue, schedule
from annotation.services.jobs import Run
from training.arrays import chunks
from training.explanations import explain, insecurity, separation
from training.features.views import DECODE_PIXELS
from training.head import Head
from training.images import open_image

_BATCH = 8
_RULES = {Project.Outline.SHARED.value: insecurity, Project.Outline.SEPARATING.value: separation}


def draw_outlines(run: Run) -> None:
    project, enough = run.project, schedule.enough_ready(run.project)
    if project.outline not in _RULES:
        batches.each_part(queue.planned(project), partial(_open, project), run.publishing)
        return
    planned = queue.planned(project).select_related("image", "classifier")
    for _, questions in groupby(planned[:enough], lambda each: each.classifier):
        for batch in outlined(project, list(questions)):
            with run.publishing():
                for question in batch:
                    own = queue.planned(project).filter(pk=question.pk)
                    _open(project, own, outline=question.outline)
            if schedule.has_ready(project, enough) or run.should_give_way():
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
        # With one class beside `empty` there is no rival, and nothing to tell apart.
        if rule and (rivalled := [row for row in rows if questions[row].rivals]):
            # The rendition is what the worker sees, and this has it made before anyone asks.
            images = [open_image(files.rendition(digests[row]), DECODE_PIXELS) for row in rivalled]
            asked = [questions[row] for row in rivalled]
            classes = [[column[each] for each in (q.proposed_id, *q.rivals)] for q in asked]
            explained = explain(
                head,
                names,
                settings.POSER_DEVICE,
                images,
                features.take(np.array(rivalled)),
                classes,
                rule,
            )
            for question, explanation in zip(asked, explained, strict=True):
                question.outline = explanation.outline()
        yield [questions[row] for row in rows]


def _open(project: Project, questions: QuerySet[Question], **fields: object) -> None:
    is_real = When(purpose=Question.Purpose.REAL, then=Value(Question.State.OPEN))
    questions.update(state=Case(is_real, default=Value(Question.State.TEMPLATE)), **fields)
    preparing = Project.objects.filter(pk=project.pk, state=Project.State.PREPARING)
    preparing.update(state=Project.State.RUNNING)
