"""A classifier for a collection that is too large to self-train on whole.

A working set is self-trained on, and its classifier teaches one more step on every image and
answer. That step needs only sums, so the images pass through a few at a time.
"""

from dataclasses import replace
from functools import reduce

import numpy as np

from training.arrays import Floats, Ints, evenly
from training.class_sizes import log_class_sizes
from training.discriminant import Tally
from training.state import State
from training.strategies.adaptive.clues import Clues
from training.strategies.adaptive.self_training import (
    Learnt,
    Model,
    SelfTraining,
    folds_of,
    tallies_of,
)
from training.streaming import Streamed, in_parts, in_threads, rows_held

_FEWEST_PER_CLASS = 6
# Of the working set, at most.
_TRUSTED_SHARE, _ANSWERED_SHARE = 0.5, 0.25


def learn_in_passes(clues: Clues) -> Learnt:
    state, space = clues.state, clues.state.space
    shape, working = (len(space), state.classes), _working_set(state)
    first = SelfTraining(
        Clues(state.take(working), clues.lure[working], clues.outside[working, 0])
    ).run()
    calibration = replace(first.model.calibration, taught=space.features.taught)
    teacher, teachers_sizes = first.model.fits(without=working[:0]), first.model.log_prior
    working_prior = first.prior
    del first

    def taught_prior(rows: Ints) -> Floats:
        prior = calibration.probabilities(space.scores(teacher, rows), teachers_sizes, rows)
        place = np.searchsorted(working, rows).clip(max=len(working) - 1)
        was_seen = working[place] == rows
        prior[was_seen] = working_prior[place[was_seen]]
        return prior

    crowd = clues.weigh(Streamed(shape, taught_prior), passes=3)

    def posterior(rows: Ints) -> Floats:
        return clues.posterior(taught_prior(rows), clues.likelihood(crowd, rows), rows)[0]

    def teaching_labels(rows: Ints) -> Floats:
        return clues.teaching_labels(posterior(rows), rows)

    counted = np.array([~state.is_seed, ~state.is_trusted])

    def tally(fold: Ints) -> tuple[list[Tally], Floats]:
        totals, sizes = [], np.zeros((2, state.classes), np.float32)
        for rows in in_parts(np.sort(fold), state.classes // 2 + 1):
            chances = posterior(rows)
            part = tallies_of(space, rows, clues.teaching_labels(chances, rows))
            totals = _added(totals, part) if totals else part
            sizes += counted[:, rows] @ chances
        return totals, sizes

    folds = folds_of(state)
    by_fold, sizes = zip(*in_threads(tally, folds), strict=True)
    totals, (pool_sizes, unlabelled_sizes) = reduce(_added, by_fold), np.sum(sizes, axis=0)
    log_prior = log_class_sizes(pool_sizes)
    # Shrunk as the working set's were, so that its calibration holds for them.
    fits = [
        [(total - part).fit(len(working)) for total, part in zip(totals, parts, strict=True)]
        for parts in by_fold
    ]
    fold_of = np.empty(len(space), int)
    for number, fold in enumerate(folds):
        fold_of[fold] = number

    def out_of_fold(rows: Ints) -> Floats:
        prior = np.empty((len(rows), state.classes), np.float32)
        for number in np.unique(fold_of[rows]):
            own = fold_of[rows] == number
            scores = space.scores(fits[number], rows[own])
            prior[own] = calibration.probabilities(scores, log_prior, rows[own])
        return prior

    prior = Streamed(shape, out_of_fold, fold_of)
    model = Model(space, totals, teaching_labels, calibration, log_prior, len(working))
    return Learnt(model, prior, clues.weigh(prior, passes=2), unlabelled_sizes)


def _working_set(state: State) -> Ints:
    """Expert labels of every class, answered images, and others. The same from round to round."""
    size = max(rows_held(state.classes), _FEWEST_PER_CLASS * state.classes)
    shuffled = np.random.default_rng(0).permutation(len(state.trusted))
    trusted = shuffled[evenly(state.trusted[shuffled], int(_TRUSTED_SHARE * size))]
    pool = shuffled[~state.is_trusted[shuffled]]
    answered = pool[np.isin(pool, state.answers.votes.image)][: int(_ANSWERED_SHARE * size)]
    others = pool[~np.isin(pool, answered)][: size - len(trusted) - len(answered)]
    return np.sort(np.concatenate([trusted, answered, others]))


def _added(some: list[Tally], others: list[Tally]) -> list[Tally]:
    return [one + other for one, other in zip(some, others, strict=True)]
