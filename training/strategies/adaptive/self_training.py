"""A classifier from the seeds, the unlabelled images and the answers, all held in memory."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from training.arrays import Bools, Floats, Ints
from training.calibration import Calibration, Judges, scale_for
from training.class_sizes import log_class_sizes
from training.classifier import NO_LABEL
from training.discriminant import Discriminant, Tally
from training.evidence import Crowd
from training.head import Head
from training.space import Space
from training.state import State
from training.strategies.adaptive.clues import Clues
from training.strategies.without_crowd import fit_labels
from training.streaming import Streamed, Table, in_threads, whole

# Self-training drifts if it runs on, so every fit starts from the seeds and takes few steps.
_STEPS = 4
_FOLDS = 10
_RERUNS = 5
# How far, in natural logs, the evidence may move the overall scale: when teaching, and at the end.
_TEACHING_SPREAD, FINAL_SPREAD = 0.1, 1.0


@dataclass(frozen=True)
class Model:
    """The last step of self-training, from which a head can be fitted without some images."""

    space: Space
    tallies: list[Tally]  # of all the images, for each backbone
    teaching_labels: Callable[[Ints], Floats]
    calibration: Calibration
    log_prior: Floats
    shrunk_for: int  # images

    def fits(self, without: Ints) -> list[tuple[Floats, Floats]]:
        parts = tallies_of(self.space, without, self.teaching_labels(without))
        pairs = zip(self.tallies, parts, strict=True)
        return [(total - part).fit(self.shrunk_for) for total, part in pairs]

    def head(self, without: Ints) -> Head:
        return self.space.head(self.fits(without), self.calibration, self.log_prior)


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


def tallies_of(space: Space, rows: Ints, labels: Floats) -> list[Tally]:
    return [Tally.of(block.take(rows), labels) for block in space.blocks]


def folds_of(state: State) -> list[Ints]:
    """Dealt out class by class, so that no fold takes all of a class's seeds."""
    shuffled = np.random.default_rng(0).permutation(len(state.trusted))
    dealt = shuffled[np.argsort(state.trusted[shuffled], kind="stable")]
    return [dealt[first::_FOLDS] for first in range(min(_FOLDS, len(dealt)))]


def judges_among(
    clues: Clues, rows: Ints, scores: Floats, crowd: Crowd, log_prior: Floats
) -> Judges:
    either_way = clues.inside[rows] * clues.likelihood(crowd, rows) + clues.outside[rows]
    # Seeds are picked class by class, so how common a class is has no bearing on them.
    return Judges(rows, scores, either_way, ~clues.state.is_seed[rows, None] * log_prior)


class SelfTraining:
    def __init__(self, clues: Clues) -> None:
        self._clues, self._state = clues, clues.state
        self._all, self._folds = np.arange(len(clues.weights)), folds_of(clues.state)
        self._discriminants = [
            Discriminant(block.rows, clues.weights, self._folds)
            for block in clues.state.space.blocks
        ]

    def run(self) -> Learnt:
        clues, state, taught = self._clues, self._state, self._state.space.features.taught
        judged = np.union1d(np.flatnonzero(state.is_trusted), state.answers.votes.image)
        judged = judged[~state.is_only_label[judged]]
        prior, steps = whole(clues.lure), []
        # Teaching by blurred labels blurs the next ones more, so the sharpness is held steady.
        sharpness = float(np.average(prior.max(axis=1), weights=clues.inside[:, 0]))

        scores = np.empty((len(self._discriminants), *prior.shape), np.float32)
        for _ in range(_STEPS):
            crowd = clues.weigh(prior)
            sizes = self._teach(prior, crowd, scores, counted=~state.is_seed)
            log_prior = log_class_sizes(sizes)
            judges = judges_among(clues, judged, scores[:, judged], crowd, log_prior)
            typical = scale_for(scores, sharpness)
            calibration = Calibration.fit(judges, taught, typical, _TEACHING_SPREAD)
            prior = self._probabilities(calibration, scores, log_prior)
            steps.append(_Step(crowd, calibration, log_prior))

        del prior
        self._make_blind(judges, steps)
        calibration = Calibration.fit(judges, taught, typical, FINAL_SPREAD)
        prior = self._probabilities(calibration, scores, log_prior)
        del judges, scores
        crowd = clues.weigh(prior)
        posterior = clues.posterior(prior, clues.likelihood(crowd, self._all), self._all)[0]
        labels = clues.teaching_labels(posterior, self._all)
        tallies = tallies_of(state.space, self._all, labels)
        model = Model(state.space, tallies, labels.__getitem__, calibration, log_prior, len(labels))
        return Learnt(model, prior, crowd, ~state.is_trusted @ posterior)

    def _teach(
        self,
        prior: Floats,
        crowd: Crowd,
        scores: Floats,
        counted: Bools,
        hidden: Bools | None = None,
    ) -> Floats:
        """Fills in the next scores, and returns the size of each class among the `counted`."""

        def labels_of(rows: Ints) -> tuple[Floats, Floats]:
            likelihood = self._clues.likelihood(crowd, rows)
            if hidden is not None:
                likelihood[hidden[rows]] = 1
            posterior = self._clues.posterior(prior[rows], likelihood, rows)[0]
            return self._clues.teaching_labels(posterior, rows), counted[rows] @ posterior

        labels, sizes = zip(*in_threads(labels_of, self._folds), strict=True)
        for discriminant, own in zip(self._discriminants, scores, strict=True):
            discriminant.out_of_fold(labels, own)
        return np.sum(sizes, axis=0)

    def _probabilities(self, calibration: Calibration, scores: Floats, log_prior: Floats) -> Floats:
        def rows_of(rows: Ints) -> Floats:
            return calibration.probabilities(scores[:, rows[0] : rows[-1] + 1], log_prior, rows)

        return whole(Streamed((len(self._all), len(log_prior)), rows_of))

    def _make_blind(self, judges: Judges, steps: list[_Step]) -> None:
        """Gives each judge its scores from a rerun of the self-training that knew nothing of it.

        Out of fold is not enough to calibrate on: a label shapes its neighbours' soft labels, and
        comes back through them a step later looking like a good prediction.
        """
        state = self._state
        scores = np.empty((len(self._discriminants), len(self._all), state.classes), np.float32)
        for first in range(min(_RERUNS, len(self._folds))):
            is_out = np.isin(self._all, np.concatenate(self._folds[first::_RERUNS]))
            hidden = is_out & ~state.is_only_label
            trusted = np.where(hidden, NO_LABEL, state.trusted)
            prior = whole(fit_labels(replace(state, trusted=trusted), trusted).probabilities)
            for step in steps:
                self._teach(prior, step.crowd, scores, hidden, hidden)
                if step is not steps[-1]:
                    prior = self._probabilities(step.calibration, scores, step.log_prior)
            own = is_out[judges.rows]
            judges.scores[:, own] = scores[:, judges.rows[own]]
