"""The model and the workers see an image through `open_image`, and boxes refer to that."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image
from PIL.ExifTags import IFD, Base

from training import decoding
from training.decoding import MAX_PIXELS, UnreadableImage

_SMALLEST_BOX, _BOX_MARGIN = 2, 0.1
_PLAIN_SUFFIXES = {"JPEG": ".jpg", "MPO": ".jpg", "PNG": ".png"}
_LOSSY = ("JPEG", "MPO", "WEBP", "AVIF", "HEIF")
# By EXIF orientation. ImageOps.exif_transpose also rewrites the tags, and fails on odd ones.
_TURNS: dict[object, Image.Transpose] = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def open_image(content: bytes, at_least: int) -> Image.Image:
    """Upright 8-bit RGB with no metadata. A JPEG is decoded only as large as `at_least` needs."""
    stored = decoding.header(content)
    with decoding.reasons():
        decoding.reduce_to(stored, at_least)
        image = decoding.rgb(stored, content)
        if (turn := _TURNS.get(_orientation(stored))) is not None:
            image = image.transpose(turn)
    image.info = {}
    return image


def upright_size(content: bytes) -> tuple[int, int]:
    stored = decoding.header(content)
    return (stored.height, stored.width) if _orientation(stored) in (5, 6, 7, 8) else stored.size


def _orientation(stored: Image.Image) -> object:
    """What is still to be done: Pillow's TIFF reader follows its own tag by itself."""
    if Base.Orientation in getattr(stored, "tag_v2", ()):
        return 1
    return decoding.exif_of(stored).get(Base.Orientation, 1)


def enlarged(content: bytes, box: Sequence[int], side: int) -> Image.Image:
    """A box (x, y, width, height) in pixels of the upright image, `side` pixels long."""
    size, (corner, extent) = np.array(upright_size(content)), np.reshape(box, (2, 2))
    scale = side / extent.max()
    image = open_image(content, at_least=int(min(size.min() * scale, MAX_PIXELS)) + 1)
    region = np.concatenate([corner, corner + extent]) * np.tile(image.size / size, 2)
    width, height = np.maximum(1, extent * scale).round().astype(int).tolist()
    return image.resize(
        (width, height), Image.Resampling.BICUBIC, tuple(np.minimum(region, image.size * 2))
    )


def plain_copy(content: bytes, *, keep_position: bool) -> tuple[bytes, str]:
    """A file that any loader sees as Poser does, and its suffix: the original, if that will do."""
    stored = decoding.header(content)
    is_deep, exif = decoding.has_deep_colour(stored), decoding.exif_of(stored)
    is_garbled = "exif" in stored.info and not exif
    may_tell_position = IFD.GPSInfo in exif or "xmp" in stored.info or is_garbled
    if (
        stored.format in _PLAIN_SUFFIXES
        and stored.mode in ("RGB", "L")
        and not (is_deep or stored.has_transparency_data)
        and exif.get(Base.Orientation, 1) == 1
        and (keep_position or not may_tell_position)
    ):
        return content, _PLAIN_SUFFIXES[stored.format]
    kind, encoded = "JPEG" if stored.format in _LOSSY else "PNG", io.BytesIO()
    open_image(content, at_least=MAX_PIXELS).save(encoded, kind, quality=95, compress_level=1)
    return encoded.getvalue(), _PLAIN_SUFFIXES[kind]


def cut_out(content: bytes, box: Sequence[float]) -> bytes:
    """A JPEG of a box (x, y, width, height) and a little round it.

    The box is in pixels of the upright image, or in fractions of it if no number is over one.
    """
    image = open_image(content, at_least=MAX_PIXELS)
    sides = np.array(image.size)
    corner, extent = np.reshape(box, (2, 2)) * (sides if max(box) <= 1 else 1)
    low, high = np.clip([corner, corner + extent], 0, sides)
    if (high - low).min() < _SMALLEST_BOX:
        raise UnreadableImage(
            f"the box is empty or lies outside the image of {image.width} × {image.height}"
        )
    margin = _BOX_MARGIN * (high - low).max()
    left, top, right, bottom = np.clip([low - margin, high + margin], 0, sides).round().ravel()
    encoded = io.BytesIO()
    image.crop((left, top, right, bottom)).save(encoded, "JPEG", quality=95)
    return encoded.getvalue()
