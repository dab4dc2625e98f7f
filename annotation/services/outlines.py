"""The job that draws outlines for planned questions, a little ahead of the workers."""

from django.conf import settings

from annotation.models import Classifier, Project, Question
from annotation.services import files, queue, schedule
from annotation.services.jobs import Run
from training.explanations import explain
from training.features.library import Library
from training.features.views import DECODE_PIXELS
from training.head import Head
from training.images import open_image

_BATCH = 16


def draw_outlines(run: Run) -> None:
    project = run.project
    while batch := list(
        queue.planned(project).select_related("image", "round__classifier")[:_BATCH]
    ):
        _outline(batch, batch[0].round.classifier)
        with run.publishing():
            for question in batch:
                queue.planned(project).filter(pk=question.pk).update(
                    outline=question.outline, state=Question.State.OPEN
                )
            Project.objects.filter(pk=project.pk, state=Project.State.PREPARING).update(
                state=Project.State.RUNNING
            )
        if schedule.has_ready(project, schedule.READY_QUESTIONS) or run.should_give_way():
            return


def _outline(questions: list[Question], classifier: Classifier) -> None:
    digests = [question.image.sha256 for question in questions]
    column = {category: number for number, category in enumerate(classifier.category_ids)}
    explanations = explain(
        Head.from_bytes(files.read(classifier.weights)),
        classifier.backbones,
        settings.POSER_DEVICE,
        # The rendition is what the worker sees, and this has it made before anyone asks.
        [open_image(files.rendition(digest), DECODE_PIXELS) for digest in digests],
        Library(settings.POSER_FEATURES, classifier.backbones).load(digests),
        [[column[each] for each in (q.proposed_id, *q.rivals)] for q in questions],
    )
    for question, explanation in zip(questions, explanations, strict=True):
        question.outline = explanation.outline()
