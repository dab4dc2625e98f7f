"""A row for every image."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.db.models import Q, QuerySet

from annotation.models import ImagePath, Label, Project, Status
from annotation.services import tables
from training.detectors.settings import LEAST_SCORE

_HEADER = ("path", "label", "confidence", "source", "status")
_FIELDS = ("category__name", "confidence", "source", "status")


@dataclass(frozen=True)
class Selection:
    min_confidence: float = 0
    source: str = ""
    status: str = ""
    gps: bool = False
    attribute: str = ""
    min_score: float = LEAST_SCORE

    def paths(self, project: Project) -> QuerySet[ImagePath]:
        """An image with no label yet is exported as the model's unknown, with no confidence."""
        chosen = project.paths.order_by("path")
        if self.min_confidence:
            chosen = chosen.filter(image__label__confidence__gte=self.min_confidence)
        for name, wanted, unlabelled in (
            ("source", self.source, Label.Source.MODEL),
            ("status", self.status, Status.UNKNOWN),
        ):
            if wanted:
                has_it = Q((f"image__label__{name}", wanted))
                chosen = chosen.filter(
                    has_it | Q(image__label=None) if wanted == unlabelled else has_it
                )
        return chosen


def as_csv(project: Project, selection: Selection) -> Iterator[bytes]:
    return tables.csv_chunks(*_table(project, selection))


def as_json_lines(project: Project, selection: Selection) -> Iterator[bytes]:
    header, rows = _table(project, selection)
    for row in rows:
        cells = {name: None if cell == "" else cell for name, cell in zip(header, row, strict=True)}
        yield f"{json.dumps(cells, ensure_ascii=False)}\n".encode()


def _table(project: Project, selection: Selection) -> tuple[list[str], Iterator[list[Any]]]:
    facts = ["group"] if project.images.exclude(group="", burst="").exists() else []
    facts += ["captured_at"] if project.images.exclude(captured_at="").exists() else []
    facts += ["latitude", "longitude"] if selection.gps else []
    own = project.paths.exclude(extra={}).values_list("extra", flat=True)
    extras = list(dict.fromkeys(name for each in own.iterator() for name in each))
    place = {name: place for place, name in enumerate(project.own_columns)}
    extras.sort(key=lambda name: place.get(name, -1))
    taken = {*_HEADER, *facts}
    header = [
        *_HEADER,
        *facts,
        *(f"your_{name}" if name.lower() in taken else name for name in extras),
    ]
    return header, _rows(selection.paths(project), facts, extras)


def _rows(paths: QuerySet[ImagePath], facts: list[str], extras: list[str]) -> Iterator[list[Any]]:
    columns = [f"image__label__{name}" for name in _FIELDS] + [f"image__{name}" for name in facts]
    # Decoding an empty JSON object for every row would take longer than all the rest.
    rows = paths.values_list("path", "image__burst", "extra" if extras else "pk", *columns)
    for path, burst, extra, name, confidence, source, status, *known in rows.iterator():
        if facts[:1] == ["group"]:
            known[0] = known[0] or burst
        yield [
            path,
            name if status == Status.IDENTIFIED else "",
            round(confidence or 0.0, 4),
            source or Label.Source.MODEL.value,
            status or Status.UNKNOWN.value,
            *known,
            *(extra.get(each, "") for each in extras),
        ]
