"""Simulated workers. They and the scorer are the only ones that see the truth."""

import numpy as np
from scipy.special import ndtr

from training.arrays import Ints
from training.state import AGREE, DISAGREE
from training.support import Question

WORKERS = 50


class MeasuredCrowd:
    """P(correct) = Φ(μ + worker + item), as fitted to 10,860 real checks of bird labels.

    The item effect is fixed for an image and a proposed class, so asking again repeats mistakes.
    """

    # μ, σ worker, σ item
    RIGHT = (1.85, 0.58, 0.83)
    WRONG = (-0.30, 0.54, 1.12)

    def __init__(self, truth: Ints, seed: int) -> None:
        self._truth, self._seed = truth, seed
        self._rng = np.random.default_rng([seed, 1])
        self._skill = self._rng.standard_normal((WORKERS, 2))

    def answer(self, worker: int, question: Question) -> int:
        is_right = bool(self._truth[question.image] == question.proposed)
        mean, by_worker, by_item = self.RIGHT if is_right else self.WRONG
        item = np.random.default_rng([self._seed, 2, question.image, question.proposed]).normal()
        score = mean + by_worker * self._skill[worker, int(is_right)] + by_item * item
        is_correct = self._rng.random() < ndtr(score)
        return AGREE if is_correct == is_right else DISAGREE


CROWDS = {"measured": MeasuredCrowd}
