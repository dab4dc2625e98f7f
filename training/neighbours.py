"""Which images look alike, by all the backbones together."""

from dataclasses import dataclass

import numpy as np

from training.arrays import Floats, Ints, members_of, spaced, unit_rows
from training.streaming import scan

NEIGHBOURS = 10
# Neighbours are sought among this many images at most, so the work grows as the data does.
_ANCHORS = 8000
# A large collection is searched district by district, each of about this many images.
DISTRICT = 512


@dataclass(frozen=True)
class Neighbourhoods:
    neighbours: Ints  # (images, NEIGHBOURS)
    smoothed: Floats  # each image averaged with its neighbours: more of its kind, less of its pose

    @classmethod
    def of(cls, rows: Floats, wanted: Ints | None = None) -> "Neighbourhoods":
        """The rows have unit length. Without `wanted`, it is of them all."""
        own = np.arange(len(rows)) if wanted is None else wanted
        anchors = spaced(len(rows), _ANCHORS)
        among, count = rows[anchors].T, max(1, min(NEIGHBOURS, len(anchors) // 8))

        def search(at: Ints, part: Floats) -> tuple[Ints, Floats]:
            similarity = part @ among
            similarity[own[at, None] == anchors] = -1
            found = anchors[np.argpartition(similarity, -count)[:, -count:]]
            return found, unit_rows(sum((rows[each] for each in found.T), part))

        return cls(*scan(rows, search, own))


def districts(guesses: Ints) -> list[Ints]:
    """Images with the same likeliest class go together: a common class's in several districts."""
    shuffled = np.random.default_rng(0).permutation(len(guesses))
    found: list[Ints] = []
    for members in members_of(guesses[shuffled], 0):
        for part in np.array_split(shuffled[members], max(1, -(-len(members) // DISTRICT))):
            if found and len(found[-1]) < DISTRICT // 2:
                part = np.concatenate([found.pop(), part])
            found.append(part)
    if len(found) > 1 and len(found[-1]) < DISTRICT // 2:
        found.append(np.concatenate([found.pop(), found.pop()]))
    return found
