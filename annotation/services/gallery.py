"""Lists of images, as a member of the project may see them."""

from collections.abc import Iterable
from typing import Any

import django_filters
from django.db.models import QuerySet

from annotation.models import Image, ImagePath, Label, Project, Role, Status
from annotation.services import audits


def visible(project: Project, role: Role) -> QuerySet[Image]:
    """An expert must not come upon the label of an image that they may have to audit."""
    images = project.images.select_related("label__category").prefetch_related("paths")
    if role == Role.EXPERT:
        images = images.exclude(pk__in=audits.waiting(project).values("image"))
    return images


def in_order(project: Project, role: Role, ids: Iterable[int]) -> list[Image]:
    wanted = list(ids)
    found = visible(project, role).in_bulk(wanted)
    return [found[each] for each in wanted if each in found]


class ImageFilter(django_filters.FilterSet):
    category = django_filters.NumberFilter(
        "label__category", help_text="A class's id.", decimal_places=0, max_digits=15
    )
    source = django_filters.ChoiceFilter("label__source", choices=Label.Source.choices)
    status = django_filters.ChoiceFilter("label__status", choices=Status.choices)
    min_confidence = django_filters.NumberFilter(
        "label__confidence", "gte", min_value=0, max_value=1
    )
    max_confidence = django_filters.NumberFilter(
        "label__confidence", "lte", min_value=0, max_value=1
    )
    search = django_filters.CharFilter(
        method="by_path", help_text="A part of the path.", max_length=200
    )
    order = django_filters.ChoiceFilter(
        method="ordered", choices=[("doubtful", "Least sure first"), ("sure", "Surest first")]
    )

    def __init__(self, data: Any, images: QuerySet[Image], *, project: Project) -> None:
        super().__init__(data, images.order_by("pk"))
        self._project = project

    def filter_queryset(self, queryset: QuerySet[Image]) -> QuerySet[Image]:
        given = self.form.cleaned_data
        if any(value not in (None, "") for name, value in given.items() if name != "search"):
            # It tells the database that the labels' own indexes will do.
            queryset = queryset.filter(label__project=self._project)
        return super().filter_queryset(queryset)

    def by_path(self, images: QuerySet[Image], _name: str, part: str) -> QuerySet[Image]:
        found = ImagePath.objects.filter(project=self._project, path__icontains=part)
        return images.filter(pk__in=found.values("image"))

    def ordered(self, images: QuerySet[Image], _name: str, order: str) -> QuerySet[Image]:
        # The index's own order settles ties, so that pages neither overlap nor need a sort.
        columns = ("label__confidence", "label__source", "label__status", "label__image")
        return images.order_by(*(each if order == "doubtful" else f"-{each}" for each in columns))
