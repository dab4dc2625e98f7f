"""Which backbones a project uses."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from django.conf import settings

from annotation.models import Project, Tuning
from annotation.services import mirror
from training.features.library import Library
from training.features.names import DEFAULT_BACKBONES, BackboneName, cache_name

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
    """Where they are on this machine. A fine-tuned one is fetched if it was made on another."""
    here = [name.replace(_HOME, str(settings.POSER_HOME), 1) for name in names]
    for name, place in zip(names, here, strict=True):
        if name != place:
            mirror.share(Path(BackboneName.parse(place).model))
    return here


def share_features(names: Sequence[str], kind: str = "") -> None:
    for name in names if mirror.is_needed() else ():
        mirror.share(settings.POSER_FEATURES / (cache_name(name) + kind))


class _SharedLibrary(Library):
    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(settings.POSER_FEATURES, names)
        self._names = names
        share_features(names)

    def complete(self, *args: Any, **options: Any) -> bool:
        try:
            return super().complete(*args, **options)
        finally:
            share_features(self._names)


def library(names: Sequence[str]) -> Library:
    return _SharedLibrary(located(names))
