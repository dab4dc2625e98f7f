"""Where a part is, and how large: a linear map of the cells, and the windows that fit it best.

The mean of a linear score is always highest in the smallest window, so an SVM cannot choose a
size. A window's *fit* is its intersection over union with the map round it, which can.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from training.arrays import Bools, Floats, Ints
from training.detectors.boxes import iou, overlap
from training.detectors.patches import Patches
from training.detectors.windows import cover, layout, windows

_RIDGE = 0.3
# The regression is this unsure of 0 and of 1, and faint values add up over a large window.
_FLOOR = 0.1
# Only the map this near a window counts against it, so an image can hold the part several times.
_SURROUND = 2.5
_MOST_IN_AN_IMAGE = 20
# Windows under this share of their image's best fit are dropped.
_GOOD_SHARE = 0.5
_NO_FIT, _LEAST_FURTHER_FIT = 1e-6, 0.15
_VOTE_POWER, _VOTERS_IOU = 8, 0.2
_IMAGES_AT_ONCE = 64


@dataclass(frozen=True)
class Proposals:
    rows: Ints
    boxes: Ints
    fits: Floats

    def take(self, kept: Bools | Ints) -> "Proposals":
        return Proposals(self.rows[kept], self.boxes[kept], self.fits[kept])


@dataclass(frozen=True)
class Locator:
    weights: Floats
    bias: float
    aspect: float  # the windows' width ÷ height

    @classmethod
    def train(cls, patches: Patches, rows: Ints, boxes: Ints) -> "Locator":
        """Ridge regression from each cell of the exemplars' images to how much of it they cover."""
        images, image_of = np.unique(rows, return_inverse=True)
        across, down = patches.covered(rows, boxes)
        targets = np.zeros((len(images), patches.side, patches.side), np.float32)
        np.maximum.at(targets, image_of, down[:, :, None] * across[:, None])
        from sklearn.linear_model import Ridge

        cells = patches.vectors(images)
        ridge = Ridge(_RIDGE * len(cells) * cells.var(axis=0).mean() + 1e-4)
        ridge.fit(cells, targets.ravel())
        aspect = np.exp(np.log(boxes[:, 2] / boxes[:, 3]).mean())
        return cls(ridge.coef_, float(ridge.intercept_), float(aspect))

    def maps(self, patches: Patches) -> Floats:
        """How much each cell belongs to the part, from 0 to 1."""
        covered = patches.project(self.weights) + self.bias
        return np.clip((covered - _FLOOR) / (1 - 2 * _FLOOR), 0, 1)

    def propose(self, patches: Patches, maps: Floats) -> Proposals:
        """Each image's best box, and any others that fit nearly as well and do not overlap."""
        found: list[tuple[Ints, Ints]] = []
        usable = np.flatnonzero(~patches.too_small)
        for rows in np.split(usable, range(_IMAGES_AT_ONCE, len(usable), _IMAGES_AT_ONCE)):
            fits = self._window_fits(patches.sizes[rows], maps[rows]) + _NO_FIT
            best = fits.max(axis=1, keepdims=True)
            is_good = (fits >= _GOOD_SHARE * best) & (best > _NO_FIT)
            is_good[range(len(rows)), fits.argmax(axis=1)] = True
            at, window = np.nonzero(is_good)
            boxes = windows(patches.sizes[rows], self.aspect)[at, window]
            found += _peaks(Proposals(rows[at], boxes, fits[at, window]))
        images, peaks = (np.concatenate([each[part] for each in found]) for part in (0, 1))
        return Proposals(images, peaks, box_fits(patches, maps, images, peaks))

    def _window_fits(self, sizes: Ints, maps: Floats) -> Floats:
        by_scale = []
        for spans in layout(sizes, self.aspect):
            inner, outer = (
                [cover(*spans[axis], sizes[:, [axis]], maps.shape[1], reach) for axis in (0, 1)]
                for reach in (1, _SURROUND)
            )
            by_scale.append(_fit(maps, inner, outer))
        return np.hstack(by_scale)


def _peaks(good: Proposals) -> Iterator[tuple[Ints, Ints]]:
    """Rows and boxes: each image's best window, averaged with those round it; then its next."""
    good = good.take(np.argsort(-good.fits, kind="stable"))
    for _ in range(_MOST_IN_AN_IMAGE):
        rows, best, image_of = np.unique(good.rows, return_index=True, return_inverse=True)
        own_best = best[image_of]
        votes = (good.fits / good.fits[own_best]) ** _VOTE_POWER
        votes *= iou(good.boxes, good.boxes[own_best]) > _VOTERS_IOU
        corners = np.hstack([good.boxes[:, :2], good.boxes[:, :2] + good.boxes[:, 2:]])
        sums = np.column_stack([np.bincount(image_of, votes * each) for each in corners.T])
        boxes = (sums / np.bincount(image_of, votes)[:, None]).round().astype(int)
        boxes[:, 2:] -= boxes[:, :2]
        yield rows, boxes
        is_clear = (votes == 0) & ~overlap(good.boxes, boxes[image_of])
        good = good.take(is_clear & (good.fits >= _LEAST_FURTHER_FIT))
        if not len(good.rows):
            return


def box_fits(patches: Patches, maps: Floats, rows: Ints, boxes: Ints) -> Floats:
    inner, outer = (
        [each[:, None] for each in patches.covered(rows, boxes, reach)] for reach in (1, _SURROUND)
    )
    return _fit(maps[rows], inner, outer)[:, 0]


def _fit(maps: Floats, inner: list[Floats], outer: list[Floats]) -> Floats:
    """Each cover is (images, spans, cells); a window is a span down with a span across."""
    inside, around = (down @ maps @ across.mT for across, down in (inner, outer))
    area = inner[1].sum(axis=2)[:, :, None] * inner[0].sum(axis=2)[:, None]
    return (inside / (area + around - inside)).reshape(len(maps), area.shape[1] * area.shape[2])
