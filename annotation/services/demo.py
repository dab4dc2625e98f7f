"""The demo's project."""

import hashlib
import os
import random
import tempfile
from collections import defaultdict
from itertools import chain, count
from pathlib import Path

from annotation.models import Project
from annotation.services import intake, projects
from annotation.services.reading.rows import LabelRow
from training.errors import PoserError
from training.sources import ImageSource
from training.specimens import draw_collection

SEEDS_PER_CLASS = 5
_MOTHS_PER_SPECIES = 25


def create(images: Path | None, *, noun: str | None, backbones: list[str] | None) -> intake.Report:
    """Running it again resumes the same project, or begins another if that one is finished."""
    if images:
        # Many folders are called "images", and two collections must not end up in one project.
        place = hashlib.sha256(os.fsencode(images.resolve())).hexdigest()[:6]
        report = _import(_unfinished(f"demo-{place}"), images)
    else:
        with tempfile.TemporaryDirectory() as folder:
            draw_collection(Path(folder), _MOTHS_PER_SPECIES)
            report = _import(_unfinished("drawn-moths"), Path(folder))
        noun = noun or "drawn moth"
    settings = {"noun": noun, "backbones": backbones}
    projects.start(report.project, {name: value for name, value in settings.items() if value}, {})
    return report


def is_ready(project: Project) -> bool:
    project.refresh_from_db()
    if project.state == Project.State.FAILED:
        raise PoserError(project.reason)
    return project.state != Project.State.PREPARING


def _unfinished(name: str) -> str:
    finished = set(
        Project.objects.filter(state=Project.State.FINISHED).values_list("name", flat=True)
    )
    names = chain([name], (f"{name}-{number}" for number in count(2)))
    return next(each for each in names if each not in finished)


def _import(name: str, images: Path) -> intake.Report:
    source = ImageSource(images)
    by_class: defaultdict[str, list[LabelRow]] = defaultdict(list)
    for row in intake.folder_rows(source):
        by_class[row.label].append(row)
    if len(by_class) < 2:
        raise PoserError(
            f"The demo takes its seeds from folder names, so {images} needs a folder for each "
            "class, and two at least. With a table of labels, use 'poser import'."
        )
    seeds = [
        row
        for label, rows in by_class.items()
        # A small class keeps some images back, so that there is something to ask.
        for row in random.Random(label).sample(rows, min(SEEDS_PER_CLASS, (len(rows) + 1) // 2))
    ]
    return intake.import_images(name, source, seeds)
