"""Image files as they are stored: which are read, how large they may be, and their pixels."""

import io
import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec

import numpy as np
from PIL import Image, ImageFile, UnidentifiedImageError
from PIL.ExifTags import Base

from training.arrays import Floats
from training.errors import PoserError

MAX_PIXELS = 250_000_000
# Named, because some of Pillow's other readers run outside programs on the file.
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "AVIF", "BMP", "GIF", "JPEG2000", "PPM")
_HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypmif1", b"ftypmsf1")
_HUGE_PIXELS = 50_000_000
_OTHER_BYTE = {
    ";16B": ";16L",
    ";16L": ";16B",
    ";16N": ";16B" if sys.byteorder == "little" else ";16L",
}
_REDUCED, _PLANES = 1, 2  # in TIFF's tags
_DARK = 64  # a high byte under this: a sensor of 14 bits or fewer

# Pillow warns at this size and refuses at twice it, before it sets any memory aside.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2
warnings.simplefilter("ignore", Image.DecompressionBombWarning)

_cores, _one_at_a_time = threading.Semaphore(os.cpu_count() or 1), threading.Lock()


class UnreadableImage(PoserError):
    pass


def header(content: bytes) -> ImageFile.ImageFile:
    """Opened, with no pixel decoded yet."""
    with reasons():
        try:
            return _with_deep_planes(Image.open(io.BytesIO(content), formats=_formats()))
        except UnidentifiedImageError:
            check_signature(content)
            raise OSError("it is cut short, or of a kind that its format seldom has") from None


def check_signature(start: bytes) -> None:
    """The first few bytes are enough to turn a video away."""
    if not start:
        raise UnreadableImage("the file is empty")
    if "HEIF" not in _formats() and start[4:12] in _HEIC_BRANDS:
        raise UnreadableImage("HEIC needs Poser's 'heic' extra: pip install pillow-heif")
    Image.init()
    tests = (Image.OPEN[name][1] for name in _formats())
    if not any(accepts and accepts(start[:16]) for accepts in tests):
        raise UnreadableImage("not an image in a format that Poser reads")


def check_pixels(stored: ImageFile.ImageFile) -> None:
    """Decodes to the end of the file. However many threads call it, memory stays bounded."""
    with reasons():
        tags = getattr(stored, "tag_v2", {})
        if tags.get(Base.NewSubfileType, 0) & _REDUCED:
            raise UnreadableImage("only a preview in it can be read, as in a camera's RAW file")
        # Pillow has no way to the low bytes of these.
        has_high_bytes_alone = (
            has_deep_colour(stored)
            and tags.get(Base.PlanarConfiguration) == _PLANES
            and stored.tile[0].codec_name == "libtiff"
        )
        reduce_to(stored, 1)
        with _one_at_a_time if stored.width * stored.height > _HUGE_PIXELS else _cores:
            stored.load()
            if has_high_bytes_alone and np.asarray(stored)[..., :3].max() < _DARK:
                raise UnreadableImage(
                    "dim 16-bit colour in compressed planes: save it uncompressed"
                )
            if stored.mode != "RGB":
                _eight_bits(stored.crop((0, 0, 1, 1)))


def reduce_to(stored: ImageFile.ImageFile, at_least: int) -> None:
    """Only a JPEG: HEIC's reader would take the thumbnail, and never notice a damaged image."""
    if stored.format in ("JPEG", "MPO"):
        stored.draft("RGB", (at_least, at_least))


def exif_of(stored: Image.Image) -> Image.Exif:
    """Cameras and editors write all sorts of things here, and a photograph is no worse for it."""
    with suppress(Exception):
        exif = stored.getexif()
        exif.get(Base.Orientation)
        return exif
    return Image.Exif()


def rgb(stored: ImageFile.ImageFile, content: bytes) -> Image.Image:
    is_deep = has_deep_colour(stored)
    stored.load()
    if is_deep and (high := np.asarray(stored)[..., :3]).max() < _DARK:
        return _scaled(high * np.float32(256) + _low_bytes(content))
    return _eight_bits(stored)


def has_deep_colour(stored: ImageFile.ImageFile) -> bool:
    """16 bits a channel, of which Pillow keeps the high byte. Ask before it is loaded."""
    return bool(stored.tile) and _layout(stored.tile[0].args).startswith(
        ("RGB;16", "RGBA;16", "RGBX;16", "R;16")
    )


@contextmanager
def reasons() -> Iterator[None]:
    try:
        yield
    except UnreadableImage:
        raise
    except Image.DecompressionBombError as error:
        limit = MAX_PIXELS // 10**6
        raise UnreadableImage(f"larger than the limit of {limit} megapixels") from error
    except MemoryError as error:
        raise UnreadableImage("too large for this machine's memory") from error
    except Exception as error:  # Pillow's decoders raise many types on damaged input.
        raise UnreadableImage(f"damaged image ({str(error).strip()})") from error


@cache
def _formats() -> tuple[str, ...]:
    if not find_spec("pillow_heif"):
        return _FORMATS
    import pillow_heif

    pillow_heif.register_heif_opener()
    return (*_FORMATS, "HEIF")


def _eight_bits(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        return _scaled(np.array(image, dtype=np.float32))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _scaled(values: Floats) -> Image.Image:
    """By the peak, since cameras seldom fill 16 bits. In place, since scans are large."""
    np.nan_to_num(values, copy=False, posinf=0).clip(min=0, out=values)
    values *= 255 / (values.max() or 1)
    return Image.fromarray(values.round(out=values).astype(np.uint8)).convert("RGB")


def _low_bytes(content: bytes) -> Floats:
    """Told that the bytes come in the other order, Pillow keeps the half that it drops."""
    stored = header(content)
    _change_layouts(stored, lambda layout: layout[:-4] + _OTHER_BYTE[layout[-4:]])
    return np.asarray(stored)[..., :3]


def _with_deep_planes(stored: ImageFile.ImageFile) -> ImageFile.ImageFile:
    """Pillow takes the planes of an uncompressed TIFF for 8 bits, and makes noise of 16."""
    tags = getattr(stored, "tag_v2", None)
    if tags and 16 in tags.get(Base.BitsPerSample, ()) and _layout(stored.tile[0].args) == "R":
        depth = ";16L" if tags.prefix == b"II" else ";16B"
        _change_layouts(stored, lambda layout: layout + depth)
    return stored


def _change_layouts(stored: ImageFile.ImageFile, change: Callable[[str], str]) -> None:
    for at, tile in enumerate(stored.tile):
        new = change(_layout(tile.args))
        arguments = (new, *tile.args[1:]) if isinstance(tile.args, tuple) else new
        stored.tile[at] = tile._replace(args=arguments)


def _layout(arguments: object) -> str:
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)
