"""Labels and the classifier, derived from the evidence."""

import hashlib
from collections.abc import Iterator
from datetime import timedelta

import numpy as np
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotation.models import Classifier, Label, Project, Status
from annotation.services import evidence, files, findings, projects, verdicts
from training import inspection
from training.classifier import NO_LABEL
from training.head import Head
from training.state import Beliefs
from training.strategies import STRATEGIES

# A burst shares one label, but the animal may have left some frames: those this surely empty.
_SURELY_EMPTY = 0.9
# Long enough for whoever is still reading one.
_UNUSED_CLASSIFIERS_KEPT = timedelta(hours=6)


def current_classifier(project: Project, device: str) -> Classifier:
    """Refits first if anything came since the last fit, so no answer is ever left out."""
    latest = project.latest_classifier
    if latest and latest.evidence == evidence.fingerprint(project):
        return latest
    snapshot = evidence.complete_snapshot(project, device)
    return publish(snapshot, STRATEGIES[project.strategy].believe(snapshot.state))


def bring_up_to_date(project: Project, device: str) -> None:
    """With too few seeds for a classifier, only the seeds have labels."""
    if projects.missing_seeds(project):
        Label.guessed_in(project).delete()
    else:
        current_classifier(project, device)


def publish(snapshot: evidence.Snapshot, beliefs: Beliefs) -> Classifier:
    project = snapshot.project
    guesses = list(_derive(snapshot, beliefs))
    given = {each.image_id: each.category_id for each in guesses} | snapshot.verdicts
    digest = hashlib.sha256(repr(sorted(given.items())).encode()).hexdigest()
    confusions = findings.confusions(snapshot, beliefs)
    with transaction.atomic():
        # An expert may have spoken while the strategy thought.
        trusted = verdicts.trusted_labels(project)
        verdicts.save_labels([each for each in guesses if each.image_id not in trusted])
        findings.record(snapshot, beliefs)
        old = project.classifiers.filter(created_at__lt=timezone.now() - _UNUSED_CLASSIFIERS_KEPT)
        delete_classifiers(old.filter(questions=None, audits=None).exclude(pk=_latest_id(project)))
        return save_classifier(snapshot, beliefs.head, labels_digest=digest, confusions=confusions)


def save_classifier(snapshot: evidence.Snapshot, head: Head, **fields: object) -> Classifier:
    return snapshot.project.classifiers.create(
        weights=files.save_weights(head.to_bytes()),
        backbones=snapshot.backbones,
        category_ids=snapshot.category_ids,
        evidence=snapshot.fingerprint,
        **fields,
    )


@transaction.atomic
def delete_classifiers(classifiers: QuerySet[Classifier]) -> None:
    """The same fit gives the same file, so several rows may share one."""
    names = set(classifiers.values_list("weights", flat=True))
    classifiers.delete()
    shared = Classifier.objects.filter(weights__in=names).values_list("weights", flat=True)
    for name in names.difference(shared):
        default_storage.delete(name)


def _latest_id(project: Project) -> int:
    return latest.pk if (latest := project.latest_classifier) else 0


def _derive(snapshot: evidence.Snapshot, beliefs: Beliefs) -> Iterator[Label]:
    """A label for each image that has no expert's."""

    def label(image: int, category: int | None, **fields: object) -> Label:
        status = snapshot.statuses[category] if category else Status.UNKNOWN
        return Label(
            project=snapshot.project, image_id=image, category_id=category, status=status, **fields
        )

    for image in snapshot.set_aside.keys() - snapshot.verdicts.keys():
        yield label(image, snapshot.set_aside[image], confidence=1, source=Label.Source.MODEL)

    state, rows = snapshot.state, snapshot.groups.row_of
    classes, confidence = beliefs.labels[rows], beliefs.confidence[rows]
    for blank in state.blank_classes:
        chance = beliefs.head.probabilities(snapshot.frame_features.embeddings)[:, blank]
        is_empty = (snapshot.groups.sizes[rows] > 1) & (chance > _SURELY_EMPTY)
        classes[is_empty], confidence[is_empty] = blank, chance[is_empty]
    is_judged = np.isin(rows, state.answers.votes.image) & ~state.is_trusted[rows]
    likeliest, chances = inspection.candidates(beliefs)
    likeliest_ids = np.array(snapshot.category_ids)[likeliest].tolist()
    rounded, doubt = (
        chances.astype(float).round(3).tolist(),
        inspection.doubt(state, beliefs).tolist(),
    )
    for frame, row, number, sure, by_crowd in zip(
        snapshot.frames, rows.tolist(), classes, confidence.tolist(), is_judged, strict=True
    ):
        if frame.pk not in snapshot.verdicts:
            yield label(
                frame.pk,
                None if number == NO_LABEL else snapshot.category_ids[number],
                confidence=sure,
                source=Label.Source.CROWD if by_crowd else Label.Source.MODEL,
                candidates=list(zip(likeliest_ids[row], rounded[row], strict=True)),
                # One frame stands for its group.
                doubt=doubt[row] if snapshot.image_ids[row] == frame.pk else None,
            )
