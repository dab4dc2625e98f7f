"""From seeds, unlabelled images and answers to a posterior over each image's class."""

from dataclasses import dataclass, replace

import numpy as np

from training.arrays import Floats, Ints, one_hot
from training.calibration import Calibration, Judges, scale_for
from training.class_sizes import log_class_sizes
from training.classifier import NO_LABEL
from training.discriminant import Discriminant
from training.evidence import Crowd, Evidence
from training.head import Head
from training.outsiders import outsider_chances
from training.space import Space
from training.state import Beliefs, State
from training.strategies.without_crowd import fit_labels

# Self-training drifts if it runs on, so every fit starts from the seeds and takes few steps.
_STEPS = 4
_FOLDS = 10
# So that a rare class stays near its seeds among its common neighbours' soft labels.
_TRUSTED_WEIGHT = 2
_RERUNS = 5
# How far, in natural logs, the evidence may move the overall scale: when teaching, and at the end.
_TEACHING_SPREAD, _FINAL_SPREAD = 0.1, 1.0
# A flag takes a label away, so it needs more than even odds.
_FLAG_CHANCE = 0.85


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
    """A row of `probabilities` falls short of one by the image's chance of being an outsider."""

    worth: Floats  # of a right label, for each class
    crowd: Crowd
    lure: Floats
    model: Model


@dataclass(frozen=True)
class _Step:
    likelihood: Floats
    calibration: Calibration
    log_prior: Floats


def infer(state: State) -> Posterior:
    twins = state.is_twin
    posterior = _Inference(replace(state, trusted=np.where(twins, NO_LABEL, state.trusted))).run()
    posterior.probabilities[twins] = one_hot(state.trusted[twins], state.classes)
    posterior.labels[twins], posterior.confidence[twins], posterior.outside[twins] = (
        state.trusted[twins],
        1,
        0,
    )
    return posterior


class _Inference:
    """An image's prior comes from the other folds, so its own answers count only once."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._trusted = np.flatnonzero(state.is_trusted)
        self._known = one_hot(state.trusted[self._trusted], state.classes)
        self._lure = fit_labels(state, state.trusted).probabilities
        self._evidence = Evidence(state.answers, self._lure)
        self._outside = outsider_chances(state, self._lure.argmax(axis=1))[:, None].astype(
            np.float32
        )
        self._inside = 1 - self._outside
        self._weights = self._inside.copy()
        self._weights[self._trusted] = _TRUSTED_WEIGHT
        self._folds = _folds(state)
        self._discriminants = [
            Discriminant(block.rows, self._weights, self._folds) for block in state.space.blocks
        ]

    def run(self) -> Posterior:
        state, taught = self._state, self._state.space.features.taught
        judged = np.union1d(self._trusted, state.answers.votes.image)
        judged = judged[~state.is_only_label[judged]]
        # Seeds are picked class by class, so how common a class is has no bearing on them.
        is_from_pool = ~state.is_seed
        # Teaching by blurred labels blurs the next ones more, so the sharpness is held steady.
        sharpness = float(np.average(self._lure.max(axis=1), weights=self._inside[:, 0]))

        prior, steps = self._lure, []
        for _ in range(_STEPS):
            likelihood = self._weigh(prior)[1]
            soft_labels = self._posterior(prior, likelihood)
            log_prior = log_class_sizes(soft_labels[is_from_pool])
            scores = self._scores(soft_labels)
            either_way = self._inside * likelihood + self._outside
            judges = Judges(judged, either_way[judged], is_from_pool[judged, None] * log_prior)
            typical = scale_for(scores.mean(axis=0), sharpness)
            calibration = Calibration.fit(scores, judges, taught, typical, _TEACHING_SPREAD)
            prior = calibration.probabilities(scores, log_prior)
            steps.append(_Step(likelihood, calibration, log_prior))

        calibration = Calibration.fit(
            self._blind_scores(steps), judges, taught, typical, _FINAL_SPREAD
        )
        prior = calibration.probabilities(scores, log_prior)
        crowd, likelihood = self._weigh(prior)
        posterior = self._posterior(prior, likelihood)
        return self._decide(posterior, prior, likelihood, crowd, calibration, log_prior)

    def _weigh(self, prior: Floats) -> tuple[Crowd, Floats]:
        prior = self._inside * prior
        prior[self._trusted] = self._known
        crowd = self._evidence.weigh(prior, passes=1)
        likelihood = crowd.likelihood(prior.shape)
        likelihood[self._trusted] = self._known
        return crowd, likelihood

    def _posterior(self, prior: Floats, likelihood: Floats) -> Floats:
        joint = self._inside * prior * likelihood
        return joint / (joint.sum(axis=1, keepdims=True) + self._outside)

    def _teaching_labels(self, posterior: Floats) -> Floats:
        """Each image with the weight that the discriminants' covariances gave it."""
        return self._weights * posterior / np.maximum(posterior.sum(axis=1, keepdims=True), 1e-30)

    def _scores(self, posterior: Floats) -> Floats:
        labels = self._teaching_labels(posterior)
        return np.array([each.out_of_fold(labels) for each in self._discriminants])

    def _blind_scores(self, steps: list[_Step]) -> Floats:
        """Each image's scores from a rerun of the whole self-training that knew nothing about it.

        Out of fold is not enough to calibrate on: a label shapes its neighbours' soft labels, and
        comes back through them a step later looking like a good prediction.
        """
        state = self._state
        blind = np.empty((len(self._discriminants), *self._lure.shape), np.float32)
        for first in range(min(_RERUNS, len(self._folds))):
            rows = np.concatenate(self._folds[first::_RERUNS])
            hidden = rows[~state.is_only_label[rows]]
            trusted = state.trusted.copy()
            trusted[hidden] = NO_LABEL
            prior = fit_labels(replace(state, trusted=trusted), trusted).probabilities
            for step in steps:
                likelihood = step.likelihood.copy()
                likelihood[hidden] = 1
                scores = self._scores(self._posterior(prior, likelihood))
                prior = step.calibration.probabilities(scores, step.log_prior)
            blind[:, rows] = scores[:, rows]
        return blind

    def _decide(
        self,
        posterior: Floats,
        prior: Floats,
        likelihood: Floats,
        crowd: Crowd,
        calibration: Calibration,
        log_prior: Floats,
    ) -> Posterior:
        state = self._state
        worth = np.ones(state.classes, np.float32)
        if state.settings.balanced:
            sizes = posterior[~state.is_trusted].sum(axis=0) + 1
            worth = sizes.mean() / sizes
        labels = (posterior * worth).argmax(axis=1)
        confidence = posterior[np.arange(len(labels)), labels]
        member = (self._inside * prior * likelihood).sum(axis=1)
        outside = self._outside[:, 0] / (self._outside[:, 0] + member)
        is_flagged = outside > _FLAG_CHANCE

        soft_labels = self._teaching_labels(posterior)
        model = Model(state.space, self._discriminants, soft_labels, calibration, log_prior)
        return Posterior(
            head=model.head(without=self._trusted[:0]),
            probabilities=posterior,
            prior=prior,
            labels=np.where(is_flagged, NO_LABEL, labels),
            confidence=np.where(is_flagged, outside, confidence),
            outside=outside,
            exemplars=state.trusted,
            worth=worth,
            crowd=crowd,
            lure=self._lure,
            model=model,
        )


def _folds(state: State) -> list[Ints]:
    """Dealt out class by class, so that no fold takes all of a class's seeds."""
    shuffled = np.random.default_rng(0).permutation(len(state.trusted))
    dealt = shuffled[np.argsort(state.trusted[shuffled], kind="stable")]
    return [dealt[first::_FOLDS] for first in range(min(_FOLDS, len(dealt)))]
