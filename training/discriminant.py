"""A shrunk linear discriminant on soft labels, fitted so that no image scores itself."""

from collections.abc import Sequence

import numpy as np

from training.arrays import Floats, Ints
from training.space import Block
from training.streaming import in_parts, in_threads

# Added to the covariance's diagonal, whose mean is about 1 / 256. Few images need more.
_SHRINKAGE = 2e-4
_SHRINKAGE_IMAGES = 0.4


class Discriminant:
    """One backbone's. The covariance of all the rows needs no label, so it is inverted once.

    The within-class covariance is that less the class means' own, which Woodbury's identity
    applies with a solve as small as the number of classes, or of dimensions.
    """

    def __init__(
        self, block: Block, weights: Floats, folds: Sequence[Ints], shrunk_for: int
    ) -> None:
        """`weights` is (images, 1). Each image's labels must sum to its weight."""
        self._block, self._weights = block, weights
        self._shrinkage = _SHRINKAGE + _SHRINKAGE_IMAGES / shrunk_for
        scatters, totals = in_threads(self._scatter_of, folds), [weights[f].sum() for f in folds]
        self._scatter, self._total = np.sum(scatters, axis=0), sum(totals)
        self._inverses = list(map(self._inverse_without, scatters, totals))

    def out_of_fold(self, sums: Floats, counts: Floats) -> list[tuple[Floats, Floats]]:
        """For each fold, a fit to the others, whose scores of an image have a mean of zero.

        `sums` of the labelled rows are (folds, classes, dimensions), and `counts` of the labels.
        """
        others = list(zip(sums.sum(0) - sums, counts.sum(0) - counts, self._inverses, strict=True))
        return [
            (weights - weights.mean(axis=1, keepdims=True), bias - bias.mean())
            for weights, bias in in_threads(lambda each: _solve(*each), others)
        ]

    def fit(
        self, sums: Floats, counts: Floats, without: Ints, their_labels: Floats
    ) -> tuple[Floats, Floats]:
        """From all the folds, less some images."""
        return _solve(
            sums.sum(axis=0) - their_labels.T @ self._block.take(without),
            counts.sum(axis=0) - their_labels.sum(axis=0),
            self._inverse_without(self._scatter_of(without), self._weights[without].sum()),
        )

    def _scatter_of(self, images: Ints) -> Floats:
        def of_part(part: Ints) -> Floats:
            rows = np.sqrt(self._weights[part]) * self._block.take(part)
            return rows.T @ rows

        return np.asarray(sum(map(of_part, in_parts(images, 1))))

    def _inverse_without(self, scatter: Floats, weight: float) -> Floats:
        covariance = (self._scatter - scatter) / (self._total - weight)
        ridge = self._shrinkage * np.eye(len(covariance), dtype=np.float32)
        return np.linalg.inv(covariance + ridge)


def _solve(sums: Floats, counts: Floats, inverse: Floats) -> tuple[Floats, Floats]:
    """(dimensions, classes) weights, and their bias."""
    means = sums / np.maximum(counts, 1e-3)[:, None]
    whitened, shared = means @ inverse, means.T * (counts / counts.sum())
    identity = np.eye(min(means.shape), dtype=np.float32)
    if len(means) <= len(inverse):
        weights = np.linalg.solve(identity - whitened @ shared, whitened)
    else:
        weights = whitened @ np.linalg.inv(identity - shared @ whitened)
    return weights.T, -(weights * means).sum(axis=1) / 2
