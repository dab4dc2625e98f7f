"""Every patch of a set of images, held as the grids of cells that the patches are pooled from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from training.arrays import Bools, Floats, Ints, unit_rows
from training.detectors.boxes import SMALLEST_PATCH, Patch
from training.detectors.settings import Backbones
from training.detectors.windows import cover

_STEPS_IN_A_TYPICAL_VALUE = 16
_CELLS_IN_CACHE = 512


def compact(cells: Floats) -> Ints:
    """Each cell's direction, in one byte a channel."""
    return (unit_rows(cells) * _unit(cells)).round().clip(-127, 127).astype(np.int8)


@dataclass(frozen=True)
class Patches:
    """One row an image. A patch is described by the mean of its cells and its image's context."""

    backbones: Backbones
    digests: Sequence[str]
    sizes: Ints  # width and height
    cells: Ints  # (images, side, side, channels), from `compact`
    contexts: Sequence[Floats]  # each context backbone's embeddings

    def __len__(self) -> int:
        return len(self.digests)

    @cached_property
    def row_of(self) -> dict[str, int]:
        return {digest: row for row, digest in enumerate(self.digests)}

    @property
    def side(self) -> int:
        return self.cells.shape[1]

    @property
    def too_small(self) -> Bools:
        return self.sizes.min(axis=1) < SMALLEST_PATCH

    def searchable(self) -> "Patches":
        return self.take(np.flatnonzero(~self.too_small)) if self.too_small.any() else self

    def take(self, rows: Ints) -> "Patches":
        return replace(
            self,
            digests=[self.digests[row] for row in rows],
            sizes=self.sizes[rows],
            cells=self.cells[rows],
            contexts=[each[rows] for each in self.contexts],
        )

    def locate(self, patches: Sequence[Patch]) -> tuple[Ints, Ints]:
        """Their images' rows, and their boxes."""
        rows = np.array([self.row_of[each.digest] for each in patches], int)
        return rows, np.array([each.box for each in patches], int).reshape(-1, 4)

    def patch(self, row: int, box: Ints) -> Patch:
        return Patch(self.digests[row], *box.tolist())

    def vectors(self, rows: Ints) -> Floats:
        """These images' cells, one under the other, at unit length."""
        return self.cells[rows].reshape(-1, self.cells.shape[-1]) / _unit(self.cells)

    def covered(self, rows: Ints, boxes: Ints, reach: float = 1) -> list[Floats]:
        """How much of each column, and of each row, of cells lies in each box."""
        return [
            cover(boxes[:, axis], boxes[:, axis + 2], self.sizes[rows, axis], self.side, reach)
            for axis in (0, 1)
        ]

    def inside(self, rows: Ints, boxes: Ints) -> Floats:
        """The direction of the mean cell in each box, which need not be a window."""
        across, down = self.covered(rows, boxes)
        ends = [
            end.tolist()
            for inside in (across > 0, down > 0)
            for end in (inside.argmax(axis=1), self.side - inside[:, ::-1].argmax(axis=1))
        ]
        sums = np.empty((len(rows), self.cells.shape[-1]), np.float32)
        for at, (row, left, right, top, bottom) in enumerate(zip(rows, *ends, strict=True)):
            cells = self.cells[row, top:bottom, left:right].astype(np.float32)
            sums[at] = down[at, top:bottom] @ (across[at, left:right] @ cells)
        return unit_rows(sums)

    def project(self, weights: Floats) -> Floats:
        """Every cell's `vectors` times these weights: (images, side, side)."""
        cells = self.cells.reshape(-1, self.cells.shape[-1])
        weights = (weights / _unit(cells)).astype(np.float32)
        products = [
            cells[start : start + _CELLS_IN_CACHE].astype(np.float32) @ weights
            for start in range(0, len(cells), _CELLS_IN_CACHE)
        ]
        return np.concatenate(products).reshape(self.cells.shape[:-1])


def _unit(cells: Floats | Ints) -> np.float32:
    return np.float32(_STEPS_IN_A_TYPICAL_VALUE * cells.shape[-1] ** 0.5)
