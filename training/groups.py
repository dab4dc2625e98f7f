"""Bursts and specimens. A group is one row to every strategy.

So it cannot straddle training and validation or be its own example, its frames share their
evidence, and it is paid for once.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from training.arrays import Bools, Ints, unit_rows
from training.features.library import Features


@dataclass(frozen=True)
class Groups:
    row_of: Ints  # for each image
    shown: Ints  # for each row, the image that stands for it
    features: Features  # one row a group

    @classmethod
    def of(cls, features: Features, group_ids: Ints, preferred: Bools) -> "Groups":
        """A group is shown by a `preferred` image if it has one, and then by its most typical."""
        _, row_of = np.unique(group_ids, return_inverse=True)
        images = np.arange(len(row_of))
        if row_of.max() == images.max():
            return cls(images, images, features)
        summing = csr_array((np.ones(len(images), np.float32), (row_of, images)))
        means = [unit_rows(summing @ each) for each in features.embeddings]
        typical = sum(
            (each * mean[row_of]).sum(axis=1)
            for each, mean in zip(features.embeddings, means, strict=True)
        )
        order = np.lexsort((-np.asarray(typical), ~preferred, row_of))
        shown = order[np.unique(row_of[order], return_index=True)[1]]
        taught = None if features.taught is None else summing @ features.taught > 0
        return cls(row_of, shown, replace(features.take(shown), embeddings=means, taught=taught))

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.row_of)
