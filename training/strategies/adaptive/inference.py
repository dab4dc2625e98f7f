"""From seeds, unlabelled images and answers to a posterior over each image's class."""

from dataclasses import dataclass, replace

import numpy as np

from training.arrays import Bools, Floats, Ints, one_hot, shares
from training.calibration import Calibration, Judges, scale_for
from training.classifier import NO_LABEL
from training.discriminant import Discriminant
from training.evidence import Crowd, Evidence
from training.head import Head
from training.space import Space
from training.state import Beliefs, State
from training.strategies.without_crowd import fit_labels

# Self-training drifts if it runs on, so every fit starts from the seeds and takes few steps.
_STEPS = 4
_FOLDS = 10
# Class sizes that differ by no more than this, in natural logs, may be the classifier's error.
_SIZE_NOISE = 0.3
# How far, in natural logs, the evidence may move the overall scale: while teaching, and at the end.
_TEACHING_SPREAD, _FINAL_SPREAD = 0.1, 1.0
_RERUNS = 5


@dataclass(frozen=True)
class Model:
    """The last step of self-training, from which a head can be fitted without some images."""

    space: Space
    discriminants: list[Discriminant]
    soft_labels: Floats
    calibration: Calibration
    log_prior: Floats

    def head(self, without: Ints) -> Head:
        fits = [each.fit(self.soft_labels, without) for each in self.discriminants]
        return self.space.head(fits, self.calibration, self.log_prior)


@dataclass(frozen=True)
class Posterior(Beliefs):
    crowd: Crowd
    lure: Floats
    model: Model


@dataclass(frozen=True)
class _Step:
    likelihood: Floats
    calibration: Calibration
    log_prior: Floats


def infer(state: State) -> Posterior:
    """An image's prior comes from the other folds, so its own answers count only once."""
    trusted, taught = np.flatnonzero(state.is_trusted), state.space.features.taught
    known = one_hot(state.trusted[trusted], state.classes)
    lure = prior = fit_labels(state, state.trusted).probabilities
    evidence = Evidence(state.answers, lure)
    folds = _folds(state)
    discriminants = [Discriminant(block.rows, folds) for block in state.space.blocks]

    def update(prior: Floats) -> tuple[Crowd, Floats, Floats]:
        prior = prior.copy()
        prior[trusted] = known
        crowd = evidence.weigh(prior, passes=1)
        likelihood = crowd.likelihood(prior.shape)
        likelihood[trusted] = known
        return crowd, likelihood, shares(prior * likelihood)

    judged = np.union1d(trusted, state.answers.votes.image)
    judged = judged[~_is_only_label(state)[judged]]
    # Seeds are picked class by class, so how common a class is has no bearing on them.
    is_from_pool = ~state.is_seed[judged, None]
    steps = []
    for _ in range(_STEPS):
        _, likelihood, soft_labels = update(prior)
        log_prior = _log_class_sizes(soft_labels[~state.is_seed])
        scores = _scores(discriminants, soft_labels)
        judges = Judges(judged, likelihood[judged], is_from_pool * log_prior)
        # Teaching by blurred labels blurs the next ones more, so the sharpness is held steady.
        typical = scale_for(scores.mean(axis=0), lure.max(axis=1)[~state.is_trusted].mean())
        calibration = Calibration.fit(scores, judges, taught, typical, _TEACHING_SPREAD)
        prior = calibration.probabilities(scores, log_prior)
        steps.append(_Step(likelihood, calibration, log_prior))

    blind = _blind_scores(state, discriminants, folds, steps)
    calibration = Calibration.fit(blind, judges, taught, typical, _FINAL_SPREAD)
    prior = calibration.probabilities(scores, log_prior)
    crowd, _, posterior = update(prior)

    model = Model(state.space, discriminants, posterior, calibration, log_prior)
    head = model.head(without=trusted[:0])
    labels, confidence = posterior.argmax(axis=1), posterior.max(axis=1)
    return Posterior(head, posterior, prior, labels, confidence, state.trusted, crowd, lure, model)


def _scores(discriminants: list[Discriminant], soft_labels: Floats) -> Floats:
    return np.array([each.out_of_fold(soft_labels) for each in discriminants])


def _blind_scores(
    state: State, discriminants: list[Discriminant], folds: list[Ints], steps: list[_Step]
) -> Floats:
    """Each image's scores from a rerun of the whole self-training that knew nothing about it.

    Out of fold is not enough to calibrate on: a label shapes its neighbours' soft labels, and
    comes back through them a step later looking like a good prediction.
    """
    blind = np.empty((len(discriminants), len(state.trusted), state.classes), np.float32)
    for first in range(min(_RERUNS, len(folds))):
        rows = np.concatenate(folds[first::_RERUNS])
        hidden = rows[~_is_only_label(state)[rows]]
        trusted = state.trusted.copy()
        trusted[hidden] = NO_LABEL
        prior = fit_labels(replace(state, trusted=trusted), trusted).probabilities
        for step in steps:
            likelihood = step.likelihood.copy()
            likelihood[hidden] = 1
            scores = _scores(discriminants, shares(prior * likelihood))
            prior = step.calibration.probabilities(scores, step.log_prior)
        blind[:, rows] = scores[:, rows]
    return blind


def _is_only_label(state: State) -> Bools:
    """Without such an image its class cannot be predicted, which says nothing of the fit."""
    counts = np.bincount(state.trusted[state.is_trusted], minlength=state.classes)
    return state.is_trusted & (counts[state.trusted] == 1)


def _folds(state: State) -> list[Ints]:
    """Dealt out class by class, so that no fold takes all of a class's seeds."""
    shuffled = np.random.default_rng(0).permutation(len(state.trusted))
    dealt = shuffled[np.argsort(state.trusted[shuffled], kind="stable")]
    return [dealt[first::_FOLDS] for first in range(min(_FOLDS, len(dealt)))]


def _log_class_sizes(posterior: Floats) -> Floats:
    """Estimated from the pool, and shrunk towards equal as far as noise could explain them."""
    counts = posterior.sum(axis=0) + 1
    logs = np.log(counts) - np.log(counts).mean()
    noise = _SIZE_NOISE**2 + 1 / counts.mean()
    return logs * float(np.clip(1 - noise / max(logs.var(), 1e-9), 0, 1))
