"""Unknown images gathered with their like."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from training.arrays import Floats, Ints, members_of, spaced, unit_rows
from training.state import State
from training.streaming import Table, scan

_MOST_LINKED = 4000
_DEFAULT_SPREAD = 0.5
_COMPACT_DIMENSIONS = 128


def cluster(state: State, rows: Ints) -> list[Ints]:
    """As tight as the classes; the largest first, each with its most typical rows first."""
    points = state.space.joined
    sample = points[rows[spaced(len(rows), _MOST_LINKED)]]
    if len(sample) < 2:
        return [rows] if len(rows) else []
    linked = fcluster(linkage(sample, "average", "cosine"), _class_spread(state), "distance")
    centres = unit_rows(
        np.array([sample[linked == each].mean(axis=0) for each in np.unique(linked)])
    )

    def closest(_: Ints, part: Floats) -> tuple[Ints, Floats]:
        similarity = part @ centres.T
        return similarity.argmax(axis=1), similarity.max(axis=1)

    nearest, similarity = scan(points, closest, rows)
    order = np.argsort(-similarity)
    found = (rows[order[each]] for each in members_of(nearest[order], 0) if len(each))
    return sorted(found, key=len, reverse=True)


def compact(points: Table) -> Floats:
    """Unit rows in float16, small enough to be searched within a request."""
    from sklearn.utils.extmath import randomized_svd

    sample = points[spaced(len(points), _MOST_LINKED)]
    basis = randomized_svd(sample, min(_COMPACT_DIMENSIONS, *sample.shape), random_state=0)[2]
    return scan(points, lambda _, part: (unit_rows(part @ basis.T).astype(np.float16),))[0]


def most_similar(points: Table, row: int, count: int) -> tuple[Ints, Floats]:
    """So many other rows, the likest first, with their cosine similarities."""
    query = points[row]
    (similarity,) = scan(points, lambda _, part: (part @ query,))
    least = np.partition(similarity, last := max(0, len(points) - count - 1))[last]
    best = np.flatnonzero(similarity >= least)
    order = best[np.argsort(-similarity[best], kind="stable")]
    order = order[order != row][:count]
    return order, similarity[order]


def _class_spread(state: State) -> float:
    """The mean cosine distance between two expert-labelled images of one class, at its median."""
    spreads = []
    for rows in members_of(state.trusted, state.classes):
        members = state.space.joined[rows]
        if (count := len(members)) > 1:
            spreads.append(1 - ((members.sum(axis=0) ** 2).sum() - count) / (count * (count - 1)))
    return float(np.median(spreads)) if spreads else _DEFAULT_SPREAD
