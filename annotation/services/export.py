"""A row for every image."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from annotation.models import Label, Project, Status
from annotation.services import labels, projects, seeds, tables

_HEADER = ("path", "label", "confidence", "source", "status")
_FIELDS = ("category__name", "confidence", "source", "status")


def export_labels(project: Project, output: Path, device: str, *, with_gps: bool = False) -> int:
    """With too few seeds for a classifier, only the seeds have labels."""
    tables.check_writable(output)
    given = None
    if projects.missing_seeds(project):
        categories = project.categories.in_bulk()
        given = {
            image: (categories[each].name, 1.0, Label.Source.EXPERT, categories[each].status)
            for image, each in seeds.trusted_labels(project).items()
        }
    else:
        labels.current_classifier(project, device)

    facts = ["group"] if project.images.exclude(group="", burst="").exists() else []
    facts += ["captured_at"] if project.images.exclude(captured_at="").exists() else []
    facts += ["latitude", "longitude"] if with_gps else []
    extras = list(
        dict.fromkeys(
            name
            for each in project.paths.exclude(extra={}).values_list("extra", flat=True).iterator()
            for name in each
        )
    )
    taken = {*_HEADER, *facts}
    header = [
        *_HEADER,
        *facts,
        *(f"your_{name}" if name.lower() in taken else name for name in extras),
    ]
    return tables.write_csv(output, header, _rows(project, given, facts, extras))


def _rows(
    project: Project, given: dict[int, tuple[Any, ...]] | None, facts: list[str], extras: list[str]
) -> Iterator[list[object]]:
    columns = [f"image__label__{name}" for name in _FIELDS] + [f"image__{name}" for name in facts]
    paths = project.paths.order_by("path").values_list(
        "path", "image", "image__burst", "extra", *columns
    )
    for path, image, burst, extra, *values in paths.iterator():
        derived, known = (
            values[: len(_FIELDS)],
            dict(zip(facts, values[len(_FIELDS) :], strict=True)),
        )
        name, confidence, source, status = (
            derived if given is None else given.get(image, [None] * 4)
        )
        if "group" in known:
            known["group"] = known["group"] or burst
        yield [
            path,
            name if status == Status.IDENTIFIED else "",
            round(confidence or 0.0, 4),
            source or Label.Source.MODEL,
            status or Status.UNKNOWN,
            *known.values(),
            *(extra.get(each, "") for each in extras),
        ]
