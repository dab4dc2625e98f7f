"""What leaves a project. Each format is a stream of bytes, so memory does not grow with it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from annotation.models import Project
from annotation.services.export import answers, folders, labels, model
from annotation.services.export.labels import Selection

__all__ = ["FORMATS", "Format", "Selection"]


@dataclass(frozen=True)
class Format:
    file_name: str
    content_type: str
    write: Callable[[Project, Selection], Iterator[bytes]]
    needs_current_labels: bool = True


FORMATS = {
    "csv": Format("labels.csv", "text/csv; charset=utf-8", labels.as_csv),
    "jsonl": Format("labels.jsonl", "application/jsonl", labels.as_json_lines),
    "folders": Format("images.zip", "application/zip", folders.as_zip),
    "answers": Format("answers.csv", "text/csv; charset=utf-8", answers.as_csv, False),
    "classifier": Format(
        "classifier.safetensors", "application/octet-stream", model.as_safetensors
    ),
}
