"""Decoding. The model and the workers see an image through this one function."""

import io

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from training.errors import PoserError

MAX_PIXELS = 250_000_000
# Named, because some of Pillow's other readers run outside programs on the file.
FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "AVIF", "BMP", "GIF", "JPEG2000", "PPM")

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
