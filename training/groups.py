"""Bursts and specimens. A group is one row to every strategy.

So it cannot straddle training and validation or be its own example, its frames share their
evidence, and it is paid for once.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from training.arrays import Bools, Floats, Ints, spans, unit_rows
from training.features.library import Source
from training.streaming import Streamed, Table, in_parts, scan


@dataclass(frozen=True)
class Groups:
    row_of: Ints  # for each image
    shown: Ints  # for each row, the image that stands for it
    features: Source  # one row a group

    @classmethod
    def of(cls, features: Source, group_ids: Ints, preferred: Bools) -> "Groups":
        """A group is shown by a `preferred` image if it has one, and then by its most typical."""
        _, row_of = np.unique(group_ids, return_inverse=True)
        images = np.arange(len(row_of))
        if row_of.max() == images.max():
            return cls(images, images, features)
        frames = _Frames(row_of)
        means = [frames.means(each) for each in features.embeddings]
        typical = sum(map(frames.typicality, features.embeddings))
        order = np.lexsort((-np.asarray(typical), ~preferred, row_of))
        shown = order[frames.bounds[:-1]]
        taught = None if features.taught is None else np.bincount(row_of, features.taught) > 0
        grouped = replace(features.view(shown), embeddings=means, taught=taught)
        return cls(row_of, shown, grouped.held_if_small())

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.row_of)


class _Frames:
    """Each group's images, read a few at a time however many it has."""

    def __init__(self, row_of: Ints) -> None:
        self._order = np.argsort(row_of, kind="stable")
        self.bounds = np.concatenate([[0], np.cumsum(np.bincount(row_of))])

    def means(self, embeddings: Table) -> Streamed:
        def rows_of(groups: Ints) -> Floats:
            sums = np.zeros((len(groups), embeddings.shape[1]), np.float32)
            for owner, images in self._parts(groups):
                cells = np.ones(len(owner), np.float32), (owner, np.arange(len(owner)))
                sums += csr_array(cells, shape=(len(groups), len(owner))) @ embeddings[images]
            return unit_rows(sums)

        return Streamed((len(self.bounds) - 1, embeddings.shape[1]), rows_of)

    def typicality(self, embeddings: Table) -> Floats:
        """Each image's likeness to its group's mean, where it has fellows."""
        typical = np.zeros(len(embeddings), np.float32)
        shared = np.flatnonzero(np.diff(self.bounds) > 1)

        def compare(at: Ints, means: Floats) -> tuple[()]:
            for owner, images in self._parts(shared[at]):
                typical[images] = (embeddings[images] * means[owner]).sum(axis=1)
            return ()

        scan(self.means(embeddings), compare, shared)
        return typical

    def _parts(self, groups: Ints) -> list[tuple[Ints, Ints]]:
        owner, places = spans(self.bounds[groups], self.bounds[groups + 1])
        return [(owner[at], self._order[places[at]]) for at in in_parts(np.arange(len(owner)), 1)]
