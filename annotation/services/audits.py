"""Measuring the labels: experts judge a random sample of them, blind."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from django.db import transaction
from django.db.models import QuerySet

from annotation.models import Audit, AuditItem, AuditVerdict, Label, Project, Status
from annotation.services import classes, fingerprints, seeds
from annotation.services.reading.rows import LabelRow, refuse
from training.audit import draw_sample, estimate
from training.errors import PoserError


def draw(project: Project, size: int, *, stratified: bool, afresh: bool) -> Audit:
    """Returns the present sample, unless the labels have changed and it is done with.

    The same labels never get a second sample, so nobody can draw until they like the figure.
    """
    with transaction.atomic():
        classifier = project.latest_classifier
        present = latest(project)
        if present and not (is_stale(present) and (afresh or not waiting(project).exists())):
            return present
        if classifier and not classifier.has_labels:
            raise PoserError("The labels have just begun to change. Try again in a moment.")
        frozen = list(
            Label.guessed_in(project).order_by("image").values_list("image", "category__name")
        )
        if not (frozen and classifier):
            raise PoserError(
                f"Every label of '{project}' is an expert's, so there is none to audit."
            )
        names = [name or Status.UNKNOWN.value for _, name in frozen]
        strata = np.unique(names, return_inverse=True)[1] * stratified
        rows, weights = draw_sample(strata, size, np.random.default_rng())
        audit = project.audits.create(
            classifier=classifier,
            is_stratified=stratified,
            population=Counter(names),
        )
        AuditItem.objects.bulk_create(
            AuditItem(audit=audit, image_id=frozen[row][0], label=names[row], weight=weight)
            for row, weight in zip(rows, weights.tolist(), strict=True)
        )
        return audit


def latest(project: Project) -> Audit | None:
    return project.audits.order_by("pk").last()


def paths(audit: Audit) -> list[str]:
    return [
        each.image.first_path
        for each in audit.items.order_by("pk").prefetch_related("image__paths")
    ]


def is_stale(audit: Audit) -> bool:
    """Whether the labels have changed, or evidence has come that may change them."""
    now = audit.project.latest_classifier or audit.classifier
    is_derived = now.evidence == fingerprints.of(audit.project)
    return not is_derived or now.labels_digest != audit.classifier.labels_digest


@transaction.atomic
def record_verdicts(audit: Audit, rows: Sequence[LabelRow]) -> None:
    image_of = dict(audit.project.paths.values_list("path", "image"))
    items = {each.image_id: each.pk for each in audit.items.all()}
    given: dict[int, LabelRow] = {}
    faults = []
    for row in seeds.match_rows(
        rows, [path for path in image_of if image_of[path] in items], image_of
    ):
        if image_of[row.path] not in items:
            faults.append(f"{row.where}: '{row.path}' is not in the audit's sample")
        elif (first := given.setdefault(items[image_of[row.path]], row)).label != row.label:
            faults.append(f"{row.where}: the same image is '{first.label}' in {first.where}")
    refuse(faults)
    known = _verdicts(audit)
    AuditVerdict.objects.bulk_create(
        AuditVerdict(item_id=item, label=classes.tidy(row.label))
        for item, row in given.items()
        if item not in known or classes.tidy(row.label) not in ("", known[item])
    )


def report(audit: Audit) -> dict[str, Any]:
    """An image with no verdict, or one that the expert could not identify, is a skip."""
    items, verdicts = list(audit.items.all()), _verdicts(audit)
    categories = list(audit.project.categories.select_related("merged_into"))
    now_called = {
        each.name.casefold(): str(each.merged_into or each).casefold() for each in categories
    }
    known = {
        now_called[each.name.casefold()]
        for each in categories
        if each.pk in audit.classifier.category_ids
    }

    def meaning(name: str) -> str:
        """To name a species that the project lacks is to say that it is unknown."""
        if name == Status.EMPTY:
            return name
        found = now_called.get(name.casefold())
        return found if found and found in known else Status.UNKNOWN

    said = [verdicts.get(each.pk, "") for each in items]
    skipped = np.isin(said, ["", Status.UNIDENTIFIABLE])
    right = ~skipped & [
        meaning(each.label) == meaning(word) for each, word in zip(items, said, strict=True)
    ]
    weights, names = (
        np.array([each.weight for each in items]),
        np.array([each.label for each in items]),
    )

    def figures(chosen: Any) -> dict[str, Any] | None:
        found = estimate(weights[chosen], right[chosen], skipped[chosen])
        counts = {"audited": int((~skipped[chosen]).sum()), "skipped": int(skipped[chosen].sum())}
        return {**asdict(found), **counts} if found else None

    nothing = {"accuracy": None, "low": None, "high": None, "audited": 0, "skipped": len(items)}
    return {
        **(figures(slice(None)) or nothing),
        "population": sum(audit.population.values()),
        "stratified": audit.is_stratified,
        "stale": is_stale(audit),
        "classes": {
            name: figures(names == name) or "unaudited" for name in sorted(audit.population)
        },
        "other_names": sorted(
            {each for each in said if meaning(each) == Status.UNKNOWN} - {"", *Status.values}
        ),
    }


def standing(audit: Audit) -> QuerySet[AuditVerdict]:
    return AuditVerdict.objects.filter(item__audit=audit, withdrawn_at=None)


def waiting(project: Project) -> QuerySet[AuditItem]:
    """The latest sample's images that nobody has judged or skipped."""
    if (audit := latest(project)) is None:
        return AuditItem.objects.none()
    return audit.items.exclude(pk__in=standing(audit).values("item")).order_by("pk")


def _verdicts(audit: Audit) -> dict[int, str]:
    """A skip never takes back a name: two experts may each do half of the list."""
    given = list(standing(audit).order_by("pk").values_list("item", "label"))
    return dict(given) | {item: label for item, label in given if label}
