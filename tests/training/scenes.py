"""Generated patches: noise, with square parts of a few look-alike kinds on it."""

from dataclasses import dataclass

import numpy as np

from training.arrays import unit_rows
from training.detectors.boxes import Patch
from training.detectors.evidence import Exemplar
from training.detectors.patches import Patches, compact
from training.detectors.settings import Backbones
from training.simulation.detection import Truth

SIDE, CHANNELS, CELL, KINDS = 12, 24, 20, 4
_looks = np.random.default_rng(0).normal(size=(KINDS + 2, CHANNELS))
# The kinds differ little, except for the last, which shares nothing with the others.
LOOKS = np.vstack([_looks[-1] + 0.35 * _looks[:KINDS], _looks[-2]])


@dataclass(frozen=True)
class Scenes:
    patches: Patches
    parts: list[tuple[int, Patch]]

    def truth(self, *kinds):
        boxes = {}
        for kind, patch in self.parts:
            if kind in kinds:
                boxes.setdefault(patch.digest, []).append(patch)
        return Truth(boxes)

    def exemplars(self, kind, count=3, pose="default"):
        return [Exemplar(patch, pose) for own, patch in self.parts if own == kind][:count]


def scenes(kinds, seed=0):
    """An image for each entry: a kind, a pair of kinds side by side, or () for an empty one."""
    rng = np.random.default_rng(seed)
    cells = rng.normal(size=(len(kinds), SIDE, SIDE, CHANNELS))
    digests, parts = [rng.bytes(32).hex() for _ in kinds], []
    for row, own in enumerate(kinds):
        for half, kind in enumerate(np.atleast_1d(own)):
            side = rng.integers(3, 5)
            x, y = half * (SIDE - side), rng.integers(SIDE - side)
            cells[row, y : y + side, x : x + side] += LOOKS[kind] + 0.4 * rng.normal(size=CHANNELS)
            parts.append((kind, Patch(digests[row], *(CELL * int(n) for n in (x, y, side, side)))))
    contexts = [unit_rows(rng.normal(size=(len(kinds), 8))).astype(np.float32)]
    sizes = np.full((len(kinds), 2), SIDE * CELL)
    return Scenes(Patches(Backbones(), digests, sizes, compact(cells), contexts), parts)
