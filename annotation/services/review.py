"""The images that a strategy wants an expert to label, and paying for them when they are."""

from collections.abc import Iterable

from django.db import transaction
from django.db.models import F, QuerySet, Sum

from annotation.models import Budget, Project, Referral
from annotation.services import batches


def refer(
    project: Project, image_ids: list[int], guard: batches.Guard = transaction.atomic
) -> None:
    """Replaces the list. An expert may be at work on the old one, so its rows are kept."""
    batches.each_part(waiting(project), lambda some: some.update(rank=None), guard)
    batches.write(
        (
            Referral(project=project, image_id=each, rank=rank)
            for rank, each in enumerate(image_ids)
        ),
        lambda some: Referral.objects.bulk_create(
            some, update_conflicts=True, unique_fields=["image"], update_fields=["rank"]
        ),
        guard,
    )


def waiting(project: Project) -> QuerySet[Referral]:
    """The most valuable first."""
    return project.referrals.filter(cost=None, rank__isnull=False).order_by("rank")


def waiting_paths(project: Project) -> list[str]:
    return [each.image.first_path for each in waiting(project).prefetch_related("image__paths")]


def note_chosen(project: Project, image_ids: Iterable[int]) -> None:
    """The model picked these, so their labels are no fair sample, and are charged for."""
    Referral.objects.bulk_create(
        [Referral(project=project, image_id=each) for each in image_ids], ignore_conflicts=True
    )


def refund(project: Project, unlabelled_image_ids: Iterable[int]) -> None:
    paid = project.referrals.filter(image__in=unlabelled_image_ids).exclude(cost=None)
    total = paid.aggregate(total=Sum("cost", default=0))["total"]
    Budget.objects.filter(project=project).update(expert_spent=F("expert_spent") - total)
    paid.update(cost=None)


def settle(project: Project, labelled_image_ids: Iterable[int]) -> None:
    """Charges for labels that were asked for. Past the budget they are kept, but not charged."""
    budget, labelled = (
        Budget.objects.select_for_update().get(project=project),
        set(labelled_image_ids),
    )
    for referral in project.referrals.filter(cost=None):
        if referral.image_id in labelled:
            referral.cost = budget.expert_price if budget.expert_labels_left else 0
            referral.save(update_fields=["cost"])
            budget.expert_spent += referral.cost
    budget.save(update_fields=["expert_spent"])
