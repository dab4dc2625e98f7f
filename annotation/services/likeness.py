"""Which images look alike: a compact index, made by a job and searched within a request."""

import hashlib
from functools import lru_cache

import numpy as np
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from safetensors.numpy import load, save

from annotation.models import Project
from annotation.services import backbones, files
from training.arrays import Floats, Ints
from training.clusters import compact, most_similar
from training.space import Space


def digests(project: Project) -> dict[int, str]:
    return dict(project.images.order_by("pk").values_list("pk", "subject_sha256"))


def index(project: Project) -> tuple[Ints, Floats]:
    """Image ids and their points, made anew if the images have changed. It needs no labels."""
    images, names = digests(project), backbones.in_use(project)
    made_from = np.frombuffer(hashlib.sha256(repr([images, names]).encode()).digest(), np.uint8)
    name = _name(project)
    if not (default_storage.exists(name) and (load(files.read(name))["from"] == made_from).all()):
        points = compact(Space(backbones.library(names).load(list(images.values()))).joined)
        arrays = {
            "from": made_from,
            "ids": np.array(list(images)),
            "points": points.astype(np.float16),
        }
        default_storage.save(name, ContentFile(save(arrays)))
    return _loaded(name, default_storage.get_modified_time(name))


def similar(project: Project, image_id: int, count: int) -> dict[int, float] | None:
    """The likest first, with their cosines. None while the image is not in the index."""
    if not default_storage.exists(name := _name(project)):
        return None
    ids, points = _loaded(name, default_storage.get_modified_time(name))
    if not len(found := np.flatnonzero(ids == image_id)):
        return None
    rows, similarity = most_similar(points, found[0])
    return dict(
        zip(
            ids[rows[:count]].tolist(),
            similarity[:count].astype(float).round(4).tolist(),
            strict=True,
        )
    )


@lru_cache(maxsize=2)
def _loaded(name: str, _version: object) -> tuple[Ints, Floats]:
    arrays = load(files.read(name))
    return arrays["ids"], arrays["points"].astype(np.float32)


def _name(project: Project) -> str:
    return f"{files.folder_of(project.pk)}/likeness.safetensors"
