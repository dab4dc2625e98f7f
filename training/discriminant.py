"""A shrunk linear discriminant on soft labels, fitted so that no image scores itself."""

from collections.abc import Sequence

import numpy as np

from training.arrays import Floats, Ints

# Added to the covariance's diagonal, whose mean is about 1 / 256. Few images need more.
_SHRINKAGE = 2e-4
_SHRINKAGE_IMAGES = 0.4


class Discriminant:
    """One backbone's. The covariance of all the rows needs no label, so it is inverted once.

    The within-class covariance is that less the class means' own, which Woodbury's identity
    applies with a solve as small as the number of classes.
    """

    def __init__(self, rows: Floats, weights: Floats, folds: Sequence[Ints]) -> None:
        """`weights` is (images, 1). Each image's labels must sum to its weight."""
        self._rows, self._weights, self._folds = rows, weights, folds
        self._parts = [rows[fold] for fold in folds]
        self._scatter = rows.T @ (weights * rows)
        self._inverses = np.array([self._inverse_without(fold) for fold in folds])

    def out_of_fold(self, labels: Floats) -> Floats:
        """(images, classes) scores, each from the folds that the image is not in."""
        sums = np.array(
            [labels[fold].T @ part for fold, part in zip(self._folds, self._parts, strict=True)]
        )
        counts = np.array([labels[fold].sum(axis=0) for fold in self._folds])
        weights, biases = _solve(
            sums.sum(axis=0) - sums, counts.sum(axis=0) - counts, self._inverses
        )
        scores = np.empty_like(labels)
        for fold, part, weight, bias in zip(self._folds, self._parts, weights, biases, strict=True):
            scores[fold] = part @ weight.T + bias
        return scores - scores.mean(axis=1, keepdims=True)

    def fit(self, labels: Floats, without: Ints) -> tuple[Floats, Floats]:
        """(dimensions, classes) weights and their bias, from all the images but some."""
        rows = self._rows[without]
        sums = labels.T @ self._rows - labels[without].T @ rows
        counts = labels.sum(axis=0) - labels[without].sum(axis=0)
        weights, bias = _solve(sums, counts, self._inverse_without(without))
        return weights.T, bias

    def _inverse_without(self, images: Ints) -> Floats:
        rows, weights = self._rows[images], self._weights[images]
        covariance = (self._scatter - rows.T @ (weights * rows)) / (
            self._weights.sum() - weights.sum()
        )
        shrinkage = _SHRINKAGE + _SHRINKAGE_IMAGES / len(self._rows)
        return np.linalg.inv(covariance + shrinkage * np.eye(len(covariance), dtype=np.float32))


def _solve(sums: Floats, counts: Floats, inverse: Floats) -> tuple[Floats, Floats]:
    means = sums / np.maximum(counts, 1e-3)[..., None]
    whitened = means @ inverse
    share = (counts / counts.sum(axis=-1, keepdims=True))[..., None, :]
    between = whitened @ means.swapaxes(-1, -2) * share
    weights = np.linalg.solve(np.eye(counts.shape[-1], dtype=np.float32) - between, whitened)
    return weights, -(weights * means).sum(axis=-1) / 2
