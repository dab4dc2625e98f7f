"""Drawing an audit's sample, and the interval that its verdicts support."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import bdtr, bdtrc, bdtrik, betaincinv

from training.arrays import Bools, Floats, Ints

_ALPHA = 0.05
# Of a stratified sample, this share is spread equally over the classes and the rest by their size.
_EQUAL_SHARE = 0.5


@dataclass(frozen=True)
class Estimate:
    accuracy: float
    low: float
    high: float


def draw_sample(strata: Ints, size: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Rows in random order, and each one's weight. One stratum gives a simple random sample.

    It is systematic along a shuffled list of the strata, so every row has a known chance even
    when there are more strata than draws.
    """
    _, stratum, counts = np.unique(strata, return_inverse=True, return_counts=True)
    wish = _EQUAL_SHARE / (len(counts) * counts[stratum]) + (1 - _EQUAL_SHARE) / len(strata)
    chance = _capped(wish, min(size, len(strata)))
    order = np.lexsort((rng.random(len(strata)), rng.permutation(len(counts))[stratum]))
    marks = rng.random() + np.arange(min(size, len(strata)))
    rows = order[np.searchsorted(np.cumsum(chance[order]), marks).clip(max=len(order) - 1)]
    rows = rng.permutation(np.unique(rows))
    return rows, 1 / chance[rows]


def estimate(weights: Floats, right: Bools, skipped: Bools) -> Estimate | None:
    """A 95% interval that holds whatever the skipped images are: experts skip the hard ones.

    Unequal weights leave fewer effective draws (Kish's count), which widens it.
    """
    if skipped.all():
        return None
    draws = max(1, round(weights.sum() ** 2 / (weights**2).sum()))
    at_worst, at_best = (np.average(each, weights=weights) for each in (right, right | skipped))
    accuracy = float(np.average(right[~skipped], weights=weights[~skipped]))
    low = _lowest(round(at_worst * draws), draws)
    high = 1 - _lowest(round((1 - at_best) * draws), draws)
    return Estimate(accuracy, min(low, accuracy), max(high, accuracy))


@lru_cache(maxsize=4096)
def _lowest(successes: int, draws: int) -> float:
    """Blaker's (2000) lower limit: exact like Clopper-Pearson's, and never below it."""
    if not successes:
        return 0.0
    clopper_pearson = betaincinv(successes, draws - successes + 1, _ALPHA / 2)
    shares = np.linspace(clopper_pearson, successes / draws, 2000)
    upper_tail = bdtrc(successes - 1, draws, shares)
    # The largest lower tail that is no likelier than the upper one.
    last = np.ceil(np.nan_to_num(bdtrik(upper_tail, draws, shares))) - 1
    lower_tail = np.where(last < 0, 0, bdtr(last.clip(0, draws), draws, shares))
    return float(shares[max(0, int(np.argmax(upper_tail + lower_tail > _ALPHA)) - 1)])


def _capped(wish: Floats, total: int) -> Floats:
    """Chances in proportion to `wish` that sum to `total`, with none over one."""
    is_certain = np.zeros(len(wish), bool)
    while not is_certain.all():
        chance = np.where(
            is_certain, 1, wish * (total - is_certain.sum()) / wish[~is_certain].sum()
        )
        if chance.max() <= 1:
            return chance
        is_certain |= chance >= 1
    return np.ones(len(wish))
