"""Labels and the classifier, derived from the evidence."""

import hashlib
from collections.abc import Iterator

import numpy as np
from django.db import transaction

from annotation.models import Classifier, Label, Project, Status
from annotation.services import evidence, files
from training.classifier import NO_LABEL
from training.head import Head
from training.state import Beliefs
from training.strategies import STRATEGIES

# A burst shares one label, but the animal may have left some frames: those this surely empty.
_SURELY_EMPTY = 0.9


def current_classifier(project: Project, device: str) -> Classifier:
    """Refits first if anything came since the last fit, so no answer is ever left out."""
    latest = project.latest_classifier
    if latest and latest.evidence == evidence.fingerprint(project):
        return latest
    snapshot = evidence.complete_snapshot(project, device)
    return publish(snapshot, STRATEGIES[project.strategy].believe(snapshot.state))


def publish(snapshot: evidence.Snapshot, beliefs: Beliefs) -> Classifier:
    labels = sorted(_derive(snapshot, beliefs), key=lambda label: label.image_id)
    digest = hashlib.sha256(repr([(each.image_id, each.category_id) for each in labels]).encode())
    with transaction.atomic():
        Label.objects.bulk_create(
            labels,
            update_conflicts=True,
            unique_fields=["image"],
            update_fields=["category", "confidence", "source", "status"],
        )
        return save_classifier(snapshot, beliefs.head, labels_digest=digest.hexdigest())


def save_classifier(snapshot: evidence.Snapshot, head: Head, **fields: object) -> Classifier:
    return snapshot.project.classifiers.create(
        weights=files.save_weights(head.to_bytes()),
        backbones=snapshot.backbones,
        category_ids=snapshot.category_ids,
        evidence=snapshot.fingerprint,
        **fields,
    )


def _derive(snapshot: evidence.Snapshot, beliefs: Beliefs) -> Iterator[Label]:
    def label(image: int, category: int | None, confidence: float, source: str) -> Label:
        status = snapshot.statuses[category] if category else Status.UNKNOWN
        return Label(
            image_id=image,
            category_id=category,
            confidence=confidence,
            source=source,
            status=status,
        )

    for image, category in snapshot.verdicts.items():
        yield label(image, category, 1, Label.Source.EXPERT)
    for image in snapshot.set_aside.keys() - snapshot.verdicts.keys():
        yield label(image, snapshot.set_aside[image], 1, Label.Source.MODEL)

    state, rows = snapshot.state, snapshot.groups.row_of
    classes, confidence = beliefs.labels[rows], beliefs.confidence[rows]
    for blank in state.blank_classes:
        chance = beliefs.head.probabilities(snapshot.frame_features.embeddings)[:, blank]
        is_empty = (snapshot.groups.sizes[rows] > 1) & (chance > _SURELY_EMPTY)
        classes[is_empty], confidence[is_empty] = blank, chance[is_empty]
    is_judged = np.isin(rows, state.answers.votes.image) & ~state.is_trusted[rows]
    for frame, number, sure, by_crowd in zip(
        snapshot.frames, classes, confidence.tolist(), is_judged, strict=True
    ):
        if frame.pk not in snapshot.verdicts:
            guess = None if number == NO_LABEL else snapshot.category_ids[number]
            yield label(
                frame.pk, guess, sure, Label.Source.CROWD if by_crowd else Label.Source.MODEL
            )
