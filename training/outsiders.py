"""Images of none of the classes.

An image's novelty is how far its neighbourhood lies from every expert-labelled one. The seeds,
each scored without itself, show what novelty members of the classes have. A pool is taken to hold
outsiders only as far as its own novelties go beyond theirs.
"""

import numpy as np
from scipy.special import expit

from training.arrays import Bools, Floats, Ints, evenly, softmax, spaced
from training.neighbours import Neighbourhoods, districts
from training.state import State
from training.streaming import in_threads, is_large, scan

_MOST_LABELLED = 5000
# Of a large collection: the labelled images that are kept, and those that a district is held to.
_MOST_KEPT, _SHORTLIST = 20_000, 256
_FEWEST_SEEDS = 10
# In the members' standard deviations: where outsiders may begin, and how abruptly they do.
_EDGES = np.arange(0.5, 10, 0.05)
_STEEPNESS = 3.0
_NOVELTIES = np.arange(-4, 14, 0.05)
# Most edges lie beyond every image, so a clean pool is likelier than this to begin with.
_NO_EDGE = 0.25
_SEEDS_INSIDE = 0.9  # at least, each weighted by the images that it stands for
# This unlike every labelled image, an image is an outsider however few of them there are.
_ALIEN_SIMILARITY, _ALIEN_STEEPNESS = 0.15, 40


def outsider_chances(state: State, guesses: Ints) -> Floats:
    """`guesses` is each image's likeliest class."""
    is_member = state.is_seed & ~state.is_only_label
    if not state.settings.flag_unknowns or is_member.sum() < _FEWEST_SEEDS:
        return np.zeros(len(is_member))
    many = is_large(len(guesses))
    similarity = _by_district(state, guesses) if many else _all_together(state)
    novelty = np.log(1.01 - similarity)
    scaled = (novelty - np.median(novelty[is_member])) / max(novelty[is_member].std(), 1e-6)
    edges = _edge_chances(scaled, is_member, np.where(state.is_trusted, state.trusted, guesses))
    beyond = expit(_STEEPNESS * (_NOVELTIES[:, None] - _EDGES)) @ edges
    chances = np.interp(scaled, _NOVELTIES, beyond)
    alien = min(_ALIEN_SIMILARITY, similarity[is_member].min() / 2)
    chances = np.maximum(chances, expit(_ALIEN_STEEPNESS * (alien - similarity)))
    return np.where(state.is_trusted, 0, chances.clip(max=0.999))


def _all_together(state: State) -> Floats:
    near, labelled = state.space.neighbourhoods, np.flatnonzero(state.is_trusted)
    labelled = labelled[spaced(len(labelled), _MOST_LABELLED)]
    return _similarity(near, np.arange(len(state.trusted)), labelled, near.smoothed[labelled])


def _by_district(state: State, guesses: Ints) -> Floats:
    """Each is compared with the labels of its own classes, and with the likest of the others."""
    points, is_kept = state.space.joined, np.zeros(len(guesses), bool)
    is_kept[evenly(state.trusted, _MOST_KEPT)] = True

    def smoothed_labels(rows: Ints) -> Floats:
        return Neighbourhoods.of(points[rows], np.flatnonzero(is_kept[rows])).smoothed

    # As a reference a labelled image is at home in its class; as a query, wherever it is guessed.
    homes = districts(np.where(state.is_trusted, state.trusted, guesses))
    holding = [rows for rows in homes if is_kept[rows].any()]
    labelled = np.concatenate([rows[is_kept[rows]] for rows in holding])
    smoothed = np.concatenate(in_threads(smoothed_labels, holding))
    labels, similarity = state.trusted[labelled], np.empty(len(guesses), np.float32)

    def compare(rows: Ints) -> None:
        near = Neighbourhoods.of(points[rows])
        is_own = np.isin(labels, guesses[rows])
        listed = np.argsort(-(smoothed @ near.smoothed.mean(axis=0) + 2 * is_own))
        listed = listed[: min(is_own.sum() + _SHORTLIST, _MOST_LABELLED)]
        similarity[rows] = _similarity(near, rows, labelled[listed], smoothed[listed])

    in_threads(compare, districts(guesses))
    return similarity


def _similarity(near: Neighbourhoods, rows: Ints, labelled: Ints, smoothed: Floats) -> Floats:
    """Of the neighbourhoods of `rows` to the nearest of the `labelled`, which are `smoothed`."""

    def two_nearest(_: Ints, part: Floats) -> tuple[Ints, Floats, Floats]:
        to_labelled = part @ smoothed.T
        best = np.arange(len(part)), to_labelled.argmax(axis=1)
        first, to_labelled[best] = to_labelled[best], -1
        return labelled[best[1]], first, to_labelled.max(axis=1)

    nearest, first, second = scan(near.smoothed, two_nearest)
    around = np.hstack([np.arange(len(rows))[:, None], near.neighbours])
    # A labelled image is scored as if it had no label, and so are its neighbours.
    is_itself = nearest[around] == rows[:, None]
    return np.where(is_itself, second[around], first[around]).mean(axis=1)


def _edge_chances(novelty: Floats, is_seed: Bools, classes: Ints) -> Floats:
    """That outsiders begin at each edge, going by how the seeds thin out among the images there.

    Seeds are compared within their class: in a common one, members lie further from its few seeds.
    """
    seeds = np.flatnonzero(is_seed)

    def log_likelihood(edge: float) -> float:
        """Of which images are the seeds, if only members can be."""
        inside = expit(_STEEPNESS * (edge - novelty)) + 1e-30
        return float(np.log(inside[seeds] / np.bincount(classes, inside)[classes[seeds]]).sum())

    # Within classes, an edge below all of a common class's seeds would seem to fit as well as any.
    stands_for = np.bincount(classes)[classes[seeds]] / np.bincount(classes[seeds])[classes[seeds]]
    lowest = np.quantile(novelty[seeds], _SEEDS_INSIDE, weights=stands_for, method="inverted_cdf")
    evidence = [log_likelihood(each) if each > lowest else -np.inf for each in (*_EDGES, np.inf)]
    prior = np.append(np.full(len(_EDGES), (1 - _NO_EDGE) / len(_EDGES)), _NO_EDGE)
    return softmax(np.log(prior) + evidence)[:-1]
