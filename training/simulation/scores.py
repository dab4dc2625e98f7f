"""Scoring against the truth."""

import numpy as np
from sklearn.metrics import roc_auc_score

from training.arrays import Bools, Floats, Ints
from training.simulation.crowds import Confusion
from training.state import AGREE, Answers

_BINS = 15


def calibration_error(confidence: Floats, right: Bools) -> float:
    """Expected calibration error, over 15 bins of equal width."""
    bins = np.minimum(confidence * _BINS, _BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def macro_recall(right: Bools, truth: Ints) -> float:
    return float(np.mean([right[truth == each].mean() for each in np.unique(truth)]))


def confusion(answers: Answers, chance_right: Floats | Bools) -> Confusion:
    """As in the paper, "I don't know" counts with "disagree"."""
    agreed, right = answers.value == AGREE, chance_right.astype(float)
    parts = right[agreed], 1 - right[agreed], right[~agreed], 1 - right[~agreed]
    return Confusion(*(float(part.sum()) for part in parts))


def outsider_scores(chance: Floats, right: Bools, is_outsider: Bools) -> dict[str, float]:
    if not is_outsider.any():
        return {}
    return {
        "outsider_auroc": float(roc_auc_score(is_outsider, chance)),
        "outsiders_flagged": float(right[is_outsider].mean()),
    }
