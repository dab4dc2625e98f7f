"""Which images look alike, by all the backbones together."""

from dataclasses import dataclass

import numpy as np

from training.arrays import Floats, Ints, chunks, unit_rows

NEIGHBOURS = 10
# Neighbours are sought among this many images at most, so the work grows as the data does.
_ANCHORS = 8000
_CHUNK = 2048


@dataclass(frozen=True)
class Neighbourhoods:
    neighbours: Ints  # (images, NEIGHBOURS)
    smoothed: Floats  # each image averaged with its neighbours: more of its kind, less of its pose

    @classmethod
    def of(cls, rows: Floats) -> "Neighbourhoods":
        """The rows have unit length."""
        anchors = np.arange(len(rows))[:: -(-len(rows) // _ANCHORS)]
        count = max(1, min(NEIGHBOURS, len(anchors) // 8))
        neighbours, smoothed = np.empty((len(rows), count), int), rows.copy()
        for part in map(np.array, chunks(range(len(rows)), _CHUNK)):
            similarity = np.where(part[:, None] == anchors, -1, rows[part] @ rows[anchors].T)
            neighbours[part] = anchors[np.argpartition(-similarity, count - 1)[:, :count]]
            smoothed[part] += rows[neighbours[part]].sum(axis=1)
        return cls(neighbours, unit_rows(smoothed))
