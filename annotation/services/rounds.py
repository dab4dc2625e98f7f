"""The job that moves a project on: a retrain, with the round that it plans."""

import logging
from collections.abc import Iterator
from contextlib import suppress

from annotation.models import Classifier, Job, Label, Project, Question, Round
from annotation.services import (
    batches,
    evidence,
    fingerprints,
    labels,
    queue,
    review,
    schedule,
    tuning,
    verdicts,
)
from annotation.services.jobs import Run
from annotation.services.publishing import Outdated, Publisher
from training import support
from training.loop import Turn, take_turn
from training.settings import BUDGET_SPENT
from training.strategies import STRATEGIES

logger = logging.getLogger(__name__)

# Practice is outlined first, as it is asked first; gold after a few real questions.
_FIRST_REAL_POSITION, _GOLD_POSITION = 3, 11


def retrain(run: Run) -> None:
    project = run.project
    snapshot = evidence.Snapshot(project)
    if snapshot.library.missing(snapshot.digests):
        schedule.enqueue(project, Job.Kind.FEATURES)
        return
    turn = take_turn(STRATEGIES[project.strategy], snapshot.state)
    may_tune = not turn.questions and tuning.is_worth_trying(project)
    publisher = Publisher(snapshot, run)
    with suppress(Outdated):  # it is due again at once
        classifier = labels.publish(publisher, turn.beliefs)
        review.refer(
            project, [snapshot.image_ids[row] for row in turn.for_experts], publisher.alone
        )
        queue.withdraw_unclaimed(project, publisher.alone)
        if turn.questions:
            _open_round(publisher, classifier, turn)
        else:
            with publisher.alone():
                queue.withdraw_unclaimed(project)
                _close(snapshot, turn.stop, may_tune)


def _open_round(publisher: Publisher, classifier: Classifier, turn: Turn) -> None:
    """Until its last question is written its overlap is its size, which keeps a retrain due."""
    snapshot, project = publisher.snapshot, publisher.snapshot.project
    busy = {*snapshot.images_asked_since(), *verdicts.trusted_labels(project)}
    asked = [each for each in turn.questions if snapshot.image_ids[each.image] not in busy]
    if not asked:
        return
    gold = turn.plan.gold
    held_out = gold and labels.new_classifier(snapshot, gold.head, is_for_gold=True)
    with publisher.alone():
        queue.withdraw_unclaimed(project)
        opened, _ = project.rounds.update_or_create(
            number=snapshot.last_round + 1,
            defaults={"size": len(asked), "overlap": len(asked), "is_closing": False},
        )
        known: list[Question] = []
        if not queue.templates(project, Question.Purpose.PRACTICE).filter(grid=None).exists():
            known += question_rows(snapshot, classifier, turn.practice, Question.Purpose.PRACTICE)
        if held_out:
            held_out.save()
            purpose = Question.Purpose.GOLD
            known += question_rows(snapshot, held_out, turn.gold, purpose, _GOLD_POSITION)
        _save_questions(opened, known)

    def save(rows: list[Question]) -> None:
        experts = Label.objects.filter(pk__in=[each.image_id for each in rows])
        labelled = {
            pk for pk, by in experts.values_list("pk", "source") if by == Label.Source.EXPERT
        }
        _save_questions(opened, [each for each in rows if each.image_id not in labelled])

    real = question_rows(snapshot, classifier, asked, Question.Purpose.REAL, _FIRST_REAL_POSITION)
    batches.write(real, save, publisher.alone)
    with publisher.alone():
        project.rounds.filter(pk=opened.pk).update(overlap=int(turn.plan.overlap * len(asked)))
    logger.info("%s: round %d has %d questions", project, opened.number, opened.size)


def _save_questions(opened: Round, rows: list[Question]) -> None:
    for row in rows:
        row.round = opened
    Question.objects.bulk_create(rows)


def question_rows(
    snapshot: evidence.Snapshot,
    classifier: Classifier,
    questions: list[support.Question],
    purpose: Question.Purpose,
    first_position: int = 0,
) -> Iterator[Question]:
    project, image_ids, category_ids = snapshot.project, snapshot.image_ids, snapshot.category_ids
    is_real, trusted = purpose == Question.Purpose.REAL, snapshot.state.trusted
    return (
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
    )


def _close(snapshot: evidence.Snapshot, reason: str, may_tune: bool) -> None:
    """Finishes, unless answers that the plan did not see could still change its mind."""
    project = snapshot.project
    project.rounds.filter(number__gte=snapshot.last_round).update(is_closing=True)
    is_out = len(snapshot.state.pending) or snapshot.images_asked_since()
    if is_out or snapshot.fingerprint != fingerprints.of(project):
        return
    if may_tune:
        tuning.request(project)
        return
    own = Project.objects.filter(pk=project.pk)
    own.update(is_labelling=False, labels_lack_money=reason == BUDGET_SPENT, reason=reason)
    own.filter(state=Project.State.PREPARING).update(state=Project.State.RUNNING)
    schedule.finish_if_done(project)
    logger.info("%s: the labels are finished. %s", project, reason)
