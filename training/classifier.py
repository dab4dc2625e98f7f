"""The plain classifier: ridge regression on a labelled set, calibrated on trusted labels."""

import numpy as np
from scipy.sparse import csr_array

from training.arrays import Bools, Floats, Ints, one_hot, spaced
from training.calibration import Calibration, Judges
from training.head import Head
from training.space import Block, Space
from training.streaming import Streamed, Table, held_if_small, in_parts, rows_held

NO_LABEL = -1
_RIDGE = 0.3
_TYPICAL_SCALE = 16.0


class Fit:
    """Classes count equally, however many labels each has."""

    def __init__(self, space: Space, labels: Ints, classes: int, *, calibrate_on: Bools) -> None:
        self._space, self._labels, self._classes = space, labels, classes
        labelled = np.flatnonzero(labels != NO_LABEL)
        counts = np.bincount(labels[labelled], minlength=classes)
        self._class_weights = (counts.mean() / np.maximum(counts, 1)).astype(np.float32)
        solved = [self._solve(block, labelled) for block in space.blocks]
        self._inverses = [inverse for inverse, _ in solved]
        self._fits = [(solution[:-1], solution[-1]) for _, solution in solved]

        # Without its only label a class cannot be predicted, which says nothing of the fit.
        rows = labelled[calibrate_on[labelled] & (counts[labels[labelled]] > 1)]
        rows = rows[spaced(len(rows), rows_held(classes))]
        known = one_hot(labels[rows], classes)
        judges = Judges(rows, self._held_out(rows), known, np.zeros_like(known))
        self._calibration = Calibration.fit(judges, space.features.taught, _TYPICAL_SCALE)
        self._flat = np.zeros(classes, np.float32)

    @property
    def head(self) -> Head:
        return self._space.head(self._fits, self._calibration, self._flat)

    @property
    def probabilities(self) -> Table:
        """(images, classes), made anew. A labelled image's are from a fit without it."""

        def rows_of(rows: Ints) -> Floats:
            return self._calibration.probabilities(self._held_out(rows), self._flat, rows)

        return held_if_small(Streamed((len(self._space), self._classes), rows_of), self._classes)

    def risk(self, labels: Ints) -> float:
        """The loss that the fit minimises, on any labelled set."""
        labelled, total = np.flatnonzero(labels != NO_LABEL), 0.0
        for rows in in_parts(labelled, self._classes):
            errors = self._space.scores(self._fits, rows) - one_hot(labels[rows], self._classes)
            total += float((errors**2).sum(dtype=float))
        return total / len(labelled) / len(self._fits)

    def _solve(self, block: Block, labelled: Ints) -> tuple[Floats, Floats]:
        size = block.rows.shape[1] + 1
        gram, sums = _RIDGE * np.eye(size), np.zeros((self._classes, size))
        for part in in_parts(labelled, size):
            rows, labels = _with_ones(block.take(part)), self._labels[part]
            weights = self._class_weights[labels]
            gram += rows.T @ (weights[:, None] * rows)
            cells = weights, (labels, np.arange(len(part)))
            sums += csr_array(cells, shape=(self._classes, len(part))) @ rows
        inverse = np.linalg.inv(gram)
        return inverse.astype(np.float32), (inverse @ sums.T).astype(np.float32)

    def _held_out(self, rows: Ints) -> Floats:
        scores = self._space.scores(self._fits, rows)
        at = np.flatnonzero(self._labels[rows] != NO_LABEL)
        labels = self._labels[rows[at]]
        targets, weights = one_hot(labels, self._classes), self._class_weights[labels, None]
        for block, inverse, own in zip(self._space.blocks, self._inverses, scores, strict=True):
            points = _with_ones(block.take(rows[at]))
            leverage = weights * (points @ inverse * points).sum(axis=1, keepdims=True)
            own[at] = (own[at] - leverage * targets) / (1 - leverage)
        return scores


def _with_ones(rows: Floats) -> Floats:
    return np.hstack([rows, np.ones((len(rows), 1), np.float32)])
