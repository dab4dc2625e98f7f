"""Negatives from the wild: the user's background images or, without any, the pool itself."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from training.arrays import Bools, Ints
from training.detectors.boxes import Patch, touching
from training.detectors.locator import Proposals
from training.detectors.patches import Patches
from training.detectors.windows import EVENLY_BY_SCALE, WINDOWS, windows

_LOOK_ALIKES, _STRAYS = 500, 200


@dataclass(frozen=True)
class Wild:
    look_alikes: Ints  # places among the proposals; from the pool, some are matches
    strays: list[Patch]  # random windows, clear of anything that may be the part
    is_clean: bool  # from background images

    @classmethod
    def draw(
        cls,
        patches: Patches,
        found: Proposals,
        aspect: float,
        taken: Sequence[Patch],
        is_background: Bools,
        seed: int,
    ) -> "Wild":
        """`taken` are the patches that anyone has spoken of."""
        rng, spoken_of = np.random.default_rng([seed, 0]), patches.locate(taken)
        is_clean = bool(is_background[found.rows].any())
        sources = np.flatnonzero(is_background[found.rows] == is_clean)
        # Drawn first and thinned after, so that one round's wild is nearly the next one's.
        drawn = rng.permutation(sources)[:_LOOK_ALIKES]
        look_alikes = drawn[~touching(found.rows[drawn], found.boxes[drawn], *spoken_of)]

        rows = rng.choice(found.rows[sources], _STRAYS)
        places = rng.choice(WINDOWS, _STRAYS, p=EVENLY_BY_SCALE)
        boxes = windows(patches.sizes[rows], aspect)[range(_STRAYS), places]
        is_near = touching(rows, boxes, found.rows, found.boxes) | touching(rows, boxes, *spoken_of)
        kept = is_clean | ~is_near
        return cls(look_alikes, list(map(patches.patch, rows[kept], boxes[kept])), is_clean)
