"""The two looks at an image: all of it, and then a mirrored crop of its subject."""

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from training.arrays import Floats, shares
from training.images import open_image

WHOLE = np.array([0.0, 0.0, 1.0, 1.0])
# A crop of half the side still fills the model's input from this much.
DECODE_PIXELS = 448
THUMBNAIL_SIDE = 16
_SALIENCY_KEPT = (0.02, 0.98)
_MARGIN = 1.15
_SMALLEST_SHARE = 0.3


def decode(content: bytes) -> Image.Image:
    """At the size that the looks need."""
    image = open_image(content, DECODE_PIXELS)
    factor = min(image.size) // DECODE_PIXELS
    return image.reduce(factor) if factor > 1 else image


def crop(image: Image.Image, box: Floats, pixels: int) -> Image.Image:
    """`box` is left, top, right and bottom, in fractions of the image's sides."""
    left, top, right, bottom = np.clip(box, 0, 1) * np.tile(image.size, 2)
    region = (left, top, right, bottom)
    return image.resize((pixels, pixels), Image.Resampling.BICUBIC, region, reducing_gap=3)


def subject_view(image: Image.Image, box: Floats, pixels: int) -> Image.Image:
    return crop(image, box, pixels).transpose(Image.Transpose.FLIP_LEFT_RIGHT)


def subject_box(saliency: Floats, size: ArrayLike) -> Floats:
    """The squarest box that holds nearly all of the saliency above its mean.

    `saliency` is (..., rows, columns), and `size` the width and height of each image.
    """
    mass = np.clip(saliency - saliency.mean(axis=(-2, -1), keepdims=True), 0, None).astype(float)
    has_subject = mass.sum(axis=(-2, -1))[..., None] > 0
    mass = np.where(has_subject[..., None], mass, 1)
    sides = np.asarray(size)
    spans = np.stack([_span(mass.sum(axis)) for axis in (-2, -1)], axis=-2) * sides[..., None]
    needed = np.maximum(np.ptp(spans, axis=-1), _SMALLEST_SHARE * sides)
    extent = np.minimum(_MARGIN * needed.max(axis=-1, keepdims=True), sides)
    corner = np.clip(spans.mean(axis=-1) - extent / 2, 0, sides - extent)
    box = np.concatenate([corner / sides, (corner + extent) / sides], axis=-1)
    return np.where(has_subject, box, WHOLE)


def thumbnail(image: Image.Image) -> Floats:
    """Enough of an image to know a resized or re-encoded copy of it."""
    small = image.resize((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.BOX).convert("L")
    return np.asarray(small, dtype=np.float32).ravel()


def _span(mass: Floats) -> Floats:
    """The two quantiles, with each cell's mass spread evenly over it."""
    share = shares(mass)[..., None]
    wanted = _SALIENCY_KEPT - (share.cumsum(axis=-2) - share)
    return np.clip(wanted / np.maximum(share, 1e-30), 0, 1).mean(axis=-2)
