"""The jobs that move a project on: its features, and each retrain with the round it plans."""

import logging

from django.conf import settings

from annotation.models import Classifier, Job, Project, Question
from annotation.services import evidence, files, labels, queue, review, schedule, tuning, verdicts
from annotation.services.jobs import Run
from training import support
from training.loop import Turn, take_turn
from training.settings import BUDGET_SPENT
from training.strategies import STRATEGIES

logger = logging.getLogger(__name__)

# Practice is outlined first, as it is asked first; gold after a few real questions.
_FIRST_REAL_POSITION, _GOLD_POSITION = 3, 11


def compute_features(run: Run) -> None:
    """What is left when it gives way is found missing by the next retrain."""
    snapshot = evidence.Snapshot(run.project)
    snapshot.library.complete(
        snapshot.digests, files.read_original, settings.POSER_DEVICE, run.carry_on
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
    busy = {*snapshot.images_asked_since(), *verdicts.trusted_labels(project)}
    asked = [each for each in turn.questions if snapshot.image_ids[each.image] not in busy]
    if not asked:
        return
    opened = project.rounds.create(
        number=snapshot.last_round + 1, size=len(asked), overlap=int(turn.plan.overlap * len(asked))
    )
    rows = question_rows(snapshot, classifier, asked, Question.Purpose.REAL, _FIRST_REAL_POSITION)
    if not queue.templates(project, Question.Purpose.PRACTICE).filter(grid=None).exists():
        rows += question_rows(snapshot, classifier, turn.practice, Question.Purpose.PRACTICE)
    if turn.plan.gold:
        held_out = labels.save_classifier(snapshot, turn.plan.gold.head, is_for_gold=True)
        rows += question_rows(snapshot, held_out, turn.gold, Question.Purpose.GOLD, _GOLD_POSITION)
    for row in rows:
        row.round = opened
    Question.objects.bulk_create(rows)
    logger.info("%s: round %d has %d questions", project, opened.number, opened.size)


def question_rows(
    snapshot: evidence.Snapshot,
    classifier: Classifier,
    questions: list[support.Question],
    purpose: Question.Purpose,
    first_position: int = 0,
) -> list[Question]:
    project, image_ids, category_ids = snapshot.project, snapshot.image_ids, snapshot.category_ids
    is_real, trusted = purpose == Question.Purpose.REAL, snapshot.state.trusted
    return [
        Question(
            project=project,
            classifier=classifier,
            # Gold shares one position, so that it is outlined in one batch.
            position=first_position + (purpose != Question.Purpose.GOLD) * place,
            purpose=purpose,
            image_id=image_ids[each.image],
            proposed_id=category_ids[each.proposed],
            confidence=each.confidence,
            is_right=None if is_real else bool(trusted[each.image] == each.proposed),
            group_a=[image_ids[row] for row in each.group_a],
            rivals=[category_ids[rival] for rival in each.rivals],
            group_b=[image_ids[row] for row in each.group_b] if project.show_group_b else [],
            shows_names=project.show_class_names,
        )
        for place, each in enumerate(questions)
    ]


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
    own = Project.objects.filter(pk=project.pk)
    own.update(is_labelling=False, labels_lack_money=reason == BUDGET_SPENT, reason=reason)
    own.filter(state=Project.State.PREPARING).update(state=Project.State.RUNNING)
    schedule.finish_if_done(project)
    logger.info("%s: the labels are finished. %s", project, reason)
