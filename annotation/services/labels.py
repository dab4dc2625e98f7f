"""Labels and the classifier, derived from the evidence."""

import numpy as np
from django.db import transaction

from annotation.models import Classifier, Label, Project
from annotation.services import evidence, files, projects
from training.errors import PoserError
from training.head import Head
from training.state import Beliefs
from training.strategies import STRATEGIES


def current_classifier(project: Project, device: str) -> Classifier:
    """Refits first if anything came since the last fit, so no answer is ever left out."""
    latest = project.classifiers.filter(is_for_gold=False).order_by("pk").last()
    if latest and latest.evidence == evidence.fingerprint(project):
        return latest
    if missing := projects.missing_seeds(project):
        raise PoserError(missing)
    snapshot = evidence.Snapshot(project)
    snapshot.library.complete(snapshot.digests, files.read_original, device)
    return publish(snapshot, STRATEGIES[project.strategy].believe(snapshot.state))


def publish(snapshot: evidence.Snapshot, beliefs: Beliefs) -> Classifier:
    sources = np.full(len(snapshot.image_ids), Label.Source.MODEL.value, dtype=object)
    sources[snapshot.state.answers.votes.image] = Label.Source.CROWD.value
    sources[snapshot.state.is_trusted] = Label.Source.EXPERT.value
    labels = [
        Label(
            image_id=image, category_id=snapshot.category_ids[label], confidence=sure, source=source
        )
        for image, label, sure, source in zip(
            snapshot.image_ids, beliefs.labels, beliefs.confidence.tolist(), sources, strict=True
        )
    ]
    with transaction.atomic():
        Label.objects.bulk_create(
            labels,
            update_conflicts=True,
            unique_fields=["image"],
            update_fields=["category", "confidence", "source"],
        )
        return save_classifier(snapshot, beliefs.head)


def save_classifier(
    snapshot: evidence.Snapshot, head: Head, *, is_for_gold: bool = False
) -> Classifier:
    return snapshot.project.classifiers.create(
        weights=files.save_weights(head.to_bytes()),
        backbones=snapshot.backbones,
        category_ids=snapshot.category_ids,
        evidence=snapshot.fingerprint,
        is_for_gold=is_for_gold,
    )
