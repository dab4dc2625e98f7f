"""What leaves a project. Each format is a stream of bytes, so memory does not grow with it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from annotation.models import Project
from annotation.services.export import answers, boxes, folders, labels, model
from annotation.services.export.labels import Selection

__all__ = ["FORMATS", "Format", "Selection"]


@dataclass(frozen=True)
class Format:
    file_name: str
    content_type: str
    write: Callable[[Project, Selection], Iterator[bytes]]
    needs: Literal["labels", "detectors", ""] = "labels"  # to be brought up to date first


FORMATS = {
    "csv": Format("labels.csv", "text/csv; charset=utf-8", labels.as_csv),
    "jsonl": Format("labels.jsonl", "application/jsonl", labels.as_json_lines),
    "folders": Format("images.zip", "application/zip", folders.as_zip),
    "answers": Format("answers.csv", "text/csv; charset=utf-8", answers.as_csv, ""),
    "classifier": Format(
        "classifier.safetensors", "application/octet-stream", model.as_safetensors
    ),
    "coco": Format("boxes.json", "application/json", boxes.as_coco, "detectors"),
    "boxes": Format("boxes.csv", "text/csv; charset=utf-8", boxes.as_csv, "detectors"),
    "detector": Format(
        "detector.safetensors", "application/octet-stream", boxes.as_safetensors, "detectors"
    ),
}
