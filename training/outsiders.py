"""Images of none of the classes.

An image's novelty is how far its neighbourhood lies from every expert-labelled one. The seeds,
each scored without itself, show what novelty members of the classes have. A pool is taken to hold
outsiders only as far as its own novelties go beyond theirs.
"""

import numpy as np
from scipy.special import expit

from training.arrays import Bools, Floats, Ints
from training.state import State

_MOST_LABELLED = 5000
_FEWEST_SEEDS = 10
# The gain in log likelihood that outsiders must bring before any are believed in.
_LEAST_EVIDENCE = 8.0
# In the members' standard deviations: where outsiders may begin, and how abruptly they do.
_EDGES = np.arange(0.5, 10, 0.05)
_STEEPNESS = 3.0
# This unlike every labelled image, an image is an outsider however few of them there are.
_ALIEN_SIMILARITY, _ALIEN_STEEPNESS = 0.15, 40


def outsider_chances(state: State, guesses: Ints) -> Floats:
    """`guesses` is each image's likeliest class."""
    is_member = state.is_seed & ~state.is_only_label
    if not state.settings.flag_unknowns or is_member.sum() < _FEWEST_SEEDS:
        return np.zeros(len(is_member))
    similarity = _similarity_to_labelled(state)
    novelty = np.log(1.01 - similarity)
    scaled = (novelty - np.median(novelty[is_member])) / max(novelty[is_member].std(), 1e-6)
    edge = _edge(scaled, is_member, np.where(state.is_trusted, state.trusted, guesses))
    chances = expit(_STEEPNESS * (scaled - edge))
    alien = min(_ALIEN_SIMILARITY, similarity[is_member].min() / 2)
    chances = np.maximum(chances, expit(_ALIEN_STEEPNESS * (alien - similarity)))
    return np.where(state.is_trusted, 0, chances.clip(max=0.999))


def _similarity_to_labelled(state: State) -> Floats:
    near = state.space.neighbourhoods
    labelled = np.flatnonzero(state.is_trusted)
    labelled = labelled[:: -(-len(labelled) // _MOST_LABELLED)]
    nearest, similarity = [], []
    for part in np.array_split(near.smoothed, -(-len(near.smoothed) // 2048)):
        to_labelled = part @ near.smoothed[labelled].T
        best = np.argpartition(-to_labelled, 1)[:, :2]
        nearest.append(labelled[best[:, 0]])
        similarity.append(np.take_along_axis(to_labelled, best, axis=1))
    first, second = np.concatenate(similarity).T
    own = np.arange(len(first))[:, None]
    around = np.hstack([own, near.neighbours])
    # A labelled image is scored as if it had no label, and so are its neighbours.
    is_itself = np.concatenate(nearest)[around] == own
    return np.where(is_itself, second[around], first[around]).mean(axis=1)


def _edge(novelty: Floats, is_seed: Bools, classes: Ints) -> float:
    """Seeds thin out among the images where outsiders begin; this fits where that is.

    Seeds are compared within their class: in a common one, members lie further from its few seeds.
    """

    def log_likelihood(edge: float) -> float:
        """Of which images are the seeds, if only members can be."""
        inside = expit(_STEEPNESS * (edge - novelty)) + 1e-30
        return float(np.log(inside / np.bincount(classes, inside)[classes])[is_seed].sum())

    best = max(_EDGES, key=log_likelihood)
    return best if log_likelihood(best) - log_likelihood(np.inf) >= _LEAST_EVIDENCE else np.inf
