"""Labels and the classifier, derived from the evidence."""

from contextlib import suppress
from datetime import timedelta

from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from annotation.models import Classifier, Label, Project, Question
from annotation.services import batches, evidence, files, findings, fingerprints, guesses, projects
from annotation.services.publishing import Publisher
from training.head import Head
from training.state import Beliefs
from training.strategies import STRATEGIES

# Long enough for whoever is still reading one.
_UNUSED_CLASSIFIERS_KEPT = timedelta(hours=6)


class _Overtaken(Exception):
    """Another fit has begun to write its labels."""


def current_classifier(project: Project, device: str) -> Classifier:
    """Refits first if anything came since the last fit, so no answer is ever left out."""
    while True:
        latest = project.latest_classifier
        if latest and latest.evidence == fingerprints.of(project):
            return latest
        snapshot = evidence.complete_snapshot(project, device)
        latest = publish(Publisher(snapshot), STRATEGIES[project.strategy].believe(snapshot.state))
        if latest.has_labels:
            return latest


def bring_up_to_date(project: Project, device: str) -> None:
    """With too few seeds for a classifier, only the seeds have labels."""
    if projects.missing_seeds(project):
        delete_guesses(project)
    else:
        current_classifier(project, device)


def delete_guesses(project: Project) -> None:
    batches.each_part(Label.guessed_in(project), QuerySet.delete)


def publish(publisher: Publisher, beliefs: Beliefs) -> Classifier:
    """The classifier names its evidence only after its last label, so that until then, or if this
    is cut short, nothing takes the labels for current. A later fit stops an earlier one's writing.
    """
    snapshot, project = publisher.snapshot, publisher.snapshot.project
    guessed = guesses.Guesses(snapshot, beliefs)
    classifier = new_classifier(snapshot, beliefs.head)
    classifier.evidence, classifier.labels_digest = Classifier.WRITING, guessed.digest
    classifier.confusions = findings.confusions(snapshot, beliefs)
    with publisher.alone():
        project.classifiers.filter(evidence=Classifier.WRITING).update(evidence=Classifier.STOPPED)
        classifier.save()

    def mark(state: str) -> None:
        own = Classifier.objects.filter(pk=classifier.pk, evidence=Classifier.WRITING)
        if not own.update(evidence=state):
            raise _Overtaken
        classifier.evidence = state

    def save(rows: list[guesses.Row]) -> None:
        mark(Classifier.WRITING)
        guesses.save(rows)

    with suppress(_Overtaken):
        batches.write(guessed.to_write(), save, publisher.aside)
        findings.record(publisher, beliefs)
        with publisher.aside():
            mark(snapshot.fingerprint)
    _delete_unused_classifiers(project)
    return classifier


def new_classifier(snapshot: evidence.Snapshot, head: Head, **fields: object) -> Classifier:
    """Its weights are stored, which may be slow, and its row is not saved yet."""
    return Classifier(
        project=snapshot.project,
        weights=files.save_weights(head.to_bytes()),
        backbones=snapshot.backbones,
        category_ids=snapshot.category_ids,
        evidence=snapshot.fingerprint,
        taken_at=snapshot.taken_at,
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


def _delete_unused_classifiers(project: Project) -> None:
    old = project.classifiers.filter(created_at__lt=timezone.now() - _UNUSED_CLASSIFIERS_KEPT)
    unused = old.filter(~Exists(Question.objects.filter(classifier=OuterRef("pk"))), audits=None)
    for pk in list(unused.values_list("pk", flat=True)):
        delete_classifiers(unused.filter(pk=pk))
