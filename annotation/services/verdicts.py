"""Experts' labels: given, withdrawn, and shown at once."""

from collections.abc import Collection, Mapping

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from annotation.models import Category, Label, Project, Question, Verdict
from annotation.services import queue, review

LABEL_FIELDS = ["category", "confidence", "source", "status", "candidates", "doubt"]


def standing(project: Project) -> QuerySet[Verdict]:
    return project.verdicts.filter(withdrawn_at=None)


def trusted_labels(project: Project, among: Collection[int] | None = None) -> dict[int, int]:
    """Each expert-labelled image's id, with the id that its latest class goes by now."""
    category = Coalesce("category__merged_into", "category")
    # Without the project, whose index SQLite would prefer to that of the images.
    rows = project.verdicts if among is None else Verdict.objects.filter(image__in=among)
    return dict(rows.filter(withdrawn_at=None).order_by("pk").values_list("image_id", category))


@transaction.atomic
def give(
    project: Project, chosen: Mapping[int, Category], expert: User | None, ms: int | None = None
) -> list[Verdict]:
    """Adds a verdict wherever an image's label is new or differs.

    It keeps the class that was named, since a merged one can be separated again.
    """
    before = trusted_labels(project, among=chosen)
    meant = {image: each.merged_into_id or each.pk for image, each in chosen.items()}
    changed = {image: each for image, each in meant.items() if before.get(image) != each}
    seeded = Exists(Label.trusted_in(project).filter(category=OuterRef("pk")))
    has_new_class = project.categories.filter(~seeded, pk__in=set(changed.values())).exists()
    given = Verdict.objects.bulk_create(
        Verdict(project=project, image_id=image, category=chosen[image], expert=expert, ms=ms)
        for image in changed
    )
    show(project, changed)
    review.settle(project, changed)
    if has_new_class or changed.keys() & before.keys():
        # The waiting questions know nothing of the class, or show the image under its old one.
        queue.start_over(project)
    real = project.questions.filter(state__in=Question.UNCLAIMED, purpose=Question.Purpose.REAL)
    real.filter(image__label__source=Label.Source.EXPERT).update(state=Question.State.WITHDRAWN)
    return given


@transaction.atomic
def withdraw(project: Project, verdict_ids: Collection[int]) -> None:
    """An image goes back to the verdict before, or else waits for the next fit."""
    withdrawn = standing(project).filter(pk__in=verdict_ids)
    if not (images := set(withdrawn.values_list("image", flat=True))):
        return
    before = trusted_labels(project)
    withdrawn.update(withdrawn_at=timezone.now())
    left = trusted_labels(project)
    show(project, {image: left[image] for image in images & left.keys()})
    project.labels.filter(image__in=images - left.keys()).delete()
    review.refund(project, images - left.keys())
    if set(left.values()) != set(before.values()) or queue.shows_any(project, images):
        queue.start_over(project)


def show(project: Project, trusted: Mapping[int, int]) -> None:
    """Makes these the images' labels, without waiting for a fit."""
    statuses = {each.pk: each.status for each in project.categories.all()}
    save_labels(
        [
            Label(
                project=project,
                image_id=image,
                category_id=category,
                status=statuses[category],
                confidence=1,
                source=Label.Source.EXPERT,
            )
            for image, category in trusted.items()
        ]
    )


def save_labels(labels: list[Label]) -> None:
    Label.objects.bulk_create(
        labels, update_conflicts=True, unique_fields=["image"], update_fields=LABEL_FIELDS
    )
