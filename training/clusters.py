"""Unknown images gathered with their like."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.utils.extmath import randomized_svd

from training.arrays import Floats, Ints, unit_rows
from training.state import State

_MOST_LINKED = 4000
_DEFAULT_SPREAD = 0.5
_COMPACT_DIMENSIONS = 128


def cluster(state: State, rows: Ints) -> list[Ints]:
    """As tight as the classes; the largest first, each with its most typical rows first."""
    points = state.space.joined[rows]
    sample = points[:: max(1, -(-len(points) // _MOST_LINKED))]
    if len(sample) < 2:
        return [rows] if len(rows) else []
    linked = fcluster(linkage(sample, "average", "cosine"), _class_spread(state), "distance")
    centres = unit_rows(
        np.array([sample[linked == each].mean(axis=0) for each in np.unique(linked)])
    )
    similarity = points @ centres.T
    order = np.argsort(-similarity.max(axis=1))
    nearest = similarity.argmax(axis=1)[order]
    return sorted(
        (rows[order[nearest == each]] for each in np.unique(nearest)), key=len, reverse=True
    )


def compact(points: Floats) -> Floats:
    """Unit rows that are small enough to be searched within a request."""
    sample = points[:: -(-len(points) // _MOST_LINKED)]
    basis = randomized_svd(sample, min(_COMPACT_DIMENSIONS, *sample.shape), random_state=0)[2]
    return unit_rows(points @ basis.T)


def most_similar(points: Floats, row: int) -> tuple[Ints, Floats]:
    """The other rows, the likest first, with their cosine similarities."""
    similarity = points @ points[row]
    order = np.argsort(-similarity, kind="stable")
    order = order[order != row]
    return order, similarity[order]


def _class_spread(state: State) -> float:
    """The mean cosine distance between two expert-labelled images of one class, at its median."""
    spreads = []
    for category in range(state.classes):
        members = state.space.joined[state.trusted == category]
        if (count := len(members)) > 1:
            spreads.append(1 - ((members.sum(axis=0) ** 2).sum() - count) / (count * (count - 1)))
    return float(np.median(spreads)) if spreads else _DEFAULT_SPREAD
