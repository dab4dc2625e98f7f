"""Files in storage, named by their content: originals, workers' renditions, and weights."""

import hashlib
import io

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from PIL import Image

from training.images import open_image

RENDITION_SIDE = 1280


def save_original(sha256: str, content: bytes) -> None:
    _save(_name("originals", sha256), content)


def read_original(sha256: str) -> bytes:
    return read(_name("originals", sha256))


def rendition(sha256: str) -> bytes:
    """A JPEG made from the pixels alone, so that no name or position comes with it."""
    name = _name("renditions", sha256)
    if default_storage.exists(name):
        return read(name)
    pixels = open_image(read_original(sha256), RENDITION_SIDE)
    pixels.thumbnail((RENDITION_SIDE, RENDITION_SIDE), Image.Resampling.LANCZOS)
    encoded = io.BytesIO()
    pixels.save(encoded, "JPEG", quality=88)
    _save(name, encoded.getvalue())
    return encoded.getvalue()


def save_weights(content: bytes) -> str:
    name = f"classifiers/{hashlib.sha256(content).hexdigest()}.safetensors"
    _save(name, content)
    return name


def read(name: str) -> bytes:
    with default_storage.open(name) as file:
        return file.read()


def _save(name: str, content: bytes) -> None:
    if not default_storage.exists(name) or default_storage.size(name) != len(content):
        default_storage.save(name, ContentFile(content))


def _name(shelf: str, sha256: str) -> str:
    return f"{shelf}/{sha256[:2]}/{sha256}"
