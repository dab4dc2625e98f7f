"""Which backbones a project uses."""

from collections.abc import Sequence
from pathlib import Path

from django.conf import settings

from annotation.models import Project, Tuning
from training.features.library import Library
from training.features.names import DEFAULT_BACKBONES

# Stored in place of the data folder's path, so that the folder can be moved.
_HOME = "$POSER_HOME"


def pretrained(project: Project) -> list[str]:
    return list(project.backbones or DEFAULT_BACKBONES)


def in_use(project: Project) -> list[str]:
    kept = project.tunings.filter(result=Tuning.Result.KEPT).order_by("-pk")
    return [*pretrained(project), *kept.values_list("backbone", flat=True)[:1]]


def tuning_folder(tuning: Tuning) -> Path:
    return settings.POSER_HOME / "tuned" / str(tuning.pk)


def portable(name: str) -> str:
    return name.replace(str(settings.POSER_HOME), _HOME, 1)


def located(names: Sequence[str]) -> list[str]:
    return [name.replace(_HOME, str(settings.POSER_HOME), 1) for name in names]


def library(names: Sequence[str]) -> Library:
    return Library(settings.POSER_FEATURES, located(names))
