"""Expert-labelled images that are frames of one burst, though nobody said so."""

import numpy as np

from training.arrays import Bools, Ints, members_of
from training.streaming import Table

# Of the usual distance between two labelled images of one class.
_TWIN_DISTANCE = 0.3
_MOST_COMPARED = 2000


def later_twins(points: Table, labels: Ints) -> Bools:
    """All but the first of each set of twins. `points` are unit rows; negative labels are none.

    A label that is held out while its twin stays is always predicted well. That would make the
    classifier look certain, and every image without a labelled twin look like an outsider.
    """
    members = [rows[:_MOST_COMPARED] for rows in members_of(labels, 0) if len(rows)]
    distances = [1 - own @ own.T for own in map(points.__getitem__, members)]
    pairs = np.concatenate([each[np.triu_indices(len(each), 1)] for each in distances])
    is_twin = np.zeros(len(labels), bool)
    if len(pairs):
        limit = _TWIN_DISTANCE * np.median(pairs)
        for rows, each in zip(members, distances, strict=True):
            is_twin[rows] = np.tril(each < limit, -1).any(axis=1)
    return is_twin
