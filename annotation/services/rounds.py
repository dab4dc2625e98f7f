"""The jobs that move a project on: its features, and each retrain with the round it plans."""

import logging
import time

from django.conf import settings

from annotation.models import Classifier, Job, Project, Question
from annotation.services import evidence, files, labels, projects, schedule
from annotation.services.jobs import Run
from training.errors import PoserError
from training.loop import Turn, take_turn
from training.strategies import STRATEGIES

logger = logging.getLogger(__name__)

_TURN_SECONDS = 5


def compute_features(run: Run) -> None:
    """What is left when it gives way is found missing by the next retrain."""
    snapshot = evidence.Snapshot(run.project)
    began = time.monotonic()

    def carry_on(done: int, total: int) -> bool:
        run.report(done, total)
        return time.monotonic() - began < _TURN_SECONDS or not run.should_give_way()

    snapshot.library.complete(
        snapshot.digests, files.read_original, settings.POSER_DEVICE, carry_on
    )


def retrain(run: Run) -> None:
    project = run.project
    if missing := projects.missing_seeds(project):
        raise PoserError(missing)
    snapshot = evidence.Snapshot(project)
    if snapshot.library.missing(snapshot.digests):
        schedule.enqueue(project, Job.Kind.FEATURES)
        return
    turn = take_turn(STRATEGIES[project.strategy], snapshot.state)
    with run.publishing():
        classifier = labels.publish(snapshot, turn.beliefs)
        if turn.questions:
            _open_round(snapshot, classifier, turn)
        else:
            _close(snapshot, turn.stop)


def _open_round(snapshot: evidence.Snapshot, classifier: Classifier, turn: Turn) -> None:
    project, image_ids, category_ids = snapshot.project, snapshot.image_ids, snapshot.category_ids
    _withdraw_unclaimed(project)
    opened = project.rounds.create(
        number=snapshot.last_round + 1, classifier=classifier, size=len(turn.questions)
    )
    Question.objects.bulk_create(
        Question(
            project=project,
            round=opened,
            position=position,
            image_id=image_ids[question.image],
            proposed_id=category_ids[question.proposed],
            confidence=question.confidence,
            group_a=[image_ids[row] for row in question.group_a],
            rivals=[category_ids[rival] for rival in question.rivals],
            group_b=[image_ids[row] for row in question.group_b],
        )
        for position, question in enumerate(turn.questions)
    )
    logger.info("%s: round %d has %d questions", project, opened.number, opened.size)


def _close(snapshot: evidence.Snapshot, reason: str) -> None:
    """Finishes, unless answers that the plan did not see could still change its mind."""
    project = snapshot.project
    is_out = (
        len(snapshot.state.pending) or project.questions.filter(state=Question.State.HELD).exists()
    )
    if is_out or snapshot.fingerprint != evidence.fingerprint(project):
        project.rounds.filter(number=snapshot.last_round).update(is_closing=True)
        return
    _withdraw_unclaimed(project)
    Project.objects.filter(pk=project.pk).update(state=Project.State.FINISHED, reason=reason)
    logger.info("%s: finished. %s", project, reason)


def _withdraw_unclaimed(project: Project) -> None:
    project.questions.filter(state__in=Question.UNCLAIMED).update(state=Question.State.WITHDRAWN)
