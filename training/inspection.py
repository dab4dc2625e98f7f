"""What a fit says beyond its labels: where an expert is needed, what is confused, who is good."""

from typing import NamedTuple

import numpy as np

from training.arrays import Floats, Ints
from training.evidence import Evidence
from training.state import Beliefs, State
from training.strategies.adaptive.inference import Posterior

_PAIRS, _EXAMPLES = 6, 3
_FEWEST_MIX_UPS = 0.5


class ConfusedPair(NamedTuple):
    classes: tuple[int, int]
    mix_ups: float  # how many of the two classes' images are expected to have the other's label
    images: list[int]  # those most torn between them


def doubt(state: State, beliefs: Beliefs) -> Floats:
    """The wrong labels that an expert's label on each row is expected to mend."""
    return np.asarray(state.sizes * np.maximum(1 - beliefs.confidence, 0))


def confused_pairs(state: State, classes: Ints, chances: Floats) -> list[ConfusedPair]:
    """The worst first. `classes` and `chances` are each image's likeliest."""
    rows = np.flatnonzero(~state.is_trusted)
    pair_of = np.sort(classes[rows, :2], axis=1) @ [state.classes, 1]
    runner_up = chances[rows, 1]
    pairs, number = np.unique(pair_of, return_inverse=True)
    mix_ups = np.bincount(number, runner_up)
    return [
        ConfusedPair(
            divmod(int(pairs[each]), state.classes),
            float(mix_ups[each]),
            rows[number == each][np.argsort(-runner_up[number == each])[:_EXAMPLES]].tolist(),
        )
        for each in np.argsort(-mix_ups)[:_PAIRS]
        if mix_ups[each] >= _FEWEST_MIX_UPS
    ]


def worker_rates(state: State, beliefs: Beliefs) -> dict[int, list[float]]:
    """Each voter's false-alarm and hit rates."""
    if isinstance(beliefs, Posterior):
        crowd = beliefs.crowd
    else:
        crowd = Evidence(state.answers, beliefs.prior).weigh(beliefs.prior, 2, state.trusted)
    return dict(zip(crowd.worker_ids.tolist(), crowd.worker_rates().tolist(), strict=True))
