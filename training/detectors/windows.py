"""The sliding windows: eight sizes of one shape, each a third of its side from the next."""

from collections.abc import Iterator

import numpy as np

from training.arrays import Floats, Ints
from training.detectors.boxes import SMALLEST_PATCH

# A window's side, as a share of the side of a square as large as its image.
_SCALES = np.geomspace(0.1, 0.9, 8)
_STEPS = np.ceil(3 * (1 / _SCALES - 1)).astype(int) + 1
WINDOWS = int((_STEPS**2).sum())
# Chances for drawing windows: nearly all of them are small.
EVENLY_BY_SCALE = np.repeat(1 / _STEPS**2, _STEPS**2) / len(_STEPS)

# The windows' starts along one axis (images, steps), and their length (images, 1).
Spans = tuple[Ints, Ints]


def layout(sizes: Ints, aspect: float) -> Iterator[list[Spans]]:
    """For each scale, the spans across and down. `aspect` is a window's width ÷ height."""
    largest = np.sqrt(sizes.prod(axis=1, keepdims=True) * np.array([aspect, 1 / aspect]))
    for scale, steps in zip(_SCALES, _STEPS, strict=True):
        lengths = np.clip((scale * largest).round().astype(int), SMALLEST_PATCH, sizes)
        starts = ((sizes - lengths)[..., None] * np.linspace(0, 1, steps)).round().astype(int)
        yield [(starts[:, axis], lengths[:, [axis]]) for axis in (0, 1)]


def windows(sizes: Ints, aspect: float) -> Ints:
    """(images, WINDOWS, 4), by scale, then from top to bottom, then from left to right."""
    # Each coordinate is kept together in memory, which makes arithmetic on boxes faster.
    boxes = np.empty((4, len(sizes), WINDOWS), np.int32)
    by_scale = np.split(boxes, np.cumsum(_STEPS**2)[:-1], axis=2)
    for part, ((x, width), (y, height)) in zip(by_scale, layout(sizes, aspect), strict=True):
        part[0], part[1] = np.tile(x, y.shape[1]), y.repeat(x.shape[1], axis=1)
        part[2], part[3] = width, height
    return boxes.transpose(1, 2, 0)


def cover(starts: Ints, lengths: Ints, extents: Ints, cells: int, reach: float = 1) -> Floats:
    """The share of each cell along an axis that lies in each span, once it is `reach` as long."""
    low, high = (
        ((starts + lengths * (1 + sign * reach) / 2) * cells / extents).astype(np.float32)
        for sign in (-1, 1)
    )
    edges = np.arange(cells + 1, dtype=np.float32)
    return np.diff(np.clip(edges, low[..., None], high[..., None]))
