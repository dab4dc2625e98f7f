"""A classifier from the seeds, the unlabelled images and the answers."""

from dataclasses import dataclass, replace

import numpy as np

from training import streaming
from training.arrays import Bools, Floats, Ints, evenly, spaced
from training.calibration import Calibration, Judges, scale_for
from training.class_sizes import log_class_sizes
from training.classifier import NO_LABEL
from training.evidence import Crowd
from training.head import Head
from training.state import State
from training.strategies.adaptive.clues import Clues
from training.strategies.adaptive.lessons import Classroom, Lesson, deal_folds
from training.strategies.without_crowd import fit_labels
from training.streaming import Table, is_large, likeliest, rows_held

# Self-training drifts if it runs on, so every fit starts from the seeds and takes few steps.
_STEPS = 4
_RERUNS = 5
# How far, in natural logs, the evidence may move the overall scale: when teaching, and at the end.
_TEACHING_SPREAD, _FINAL_SPREAD = 0.1, 1.0
_SHARPNESS_SAMPLE = 1000
# With fewer images of each class, self-training gets less far and ends too unsure of itself.
WORKING_PER_CLASS = 100
_ENOUGH_BLIND_LABELS = 1500
# Of a sample, at most: expert-labelled images, and then answered ones in the rest.
_TRUSTED_SHARE, _ANSWERED_SHARE = 0.5, 0.25


@dataclass(frozen=True)
class Model:
    """The last step of self-training, from which a head can be fitted without some images."""

    lesson: Lesson
    calibration: Calibration
    log_prior: Floats

    def head(self, without: Ints) -> Head:
        fits = self.lesson.fits(without)
        return self.lesson.room.space.head(fits, self.calibration, self.log_prior)


@dataclass(frozen=True)
class Learnt:
    model: Model
    prior: Table  # from the other folds, so that an image's own answers count only once
    crowd: Crowd
    unlabelled_sizes: Floats  # of each class


@dataclass(frozen=True)
class _Step:
    crowd: Crowd
    calibration: Calibration
    log_prior: Floats


class SelfTraining:
    """A large collection takes the steps on a working set, and then one more on every image."""

    def __init__(self, clues: Clues) -> None:
        self._clues, self._state = clues, clues.state
        state = clues.state
        self._is_large = is_large(len(state.trusted), state.classes)
        self._fold_of = deal_folds(state.trusted)
        size = max(streaming.MOST_ROWS, WORKING_PER_CLASS * state.classes)
        self._working = _sample(state, np.ones(len(state.trusted), bool), size)
        self._room = self._classroom(self._working)
        # Seeds are picked class by class, so how common a class is has no bearing on them.
        self._counted = np.column_stack([~state.is_seed, ~state.is_trusted]).astype(np.float32)

    def run(self) -> Learnt:
        clues, state, taught = self._clues, self._state, self._state.space.features.taught
        is_judge = state.is_trusted
        is_judge[state.answers.votes.image] = True
        most = rows_held(state.classes) // (2 if self._is_large else 1)
        judged = _sample(state, is_judge & ~state.is_only_label, most)
        # Teaching by blurred labels blurs the next ones more, so the sharpness is held steady.
        sharpness = np.average(likeliest(clues.lure).chances[:, 0], weights=clues.inside[:, 0])
        sample = spaced(len(state.trusted), _SHARPNESS_SAMPLE)

        prior, steps = clues.lure, []
        for _ in range(_STEPS):
            crowd = clues.weigh(prior)
            lesson = self._teach(self._room, prior, crowd)
            unseen, log_prior = lesson.out_of_fold(), log_class_sizes(lesson.sizes[0])
            either_way = clues.inside[judged] * clues.likelihood(crowd, judged)
            either_way += clues.outside[judged]
            sizes = self._counted[judged, :1] * log_prior
            judges = Judges(judged, unseen.scores(judged), either_way, sizes)
            typical = scale_for(unseen.scores(sample).mean(axis=0), float(sharpness))
            calibration = Calibration.fit(judges, taught, typical, _TEACHING_SPREAD)
            prior = unseen.prior(calibration, log_prior)
            steps.append(_Step(crowd, calibration, log_prior))

        calibration = Calibration.fit(self._blind(judges, steps), taught, typical, _FINAL_SPREAD)
        prior = unseen.prior(calibration, log_prior)
        crowd = clues.weigh(prior)
        if len(self._working) == len(state.trusted):
            lesson = self._teach(self._room, prior, crowd)
        else:
            lesson = self._teach(self._classroom(np.arange(len(state.trusted))), prior, crowd)
            log_prior = log_class_sizes(lesson.sizes[0])
            prior = lesson.out_of_fold().prior(calibration, log_prior)
            crowd = clues.weigh(prior)
        return Learnt(Model(lesson, calibration, log_prior), prior, crowd, lesson.sizes[1])

    def _classroom(self, rows: Ints) -> Classroom:
        """Shrunk as for the working set, so that its calibration holds."""
        state, weights = self._state, self._clues.weights
        return Classroom(
            state.space, state.classes, weights, self._fold_of, rows, len(self._working)
        )

    def _teach(
        self, room: Classroom, prior: Table, crowd: Crowd, hidden: Bools | None = None
    ) -> Lesson:
        def posterior(rows: Ints) -> Floats:
            likelihood = self._clues.likelihood(crowd, rows)
            if hidden is not None:
                likelihood[hidden[rows]] = 1
            return self._clues.posterior(prior[rows], likelihood, rows)[0]

        return room.teach(posterior, self._counted)

    def _blind(self, judges: Judges, steps: list[_Step]) -> Judges:
        """Each with its scores from a rerun of the self-training that knew nothing about it.

        Out of fold is not enough to calibrate on: a label shapes its neighbours' soft labels, and
        comes back through them a step later looking like a good prediction.
        """
        state, rerun_of = self._state, self._fold_of % _RERUNS
        is_label, is_done = state.is_trusted[judges.rows], np.zeros(len(judges.rows), bool)
        for rerun in range(rerun_of.max() + 1):
            hidden = (rerun_of == rerun) & ~state.is_only_label
            trusted = np.where(hidden, NO_LABEL, state.trusted)
            prior = fit_labels(replace(state, trusted=trusted), trusted).probabilities
            for step in steps:
                unseen = self._teach(self._room, prior, step.crowd, hidden).out_of_fold()
                if step is not steps[-1]:
                    prior = unseen.prior(step.calibration, step.log_prior)
            own = hidden[judges.rows]
            judges.scores[:, own] = unseen.scores(judges.rows[own])
            is_done |= own
            if self._is_large and np.count_nonzero(is_done & is_label) >= _ENOUGH_BLIND_LABELS:
                break
        return judges.where(is_done)


def _sample(state: State, allowed: Bools, size: int) -> Ints:
    """Expert labels of every class, answered images, and others at random. It needs no seed, so
    the same evidence gives the same labels."""
    rows = np.flatnonzero(allowed)
    if len(rows) <= size:
        return rows
    rows = np.random.default_rng(0).permutation(rows)
    first = np.zeros(len(rows), bool)
    first[evenly(state.trusted[rows], int(_TRUSTED_SHARE * size))] = True
    is_answered = np.isin(rows, state.answers.votes.image) & ~first
    first[np.flatnonzero(is_answered)[: int(_ANSWERED_SHARE * size)]] = True
    return np.sort(rows[np.argsort(~first, kind="stable")[:size]])
