"""The two looks at an image: all of it, and then a mirrored crop of its subject."""

import numpy as np
from PIL import Image

from training.arrays import Floats

WHOLE = np.array([0.0, 0.0, 1.0, 1.0])
# A crop of half the side still fills the model's input from this much.
DECODE_PIXELS = 448
THUMBNAIL_SIDE = 16
_SALIENCY_KEPT = (0.02, 0.98)
_MARGIN = 1.15
_SMALLEST_SHARE = 0.3


def crop(image: Image.Image, box: Floats, pixels: int) -> Image.Image:
    """`box` is left, top, right and bottom, in fractions of the image's sides."""
    left, top, right, bottom = np.clip(box, 0, 1) * np.tile(image.size, 2)
    region = (left, top, right, bottom)
    return image.resize((pixels, pixels), Image.Resampling.BICUBIC, region, reducing_gap=3)


def subject_view(image: Image.Image, box: Floats, pixels: int) -> Image.Image:
    return crop(image, box, pixels).transpose(Image.Transpose.FLIP_LEFT_RIGHT)


def subject_box(saliency: Floats, size: tuple[int, int]) -> Floats:
    """The squarest box that holds nearly all of the saliency above its mean."""
    mass = np.clip(saliency - saliency.mean(), 0, None).astype(float)
    if not mass.sum() > 0:
        return WHOLE
    sides = np.array(size)
    spans = np.array([_span(mass.sum(axis)) for axis in (0, 1)]) * sides[:, None]
    side = _MARGIN * max(np.ptp(spans, axis=1).max(), _SMALLEST_SHARE * sides.max())
    extent = np.minimum(side, sides)
    corner = np.clip(spans.mean(axis=1) - extent / 2, 0, sides - extent)
    return np.concatenate([corner / sides, (corner + extent) / sides])


def thumbnail(image: Image.Image) -> Floats:
    """Enough of an image to know a resized or re-encoded copy of it."""
    small = image.resize((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.BOX).convert("L")
    return np.asarray(small, dtype=np.float32).ravel()


def _span(mass: Floats) -> Floats:
    below = np.concatenate([[0], np.cumsum(mass) / mass.sum()])
    return np.interp(_SALIENCY_KEPT, below, np.linspace(0, 1, len(below)))
