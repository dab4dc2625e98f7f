"""Decoding. The model and the workers see an image through this one function."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.ExifTags import IFD, Base

from training.errors import PoserError

MAX_PIXELS = 250_000_000
_SMALLEST_BOX, _BOX_MARGIN = 2, 0.1
# Named, because some of Pillow's other readers run outside programs on the file.
FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "AVIF", "BMP", "GIF", "JPEG2000", "PPM")
_PLAIN_SUFFIXES = {"JPEG": ".jpg", "MPO": ".jpg", "PNG": ".png"}
_LOSSY = ("JPEG", "MPO", "WEBP", "AVIF")

Image.MAX_IMAGE_PIXELS = None  # open_image applies our own limit


class UnreadableImage(PoserError):
    pass


def open_image(content: bytes, at_least: int) -> Image.Image:
    """Upright 8-bit RGB with no metadata. A JPEG is decoded only as large as `at_least` needs."""
    try:
        stored = Image.open(io.BytesIO(content), formats=FORMATS)
        if stored.width * stored.height > MAX_PIXELS:
            raise UnreadableImage(f"larger than the limit of {MAX_PIXELS // 10**6} megapixels")
        stored.draft("RGB", (at_least, at_least))
        ImageOps.exif_transpose(stored, in_place=True)
        image = _as_rgb(stored)
    except UnreadableImage:
        raise
    except UnidentifiedImageError as error:
        reason = "not an image in a format that Poser reads" if content else "the file is empty"
        raise UnreadableImage(reason) from error
    except Exception as error:  # Pillow's decoders raise many types on damaged input.
        raise UnreadableImage(f"damaged image ({error})") from error
    image.info = {}
    return image


def upright_size(content: bytes) -> tuple[int, int]:
    """From the header alone."""
    stored = Image.open(io.BytesIO(content), formats=FORMATS)
    # Pillow's TIFF reader reports the upright size by itself.
    is_turned = stored.format != "TIFF" and stored.getexif().get(Base.Orientation) in (5, 6, 7, 8)
    return (stored.height, stored.width) if is_turned else stored.size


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
    stored = Image.open(io.BytesIO(content), formats=FORMATS)
    exif = stored.getexif()
    may_tell_position = IFD.GPSInfo in exif or "xmp" in stored.info
    if (
        stored.format in _PLAIN_SUFFIXES
        and stored.mode in ("RGB", "L")
        and not stored.has_transparency_data
        and exif.get(Base.Orientation, 1) == 1
        and (keep_position or not may_tell_position)
    ):
        return content, _PLAIN_SUFFIXES[stored.format]
    kind, encoded = "JPEG" if stored.format in _LOSSY else "PNG", io.BytesIO()
    open_image(content, at_least=MAX_PIXELS).save(encoded, kind, quality=95, compress_level=1)
    return encoded.getvalue(), _PLAIN_SUFFIXES[kind]


def check_image(content: bytes) -> None:
    open_image(content, at_least=1)


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Pillow would clip these to white. Cameras seldom fill 16 bits, so scale by the peak.
        values = np.nan_to_num(np.asarray(image, dtype=np.float32)).clip(min=0)
        image = Image.fromarray((values * (255 / (values.max() or 1))).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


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
