"""A project's classifier on new images."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from annotation.models import Project
from annotation.services import backbones, facts, files, labels, seeds, tables
from annotation.services.reading.rows import LabelRow
from training.head import Head
from training.listing import Skipped
from training.sources import ImageSource


def predict(
    project: Project,
    source: ImageSource,
    boxes: Sequence[LabelRow],
    output: Path,
    device: str,
) -> tuple[int, list[Skipped]]:
    """Returns the number of rows written, and the files left out."""
    tables.check_writable(output)
    boxes = seeds.match_rows(boxes, source.paths)
    classifier = labels.current_classifier(project, device)
    digests, skipped = source.scan()
    path_of = {digest: path for path, digest in digests.items()}
    library = backbones.library(classifier.backbones)
    with tempfile.TemporaryDirectory() as crops:
        for each in facts.with_subjects(
            facts.parse(row for row in boxes if row.path in digests),
            source.read,
            lambda digest, crop: Path(crops, digest).write_bytes(crop),
        ):
            digests[each.row.path] = each.fields.get("subject_sha256", digests[each.row.path])

        def read(digest: str) -> bytes:
            path = path_of.get(digest)
            return source.read(path) if path else Path(crops, digest).read_bytes()

        library.complete(keys := list(digests.values()), read, device)
    rows = []
    if keys:
        head, categories = (
            Head.from_bytes(files.read(classifier.weights)),
            project.categories.in_bulk(),
        )
        best = head.table(library.open(keys).embeddings).likeliest
        rows = [
            (path, categories[classifier.category_ids[number]].name, round(float(chance), 4))
            for path, number, chance in zip(digests, *(each[:, 0] for each in best), strict=True)
        ]
    tables.write_file(output, tables.csv_chunks(("path", "label", "confidence"), rows))
    return len(rows), skipped
