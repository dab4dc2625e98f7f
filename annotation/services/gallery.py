"""Lists of images, as a member of the project may see them."""

from collections.abc import Iterable
from typing import Any

import django_filters
from django.db.models import QuerySet

from annotation.models import Image, ImagePath, Label, Project, Role, Status
from annotation.services import audits


def visible(project: Project, role: Role) -> QuerySet[Image]:
    return _shown_to(
        role, project, project.images.select_related("label__category").prefetch_related("paths")
    )


def in_order(project: Project, role: Role, ids: Iterable[int]) -> list[Image]:
    wanted = list(ids)
    found = visible(project, role).in_bulk(wanted)
    return [found[each] for each in wanted if each in found]


class ImageFilter(django_filters.FilterSet):
    category = django_filters.NumberFilter(
        help_text="A class's id.", decimal_places=0, max_digits=15
    )
    source = django_filters.ChoiceFilter(choices=Label.Source.choices)
    status = django_filters.ChoiceFilter(choices=Status.choices)
    min_confidence = django_filters.NumberFilter("confidence", "gte", min_value=0, max_value=1)
    max_confidence = django_filters.NumberFilter("confidence", "lte", min_value=0, max_value=1)
    search = django_filters.CharFilter(
        method="by_path", help_text="A part of the path.", max_length=200
    )
    order = django_filters.ChoiceFilter(
        method="ordered", choices=[("doubtful", "Least sure first"), ("sure", "Surest first")]
    )

    def by_path(self, rows: QuerySet[Any], _name: str, part: str) -> QuerySet[Any]:
        return rows.filter(pk__in=ImagePath.objects.filter(path__icontains=part).values("image"))

    def ordered(self, labels: QuerySet[Label], _name: str, order: str) -> QuerySet[Label]:
        # The index's own order, so that pages neither overlap nor need a sort.
        columns = ("confidence", "source", "status", "category", "pk")
        return labels.order_by(*(each if order == "doubtful" else f"-{each}" for each in columns))


class Filtered:
    """Images for a paginator. It pages through an index, and fetches only those on the page."""

    def __init__(self, project: Project, role: Role, query: Any) -> None:
        self._project, self._role = project, role
        # A label's key is its image's, and without a filter the unlabelled belong here too.
        by_label = any(query.get(name) for name in ImageFilter.base_filters if name != "search")
        self.filter = ImageFilter(
            query, (project.labels if by_label else project.images).order_by("pk")
        )
        self._ids = _shown_to(role, project, self.filter.qs).values_list("pk", flat=True)

    def count(self) -> int:
        return int(self._ids.count())

    __len__ = count

    def __getitem__(self, page: slice) -> list[Image]:
        return in_order(self._project, self._role, self._ids[page])


def _shown_to(role: Role, project: Project, rows: QuerySet[Any]) -> QuerySet[Any]:
    """An expert must not come upon the label of an image that they may have to audit."""
    return (
        rows.exclude(pk__in=audits.waiting(project).values("image"))
        if role == Role.EXPERT
        else rows
    )
