"""What is known of each image beside the classifier's view of it: labels, answers and novelty."""

import numpy as np

from training.arrays import Floats, Ints, one_hot
from training.classifier import NO_LABEL
from training.evidence import Crowd, Evidence
from training.state import State
from training.streaming import Table

# So that a rare class stays near its seeds among its common neighbours' soft labels.
_TRUSTED_WEIGHT = 2


class Clues:
    """Arrays of (images, classes) that come with `rows` are of those images alone."""

    def __init__(self, state: State, lure: Table, outside: Floats) -> None:
        """`lure` is the confidence of the expert labels' classifier."""
        self.state, self.lure = state, lure
        self.outside = outside[:, None].astype(np.float32)
        self.inside = 1 - self.outside
        self.weights = self.inside.copy()
        self.weights[state.is_trusted] = _TRUSTED_WEIGHT
        self._evidence = Evidence(state.answers, lure)

    def weigh(self, prior: Table, passes: int = 1) -> Crowd:
        cells = self._evidence.cells
        chance = self.inside[cells[0], 0] * prior[cells]
        return self._evidence.weigh_cells(chance, passes, self.state.trusted)

    def likelihood(self, crowd: Crowd, rows: Ints) -> Floats:
        labels, classes = self.state.trusted[rows], self.state.classes
        likelihood = crowd.likelihood((len(rows), classes), rows)
        likelihood[labels != NO_LABEL] = one_hot(labels[labels != NO_LABEL], classes)
        return likelihood

    def posterior(self, prior: Floats, likelihood: Floats, rows: Ints) -> tuple[Floats, Floats]:
        """The chance of each class, and of none."""
        joint = prior * likelihood
        joint *= self.inside[rows]
        total = joint.sum(axis=1, keepdims=True) + self.outside[rows]
        joint /= total
        return joint, (self.outside[rows] / total)[:, 0]
