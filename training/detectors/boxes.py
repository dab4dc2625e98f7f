"""Boxes are x, y, width and height, in whole pixels of the upright image."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from training.arrays import Bools, Floats, Ints
from training.errors import PoserError

# The side of the smallest patch: in anything less, a person could make out nothing.
SMALLEST_PATCH = 16
# A box that shares this much of the smaller one's area with another shows the same thing.
_SAME_THING = 0.3


class Patch(NamedTuple):
    """Its own identity: it means the same whatever images, exemplars or backbones are added."""

    digest: str
    x: int
    y: int
    width: int
    height: int

    @property
    def box(self) -> tuple[int, int, int, int]:
        return self[1:]


class Detection(NamedTuple):
    patch: Patch
    score: float  # the estimated chance that it is a match
    pose: str


def check_size(size: Sequence[int], image: str) -> None:
    if min(size) < SMALLEST_PATCH:
        raise PoserError(
            f"{image} is {size[0]} × {size[1]} pixels, smaller than a patch "
            f"({SMALLEST_PATCH} × {SMALLEST_PATCH})."
        )


def whole_box(
    box: Sequence[float], size: Sequence[int], image: str, slack: float = 0.5
) -> tuple[int, int, int, int]:
    """A drawn box, checked and rounded to pixels. It may overhang by less than `slack`.

    `image` is what a message calls its image.
    """
    check_size(size, image)
    x, y, width, height = box
    named = f"The box at ({x:g}, {y:g}) of {width:g} × {height:g} pixels"
    if not np.isfinite(box).all():
        raise PoserError(f"{named} in {image} has a value that is not a number.")
    if min(width, height) < 1:
        raise PoserError(f"{named} in {image} is empty.")
    edges = np.array([[x, y], [x + width, y + height]])
    inside = edges.clip(0, size)
    (left, top), (right, bottom) = np.floor(inside + 0.5).astype(int).tolist()
    if not (np.abs(edges - inside) < slack).all() or left == right or top == bottom:
        raise PoserError(f"{named} reaches outside {image}, which is {size[0]} × {size[1]}.")
    return left, top, right - left, bottom - top


def iou(first: Ints | Floats, second: Ints | Floats) -> Floats:
    """Intersection over union. The boxes lie along the last axis, and the rest broadcast."""
    shared = _shared_area(first, second)
    return shared / (_area(first) + _area(second) - shared)


def overlap(first: Ints, second: Ints) -> Bools:
    """Whether two boxes show the same thing. Unlike `iou`, it catches one inside the other."""
    return _shared_area(first, second) >= _SAME_THING * np.minimum(_area(first), _area(second))


def touching(
    rows: Ints,
    boxes: Ints,
    other_rows: Ints,
    other_boxes: Ints,
    meet: Callable[[Ints, Ints], Bools] = overlap,
) -> Bools:
    """Which boxes overlap any of the others. `rows` tell their images apart."""
    near = np.flatnonzero(np.isin(rows, other_rows))
    own, other = np.nonzero(rows[near, None] == other_rows)
    touches = np.zeros(len(rows), bool)
    touches[near[own[meet(boxes[near[own]], other_boxes[other])]]] = True
    return touches


def _area(boxes: Ints | Floats) -> Floats:
    return boxes[..., 2] * boxes[..., 3].astype(float)


def _shared_area(first: Ints | Floats, second: Ints | Floats) -> Floats:
    low = np.maximum(first[..., :2], second[..., :2])
    high = np.minimum(first[..., :2] + first[..., 2:], second[..., :2] + second[..., 2:])
    return np.maximum(high - low, 0).prod(axis=-1, dtype=float)
