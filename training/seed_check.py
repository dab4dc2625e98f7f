"""Choosing the first images to label, and doubting the labels that were given."""

from typing import NamedTuple

import numpy as np

from training.arrays import Bools, Floats, Ints, chunks
from training.state import State
from training.streaming import Table, scan
from training.support import COPY_CORRELATION, fingerprints

STARTERS = 48
_MOST_CLUSTERS, _SAMPLE = 400, 5000
_MOST_LISTED = 24
# Of thumbnails. To a backbone, any two photographs of a distinctive species can be twins.
_SAME_SCENE = 0.4
# With five seeds a class, a right label is often second best, but seldom this far behind.
_SUSPECT_ODDS = 20


class Suspect(NamedTuple):
    image: int
    label: int
    likelier: int
    chance: float


def varied(points: Table, is_labelled: Bools) -> list[int]:
    """A typical row of each of the largest clusters that hold no label yet."""
    pool = np.flatnonzero(~is_labelled)
    pool = pool[:: max(1, -(-len(pool) // _SAMPLE))]
    if len(pool) <= STARTERS:
        return list(pool.tolist())
    from sklearn.cluster import KMeans

    count = min(STARTERS + int(is_labelled.sum()), _MOST_CLUSTERS, len(pool))
    clusters = KMeans(count, n_init=1, max_iter=20, random_state=0).fit(points[pool])
    labels_in = np.zeros(count, int)
    if is_labelled.any():
        labels_in = np.bincount(clusters.predict(points[is_labelled]), minlength=count)
    sizes = np.bincount(clusters.labels_, minlength=count)
    typical = pool[clusters.transform(points[pool]).argmin(axis=0)]
    return list(dict.fromkeys(typical[np.lexsort((-sizes, labels_in))].tolist()))[:STARTERS]


def suspects(state: State, unseen: Table) -> list[Suspect]:
    """The labels that `unseen`, each image's chances from a fit without it, firmly disputes."""
    rows = np.flatnonzero(state.is_trusted & ~state.is_only_label)
    labels = state.trusted[rows]

    def compare(at: Ints, chances: Floats) -> tuple[Ints, Floats, Floats]:
        return chances.argmax(axis=1), chances.max(axis=1), chances[np.arange(len(at)), labels[at]]

    likelier, chance, own = scan(unseen, compare, rows)
    odds = chance / own
    return [
        Suspect(int(rows[each]), int(labels[each]), int(likelier[each]), float(chance[each]))
        for each in np.argsort(-odds)[:_MOST_LISTED]
        if odds[each] > _SUSPECT_ODDS
    ]


def duplicates(state: State) -> list[tuple[int, int]]:
    """Labelled images that are copies of an earlier one, or frames of the same burst."""
    rows: Ints = np.flatnonzero(state.is_trusted)
    prints, points = fingerprints(state.space.features.thumbnails[rows]), state.space.joined[rows]
    pairs = []
    for part in map(np.array, chunks(range(len(rows)), 1024)):
        is_earlier = np.arange(len(rows)) < part[:, None]
        is_copy = (prints[part] @ prints.T >= COPY_CORRELATION) & is_earlier
        pairs += [(is_copy[each].argmax(), part[each]) for each in np.flatnonzero(is_copy.any(1))]
    copies = {later for _, later in pairs}
    for twin in set(np.flatnonzero(state.is_twin[rows])) - copies:
        fellows = np.flatnonzero(state.trusted[rows[:twin]] == state.trusted[rows[twin]])
        first = fellows[(points[fellows] @ points[twin]).argmax()]
        if prints[first] @ prints[twin] >= _SAME_SCENE:
            pairs.append((first, twin))
    return [(int(rows[first]), int(rows[later])) for first, later in pairs[:_MOST_LISTED]]
