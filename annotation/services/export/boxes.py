"""Detectors and their boxes."""

import json
from collections.abc import Iterator, Mapping

from annotation.models import Attribute, Project
from annotation.services import tables
from annotation.services.detectors import attributes, results
from annotation.services.export.labels import Selection
from training.detectors.findings import Findings
from training.errors import PoserError

_HEADER = ("path", "attribute", "x", "y", "width", "height", "score", "pose", "source")


def as_coco(project: Project, selection: Selection) -> Iterator[bytes]:
    return coco(_found(project, selection), selection.min_score)


def as_csv(project: Project, selection: Selection) -> Iterator[bytes]:
    return table(_found(project, selection), selection.min_score)


def as_safetensors(project: Project, selection: Selection) -> Iterator[bytes]:
    first, *others = _chosen(project, selection)
    if others:
        raise PoserError("This project has several detectors. Name the attribute.")
    return iter([results.detector_bytes(first)])


def coco(found: Mapping[str, Findings], min_score: float) -> Iterator[bytes]:
    """A data set, with every image that was searched. Each attribute is a category."""
    sizes = {path: size for each in found.values() for path, size in each.images.items()}
    ids = {path: number for number, path in enumerate(sizes, start=1)}
    boxes = [
        (number, box)
        for number, each in enumerate(found.values(), start=1)
        for box in each.above(min_score)
    ]
    whole = {
        "info": {"description": "Boxes from Poser. `source` says who vouches for each."},
        "licenses": [],
        "images": [
            {"id": ids[path], "file_name": path, "width": width, "height": height}
            for path, (width, height) in sizes.items()
        ],
        "categories": [{"id": number, "name": name} for number, name in enumerate(found, start=1)],
        "annotations": [
            {
                "id": number,
                "image_id": ids[box.path],
                "category_id": category,
                "bbox": [box.x, box.y, box.width, box.height],
                "area": box.width * box.height,
                "iscrowd": 0,
                "score": box.score,
                "pose": box.pose,
                "source": box.source,
            }
            for number, (category, box) in enumerate(boxes, start=1)
        ],
    }
    return iter([json.dumps(whole).encode()])


def table(found: Mapping[str, Findings], min_score: float) -> Iterator[bytes]:
    rows = (
        (box.path, name, *box[1:]) for name, each in found.items() for box in each.above(min_score)
    )
    return tables.csv_chunks(_HEADER, rows)


def _found(project: Project, selection: Selection) -> dict[str, Findings]:
    return {each.name: results.boxes(each) for each in _chosen(project, selection)}


def _chosen(project: Project, selection: Selection) -> list[Attribute]:
    if selection.attribute:
        return [attributes.named(project, selection.attribute)]
    if not (drawn := list(project.attributes.exclude(exemplars=None).order_by("pk"))):
        raise PoserError(f"'{project}' has no attribute with an exemplar.")
    # One that has failed must not hold back the others.
    return [each for each in drawn if each.state != Attribute.State.FAILED] or drawn
