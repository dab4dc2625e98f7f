"""The raw answers, with the columns `task`, `worker` and `label` that crowd-kit takes."""

from collections.abc import Iterator

from django.db.models import OuterRef, Subquery
from django.db.models.functions import Coalesce

from annotation.models import ImagePath, Project
from annotation.models.work import pseudonym
from annotation.services import tables
from annotation.services.export.labels import Selection

_HEADER = (
    *("task", "worker", "label", "path", "proposed_class"),
    *("purpose", "round", "ms", "answered_at", "worker_excluded", "verified"),
)


def as_csv(project: Project, selection: Selection) -> Iterator[bytes]:
    """A task is an image with a proposed class. Workers go by pseudonyms."""
    first_path = ImagePath.objects.filter(image=OuterRef("assignment__image")).order_by("path")
    answers = project.answers.filter(assignment__grid=None).order_by("pk")
    if selection.min_confidence or selection.source or selection.status:
        answers = answers.filter(assignment__image__in=selection.paths(project).values("image"))
    rows = answers.values_list(
        "assignment__worker",
        "value",
        Subquery(first_path.values("path")[:1]),
        "assignment__proposed__name",
        "assignment__question__purpose",
        "assignment__question__round__number",
        "ms",
        "created_at",
        "assignment__worker__is_excluded",
        Coalesce("assignment__visit__is_confirmed", True),
    )
    return tables.csv_chunks(
        _HEADER,
        (
            (
                f"{path} | {name}",
                pseudonym(worker),
                value,
                path,
                name,
                *rest,
                at.isoformat(timespec="seconds"),
                out,
                verified,
            )
            for worker, value, path, name, *rest, at, out, verified in rows.iterator()
        ),
    )
