"""Files in storage, named by their content: originals, workers' renditions, and weights."""

import hashlib
import io
from collections.abc import Iterable
from contextlib import suppress

from django.core.files.base import ContentFile
from django.db import transaction
from django.db.models import Q
from PIL import Image

from annotation.models import Background, Project
from annotation.models import Image as StoredImage
from annotation.storage import storage
from training.arrays import chunks
from training.images import enlarged, open_image

RENDITION_SIDE, _PATCH_SIDE = 1280, 256
_SIDES = {"renditions": RENDITION_SIDE, "thumbnails": 400}


def save_original(sha256: str, content: bytes) -> None:
    _save(_name("originals", sha256), content)


def read_original(sha256: str) -> bytes:
    return read(_name("originals", sha256))


def has_original(sha256: str) -> bool:
    return storage.exists(_name("originals", sha256))


def note_replaced(project_id: int, sha256: str) -> None:
    """Of a crop that no row will name. A job may be reading it, so it goes with the project."""
    _save(f"{folder_of(project_id)}/replaced/{sha256}", b"")


def replaced(project_id: int) -> list[str]:
    names = storage.under(f"{folder_of(project_id)}/replaced")
    return [name.rpartition("/")[2] for name, _ in names]


def unused(digests: Iterable[str], other_than: Project | None = None) -> set[str]:
    """Files go by their content, so projects share them."""
    users = [each for each in Project.objects.only("pk") if each != other_than]
    found = set(digests)
    for part in chunks(list(found), 400):
        shared = Q(sha256__in=part, project__in=users) | Q(
            subject_sha256__in=part, project__in=users
        )
        found.difference_update(
            *StoredImage.objects.filter(shared).values_list("sha256", "subject_sha256")
        )
        backgrounds = Background.objects.filter(sha256__in=part, project__in=users)
        found.difference_update(backgrounds.values_list("sha256", flat=True))
    return found


@transaction.atomic
def delete_unused(digests: Iterable[str], other_than: Project | None = None) -> None:
    for digest in unused(digests, other_than):
        for shelf in ("originals", *_SIDES):
            storage.delete(_name(shelf, digest))


def rendition(sha256: str, shelf: str = "renditions") -> bytes:
    """A JPEG made from the pixels alone, so that no name or position comes with it."""
    name, side = _name(shelf, sha256), _SIDES[shelf]
    with suppress(FileNotFoundError):
        return read(name)
    pixels = open_image(read_original(sha256), side)
    pixels.thumbnail((side, side), Image.Resampling.LANCZOS)
    return _save_jpeg(name, pixels)


def patch(project_id: int, sha256: str, *box: int) -> bytes:
    """All are scaled alike, so that their size says nothing of where they came from."""
    name = f"{folder_of(project_id)}/patches/{sha256[:2]}/{sha256}-{'-'.join(map(str, box))}"
    with suppress(FileNotFoundError):
        return read(name)
    return _save_jpeg(name, enlarged(read_original(sha256), box, _PATCH_SIDE))


def thumbnail(sha256: str) -> bytes:
    return rendition(sha256, "thumbnails")


def save_weights(content: bytes) -> str:
    name = f"classifiers/{hashlib.sha256(content).hexdigest()}.safetensors"
    _save(name, content)
    return name


def read(name: str) -> bytes:
    with storage.open(name) as file:
        return file.read()


def folder_of(project_id: int) -> str:
    """For the files that no other project can share."""
    return f"projects/{project_id}"


def delete_folder(name: str) -> None:
    storage.delete_folder(name)


def _save_jpeg(name: str, pixels: Image.Image) -> bytes:
    encoded = io.BytesIO()
    pixels.save(encoded, "JPEG", quality=88)
    storage.save(name, ContentFile(encoded.getvalue()))
    return encoded.getvalue()


def _save(name: str, content: bytes) -> None:
    with suppress(FileNotFoundError):
        if storage.size(name) == len(content):
            return
    storage.save(name, ContentFile(content))


def _name(shelf: str, sha256: str) -> str:
    return f"{shelf}/{sha256[:2]}/{sha256}"
