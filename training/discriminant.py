"""A shrunk linear discriminant on soft labels, fitted so that no image scores itself."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from training.arrays import Floats, Ints
from training.streaming import in_threads

# Added to the covariance's diagonal, whose mean is about 1 / 256. Few images need more.
_SHRINKAGE = 2e-4
_SHRINKAGE_IMAGES = 0.4


@dataclass(frozen=True)
class Tally:
    """All that a fit needs to know of some images, in one backbone's directions."""

    scatter: Floats  # (dimensions, dimensions)
    sums: Floats  # (classes, dimensions)
    counts: Floats  # (classes,)

    @classmethod
    def of(cls, rows: Floats, labels: Floats) -> "Tally":
        weights = labels.sum(axis=1, keepdims=True)
        return cls(rows.T @ (weights * rows), labels.T @ rows, labels.sum(axis=0))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*map(np.add, vars(self).values(), vars(other).values()))

    def __sub__(self, other: "Tally") -> "Tally":
        return Tally(*map(np.subtract, vars(self).values(), vars(other).values()))

    def fit(self, images: int) -> tuple[Floats, Floats]:
        """(dimensions, classes) weights and their bias, shrunk as for so many images."""
        inverse = _shrunk_inverse(self.scatter / self.counts.sum(), images)
        weights, bias = _solve(self.sums, self.counts, inverse)
        return weights.T, bias


class Discriminant:
    """One backbone's. The covariance of all the rows needs no label, so it is inverted once.

    The within-class covariance is that less the class means' own, which Woodbury's identity
    applies with a solve as small as the number of classes, or of dimensions.
    """

    def __init__(self, rows: Floats, weights: Floats, folds: Sequence[Ints]) -> None:
        """`weights` is (images, 1). Each image's labels must sum to its weight."""
        self._folds, self._parts = folds, [rows[fold] for fold in folds]
        scatter = rows.T @ (weights * rows)
        self._inverses = [
            _shrunk_inverse(
                (scatter - part.T @ (weights[fold] * part)) / (weights.sum() - weights[fold].sum()),
                len(rows),
            )
            for fold, part in zip(folds, self._parts, strict=True)
        ]

    def out_of_fold(self, labels: Sequence[Floats], scores: Floats) -> None:
        """Fills (images, classes) scores, each from the folds that the image is not in.

        `labels` has an array for each fold.
        """
        folds = range(len(self._folds))
        sums = in_threads(lambda fold: labels[fold].T @ self._parts[fold], folds)
        counts = [each.sum(axis=0) for each in labels]
        all_sums, all_counts = sum(sums), sum(counts)

        def score(fold: int) -> None:
            weights, bias = _solve(
                all_sums - sums[fold], all_counts - counts[fold], self._inverses[fold]
            )
            # Each image's scores have a mean of zero.
            own = self._parts[fold] @ (weights - weights.mean(axis=0)).T
            own += bias - bias.mean()
            scores[self._folds[fold]] = own

        in_threads(score, folds)


def _shrunk_inverse(covariance: Floats, images: int) -> Floats:
    shrinkage = _SHRINKAGE + _SHRINKAGE_IMAGES / images
    return np.linalg.inv(covariance + shrinkage * np.eye(len(covariance), dtype=np.float32))


def _solve(sums: Floats, counts: Floats, inverse: Floats) -> tuple[Floats, Floats]:
    means = sums / np.maximum(counts, 1e-3)[:, None]
    whitened, shared = means @ inverse, means.T * (counts / counts.sum())
    identity = np.eye(min(means.shape), dtype=np.float32)
    if len(means) <= len(inverse):
        weights = np.linalg.solve(identity - whitened @ shared, whitened)
    else:
        weights = whitened @ np.linalg.inv(identity - shared @ whitened)
    return weights, -(weights * means).sum(axis=1) / 2
