"""The job that brings a project's pages up to date, whether or not it is running."""

from dataclasses import replace
from typing import Any

import numpy as np
from django.utils import timezone

from annotation.models import Analysis, Claim, Classifier, Project, Question
from annotation.services import (
    backbones,
    discovery,
    evidence,
    extraction,
    fingerprints,
    labels,
    likeness,
    outlines,
    projects,
    rounds,
    verdicts,
    workbench,
)
from annotation.services.jobs import GivesWay, Run
from annotation.services.publishing import Outdated, Publisher
from training import seed_check
from training.loop import Turn, take_turn
from training.strategies import STRATEGIES
from training.strategies.adaptive.inference import Posterior, infer

_PREVIEWED = 3


def analyse(run: Run) -> None:
    project = run.project
    Project.objects.filter(pk=project.pk).update(analysis_due_at=None)
    found: dict[str, Any] = {"taken_at": timezone.now(), "evidence": fingerprints.of(project)}
    found |= {"starters": [], "suspects": [], "duplicates": [], "clusters": []}
    if project.images.exists():
        if not extraction.complete(run):
            raise GivesWay
        run.report(0, 0)
        try:
            found |= _findings(run)
        except Outdated:
            raise GivesWay from None
        except LookupError:
            if backbones.library(backbones.in_use(project)).missing(likeness.digests(project)):
                raise GivesWay from None  # more images came meanwhile
            raise
    with run.publishing():
        Analysis.objects.update_or_create(project=project, defaults=found)


def _findings(run: Run) -> dict[str, Any]:
    project = run.project
    found: dict[str, Any] = {"starters": _starters(project)}
    if projects.missing_seeds(project):
        labels.delete_guesses(project)
        return found

    snapshot = evidence.Snapshot(project)
    state, image_ids, category_ids = snapshot.state, snapshot.image_ids, snapshot.category_ids
    turn = take_turn(STRATEGIES[project.strategy], replace(state, answers_left=_PREVIEWED))
    classifier = project.latest_classifier
    if not (
        classifier and classifier.evidence == snapshot.fingerprint and project.progress.exists()
    ):
        classifier = labels.publish(Publisher(snapshot, run), turn.beliefs)
    if snapshot.is_outdated or not classifier.has_labels:
        raise GivesWay
    if not project.questions.filter(state=Question.State.PREVIEW).exists():
        _make_preview(run, snapshot, classifier, turn)
    posterior = turn.beliefs if isinstance(turn.beliefs, Posterior) else infer(state)
    return found | {
        "suspects": [
            [image_ids[image], category_ids[label], category_ids[likelier], round(chance, 3)]
            for image, label, likelier, chance in seed_check.suspects(state, posterior.prior)
        ],
        "duplicates": [[image_ids[row] for row in pair] for pair in seed_check.duplicates(state)],
        "clusters": discovery.listed(discovery.clusters(snapshot)),
    }


def _starters(project: Project) -> list[int]:
    """An expert's set stays as it is until they are through with it."""
    ids, points = likeness.index(project)
    for present in Analysis.objects.filter(project=project).values_list("starters", flat=True):
        if 0 < len(workbench.starters_left(project, present)) < len(present):
            return list(present)
    passed = project.claims.filter(task=Claim.Task.SEEDS, held_until=None).values_list(
        "image", flat=True
    )
    is_met = np.isin(ids, [*verdicts.trusted_labels(project), *passed])
    return list(ids[seed_check.varied(points, is_met)].tolist())


def _make_preview(
    run: Run, snapshot: evidence.Snapshot, classifier: Classifier, turn: Turn
) -> None:
    rows = list(
        rounds.question_rows(snapshot, classifier, turn.practice, Question.Purpose.PRACTICE)
    )
    rows += rounds.question_rows(
        snapshot, classifier, turn.questions, Question.Purpose.REAL, len(rows)
    )
    for row in rows:
        row.state = Question.State.PREVIEW
    if rows:
        drawn = [each for batch in outlines.outlined(run.project, rows) for each in batch]
        with run.publishing():
            if not snapshot.is_outdated:
                Question.objects.bulk_create(drawn)
