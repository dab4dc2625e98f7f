"""Labels out: for the project's own images, and for new ones."""

from pathlib import Path

from annotation.models import Label, Project
from annotation.services import backbones, files, labels, projects, seeds, tables
from training.head import Head
from training.sources import ImageSource, Skipped

_HEADER = ("path", "label", "confidence", "source", "status")


def export_labels(project: Project, output: Path, device: str) -> int:
    """A row for every path. With too few seeds for a classifier, only the seeds have labels."""
    tables.check_writable(output)
    paths = project.paths.order_by("path")
    if projects.missing_seeds(project):
        names, trusted = _class_names(project), seeds.trusted_labels(project)
        rows = (
            _row(path, names[trusted[image]], 1, Label.Source.EXPERT)
            if image in trusted
            else _row(path)
            for path, image in paths.values_list("path", "image_id")
        )
    else:
        labels.current_classifier(project, device)
        columns = (f"image__label__{name}" for name in ("category__name", "confidence", "source"))
        rows = (_row(*row) for row in paths.values_list("path", *columns).iterator())
    return tables.write_csv(output, _HEADER, rows)


def predict(project: Project, images: Path, output: Path, device: str) -> tuple[int, list[Skipped]]:
    tables.check_writable(output)
    source = ImageSource(images)
    classifier = labels.current_classifier(project, device)
    digests, skipped = source.scan()
    paths = {digest: path for path, digest in digests.items()}
    guesses = {}
    if paths:
        library = backbones.library(classifier.backbones)
        library.complete(list(paths), lambda digest: source.read(paths[digest]), device)
        head = Head.from_bytes(files.read(classifier.weights))
        probabilities = head.probabilities(library.load(list(paths)).embeddings)
        names = _class_names(project)
        guesses = {
            digest: (names[classifier.category_ids[row.argmax()]], round(float(row.max()), 4))
            for digest, row in zip(paths, probabilities, strict=True)
        }
    rows = ((path, *guesses[digest]) for path, digest in digests.items())
    return tables.write_csv(output, _HEADER[:3], rows), skipped


def _row(
    path: str, label: str | None = None, confidence: float = 0, source: str = ""
) -> tuple[object, ...]:
    if label is None:
        return path, "", 0.0, Label.Source.MODEL, "unknown"
    return path, label, round(float(confidence), 4), source, "identified"


def _class_names(project: Project) -> dict[int, str]:
    return dict(project.categories.values_list("pk", "name"))
