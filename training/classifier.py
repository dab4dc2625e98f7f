"""The plain classifier: ridge regression on a labelled set, calibrated on trusted labels."""

from dataclasses import dataclass

import numpy as np

from training.arrays import Bools, Floats, Ints, one_hot
from training.calibration import Calibration, Judges
from training.head import Head
from training.space import Space

NO_LABEL = -1
_RIDGE = 0.3
_TYPICAL_SCALE = 16.0


@dataclass(frozen=True)
class Fit:
    head: Head
    probabilities: Floats  # (images, classes); a labelled image's are from a fit without it
    _scores: Floats

    def risk(self, labels: Ints) -> float:
        """The loss that the fit minimises, on any labelled set."""
        rows = labels != NO_LABEL
        targets = one_hot(labels[rows], self._scores.shape[2])
        return float(((self._scores[:, rows] - targets) ** 2).sum(axis=2).mean())


def fit_classifier(space: Space, labels: Ints, classes: int, *, calibrate_on: Bools) -> Fit:
    """Classes count equally, however many labels each has."""
    labelled = np.flatnonzero(labels != NO_LABEL)
    targets = one_hot(labels[labelled], classes)
    counts = targets.sum(axis=0)
    weights = counts.mean() / counts[labels[labelled], None]

    fits, scores, held_out = [], [], []
    for block in space.blocks:
        rows = np.hstack([block.rows[labelled], np.ones_like(weights)])
        inverse = np.linalg.inv(rows.T @ (weights * rows) + _RIDGE * np.eye(rows.shape[1]))
        solved = (weights * rows) @ inverse.astype(np.float32)
        solution = solved.T @ targets
        fits.append((solution[:-1], solution[-1]))
        scores.append(block.rows @ solution[:-1] + solution[-1])
        leverage = (solved * rows).sum(axis=1, keepdims=True)
        held_out.append(scores[-1].copy())
        held_out[-1][labelled] = (scores[-1][labelled] - leverage * targets) / (1 - leverage)

    # Without its only label a class cannot be predicted, which says nothing of the fit.
    rows = labelled[calibrate_on[labelled] & (counts[labels[labelled]] > 1)]
    known, flat = one_hot(labels[rows], classes), np.zeros(classes, np.float32)
    judges = Judges(rows, known, np.zeros_like(known))
    unseen = np.array(held_out)
    calibration = Calibration.fit(unseen, judges, space.features.taught, _TYPICAL_SCALE)
    probabilities = calibration.probabilities(unseen, flat)
    return Fit(space.head(fits, calibration, flat), probabilities, np.array(scores))
