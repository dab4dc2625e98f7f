"""Simulated workers. They and the scorer are the only ones that see the truth."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from training.arrays import Floats, Ints
from training.state import AGREE, DISAGREE, DONT_KNOW
from training.support import Question

WORKERS = 50


@dataclass(frozen=True)
class Confusion:
    """Figure 4 of the paper: agreement with right proposals (TP, FN) and wrong ones (FP, TN)."""

    true_positives: float
    false_positives: float
    false_negatives: float
    true_negatives: float

    def acceptance(self, is_right: bool) -> float:
        if is_right:
            return self.true_positives / (self.true_positives + self.false_negatives)
        return self.false_positives / (self.false_positives + self.true_negatives)

    def scores(self) -> dict[str, float | None]:
        hits, false_alarms, misses, rejections = vars(self).values()

        def ratio(part: float, rest: float) -> float | None:
            return part / (part + rest) if part + rest else None

        return {
            "precision": ratio(hits, false_alarms),
            "recall": ratio(hits, misses),
            "annotation_accuracy": ratio(hits + rejections, false_alarms + misses),
        }


class PerfectCrowd:
    def __init__(self, truth: Ints, seed: int, lure: Floats, confusion: Confusion | None) -> None:
        """`lure` is the seeds-only classifier's confidence, (images, classes)."""
        self._truth, self._seed, self._lure, self._confusion = truth, seed, lure, confusion
        self._rng = np.random.default_rng([seed, 1])
        self._skill = self._rng.standard_normal((WORKERS, 2))

    def answer(self, worker: int, question: Question) -> int:
        is_right = bool(self._truth[question.image] == question.proposed)
        agrees = self._rng.random() < self._acceptance(worker, question, is_right)
        return AGREE if agrees else DISAGREE

    def _acceptance(self, worker: int, question: Question, is_right: bool) -> float:
        return is_right


class PaperCrowd(PerfectCrowd):
    """Section 5.4: two fixed rates, and every answer independent."""

    # The paper does not give its counts, so these are the measured crowd's rates.
    DEFAULT = Confusion(90, 58, 10, 42)

    def _acceptance(self, worker: int, question: Question, is_right: bool) -> float:
        return (self._confusion or self.DEFAULT).acceptance(is_right)


class MeasuredCrowd(PerfectCrowd):
    """P(correct) = Φ(μ + worker + item), as fitted to 10,860 real checks of bird labels.

    The item effect is fixed for an image and a proposed class, so asking again repeats mistakes.
    """

    # μ, σ worker, σ item
    RIGHT = (1.85, 0.58, 0.83)
    WRONG = (-0.30, 0.54, 1.12)

    def _acceptance(self, worker: int, question: Question, is_right: bool) -> float:
        mean, by_worker, by_item = self.RIGHT if is_right else self._wrong(question)
        item = np.random.default_rng([self._seed, 2, question.image, question.proposed]).normal()
        correct = float(
            ndtr(mean + by_worker * self._skill[worker, int(is_right)] + by_item * item)
        )
        return correct if is_right else 1 - correct

    def _wrong(self, question: Question) -> tuple[float, float, float]:
        return self.WRONG


class HarshCrowd(MeasuredCrowd):
    """A tenth click at random and a tenth always agree. The rest say "I don't know" one time in
    ten, and are fooled more often the more the seeds-only classifier is."""

    # Real people accepted this share of wrong labels below 0.35, in between, and from 0.75.
    _CONFIDENCES, _FALSE_AGREEMENT = (0.35, 0.55, 0.75), (0.38, 0.59, 0.80)

    def answer(self, worker: int, question: Question) -> int:
        if worker < WORKERS // 10:
            return AGREE
        if worker < WORKERS // 5:
            return AGREE if self._rng.random() < 0.5 else DISAGREE
        return DONT_KNOW if self._rng.random() < 0.1 else super().answer(worker, question)

    def _wrong(self, question: Question) -> tuple[float, float, float]:
        _, by_worker, by_item = self.WRONG
        lure = self._lure[question.image, question.proposed]
        fooled = np.interp(lure, self._CONFIDENCES, self._FALSE_AGREEMENT)
        return -ndtri(fooled) * np.sqrt(1 + by_worker**2 + by_item**2), by_worker, by_item


CROWDS = {
    "measured": MeasuredCrowd,
    "harsh": HarshCrowd,
    "paper": PaperCrowd,
    "perfect": PerfectCrowd,
}
