"""From seeds, unlabelled images and answers to a posterior over each image's class."""

from dataclasses import dataclass, replace

import numpy as np

from training.arrays import Floats, Ints, one_hot
from training.classifier import NO_LABEL
from training.evidence import Crowd
from training.outsiders import outsider_chances
from training.state import Beliefs, State
from training.strategies.adaptive.clues import Clues
from training.strategies.adaptive.self_training import Model, SelfTraining
from training.strategies.without_crowd import fit_labels
from training.streaming import (
    Columns,
    Likeliest,
    Streamed,
    Table,
    held_if_small,
    likeliest,
    place_of,
    scan,
)

# A flag takes a label away, so it needs more than even odds.
_FLAG_CHANCE = 0.85


@dataclass(frozen=True)
class Posterior(Beliefs):
    """A row of `probabilities` falls short of one by the image's chance of being an outsider."""

    worth: Floats  # of a right label, for each class
    purity: Floats  # Σ worth × p², for each image
    impurity: Floats  # Σ worth × p × (1 − p)
    crowd: Crowd
    lure: Table
    model: Model


def infer(state: State) -> Posterior:
    is_twin = state.is_twin
    untwinned = replace(state, trusted=np.where(is_twin, NO_LABEL, state.trusted))
    lure = fit_labels(untwinned, untwinned.trusted).probabilities
    clues = Clues(untwinned, lure, outsider_chances(untwinned, likeliest(lure).classes[:, 0]))
    learnt = SelfTraining(clues).run()
    prior, crowd = learnt.prior, learnt.crowd

    worth = np.ones(state.classes, np.float32)
    if state.settings.balanced:
        sizes = learnt.unlabelled_sizes + 1
        worth = sizes.mean() / sizes

    def posterior(rows: Ints, prior: Floats) -> tuple[Floats, Floats]:
        chances, outside = clues.posterior(prior, clues.likelihood(crowd, rows), rows)
        twins = is_twin[rows]
        chances[twins], outside[twins] = one_hot(state.trusted[rows[twins]], state.classes), 0
        return chances, outside

    def decide(rows: Ints, prior: Floats) -> Columns:
        chances, outside = posterior(rows, prior)
        valued = chances * worth
        labels = valued.argmax(axis=1)
        confidence = chances[np.arange(len(rows)), labels]
        purity = np.vecdot(valued, chances)
        return labels, confidence, outside, purity, valued.sum(axis=1) - purity, *likeliest(chances)

    labels, confidence, outside, purity, impurity, *best = scan(prior, decide)
    is_flagged = outside > _FLAG_CHANCE
    probabilities = Streamed(
        (len(labels), state.classes),
        lambda rows: posterior(rows, prior[rows])[0],
        place_of(prior),
    )
    return Posterior(
        head=learnt.model.head(without=labels[:0]),
        probabilities=held_if_small(probabilities, state.classes),
        prior=prior,
        labels=np.where(is_flagged, NO_LABEL, labels),
        confidence=np.where(is_flagged, outside, confidence),
        outside=outside,
        exemplars=state.trusted,
        likeliest=Likeliest(*best),
        worth=worth,
        purity=purity,
        impurity=impurity,
        crowd=crowd,
        lure=lure,
        model=learnt.model,
    )
