"""Which images look alike: a compact index, made by a job and searched within a request."""

import hashlib
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from safetensors.numpy import load, save

from annotation.models import Project
from annotation.services import backbones, files
from training.arrays import Ints
from training.clusters import compact, most_similar
from training.space import Space
from training.streaming import Streamed, Table, held_if_small


class _Index(NamedTuple):
    ids: Ints
    points: Table
    made_from: bytes


def digests(project: Project) -> list[str]:
    return list(project.images.values_list("subject_sha256", flat=True))


def index(project: Project) -> tuple[Ints, Table]:
    """Image ids and their points, made anew if the images have changed. It needs no labels."""
    images = dict(project.images.order_by("pk").values_list("pk", "subject_sha256").iterator())
    name, names = _name(project), backbones.in_use(project)
    made_from = hashlib.sha256(repr([images, names]).encode()).digest()
    if not (default_storage.exists(name) and _read(name).made_from == made_from):
        features = backbones.library(names).open(list(images.values())).held_if_small()
        arrays = {
            "from": np.frombuffer(made_from, np.uint8),
            "ids": np.array(list(images)),
            "points": compact(Space(features).joined),
        }
        default_storage.save(name, ContentFile(save(arrays)))
    return _read(name)[:2]


def similar(project: Project, image_id: int, count: int) -> dict[int, float] | None:
    """The likest first, with their cosines. None while the image is not in the index."""
    if not default_storage.exists(name := _name(project)):
        return None
    ids, points, _ = _read(name)
    if not len(found := np.flatnonzero(ids == image_id)):
        return None
    rows, similarity = most_similar(points, found[0], count)
    return dict(zip(ids[rows].tolist(), similarity.astype(float).round(4).tolist(), strict=True))


def _read(name: str) -> _Index:
    return _loaded(name, default_storage.get_modified_time(name))


@lru_cache(maxsize=2)
def _loaded(name: str, _version: object) -> _Index:
    """A large one stays in float16."""
    arrays = load(files.read(name))
    halves = arrays["points"]
    points = Streamed(halves.shape, lambda rows: halves[rows].astype(np.float32))
    return _Index(arrays["ids"], held_if_small(points), arrays["from"].tobytes())


def _name(project: Project) -> str:
    return f"{files.folder_of(project.pk)}/likeness.safetensors"
