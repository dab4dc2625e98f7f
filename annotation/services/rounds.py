"""The jobs that move a project on: its features, and each retrain with the round it plans."""

import logging
import time

from django.conf import settings

from annotation.models import Classifier, Job, Project, Question, Round
from annotation.services import evidence, files, labels, queue, review, schedule, tuning
from annotation.services.jobs import Run
from training import support
from training.loop import Turn, take_turn
from training.strategies import STRATEGIES

logger = logging.getLogger(__name__)

_TURN_SECONDS = 5
# Gold is outlined after this many real questions, which are what workers wait for.
_GOLD_POSITION = 8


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
    snapshot = evidence.Snapshot(project)
    if snapshot.library.missing(snapshot.digests):
        schedule.enqueue(project, Job.Kind.FEATURES)
        return
    turn = take_turn(STRATEGIES[project.strategy], snapshot.state)
    may_tune = not turn.questions and tuning.is_worth_trying(project)
    with run.publishing():
        if snapshot.is_outdated:
            return  # it is due again at once
        classifier = labels.publish(snapshot, turn.beliefs)
        review.refer(project, [snapshot.image_ids[row] for row in turn.for_experts])
        queue.withdraw_unclaimed(project)
        if turn.questions:
            _open_round(snapshot, classifier, turn)
        else:
            _close(snapshot, turn.stop, may_tune)


def _open_round(snapshot: evidence.Snapshot, classifier: Classifier, turn: Turn) -> None:
    project = snapshot.project
    busy = snapshot.images_asked_since()
    asked = [each for each in turn.questions if snapshot.image_ids[each.image] not in busy]
    if not asked:
        return
    opened = project.rounds.create(
        number=snapshot.last_round + 1, size=len(asked), overlap=int(turn.plan.overlap * len(asked))
    )
    rows = [_row(snapshot, opened, classifier, each, place) for place, each in enumerate(asked)]
    if turn.plan.gold:
        held_out = labels.save_classifier(snapshot, turn.plan.gold.head, is_for_gold=True)
        rows += [_row(snapshot, opened, held_out, each, _GOLD_POSITION) for each in turn.gold]
    Question.objects.bulk_create(rows)
    logger.info("%s: round %d has %d questions", project, opened.number, opened.size)


def _row(
    snapshot: evidence.Snapshot,
    opened: Round,
    classifier: Classifier,
    question: support.Question,
    position: int,
) -> Question:
    project, image_ids, category_ids = snapshot.project, snapshot.image_ids, snapshot.category_ids
    return Question(
        project=project,
        round=opened,
        classifier=classifier,
        position=position,
        purpose=Question.Purpose.GOLD if classifier.is_for_gold else Question.Purpose.REAL,
        image_id=image_ids[question.image],
        proposed_id=category_ids[question.proposed],
        confidence=question.confidence,
        group_a=[image_ids[row] for row in question.group_a],
        rivals=[category_ids[rival] for rival in question.rivals],
        group_b=[image_ids[row] for row in question.group_b] if project.show_group_b else [],
        shows_names=project.show_class_names,
    )


def _close(snapshot: evidence.Snapshot, reason: str, may_tune: bool) -> None:
    """Finishes, unless answers that the plan did not see could still change its mind."""
    project = snapshot.project
    project.rounds.filter(number=snapshot.last_round).update(is_closing=True)
    is_out = len(snapshot.state.pending) or snapshot.images_asked_since()
    if is_out or snapshot.fingerprint != evidence.fingerprint(project):
        return
    if may_tune:
        tuning.request(project)
        return
    Project.objects.filter(pk=project.pk).update(state=Project.State.FINISHED, reason=reason)
    logger.info("%s: finished. %s", project, reason)
