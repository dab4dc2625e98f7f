"""The baselines that ask no lay worker. An expert budget goes to images drawn at random."""

import numpy as np

from training.arrays import Ints, members_of
from training.classifier import NO_LABEL, Fit
from training.state import Beliefs, Plan, State
from training.streaming import likeliest

_EXPERT_SAMPLE = 3
_PSEUDO_LABELLED_SHARES = (0.2, 0.4, 0.6, 0.8)


def fit_labels(state: State, labels: Ints) -> Fit:
    labels = np.where(state.is_twin, NO_LABEL, labels)
    return Fit(state.space, labels, state.classes, calibrate_on=state.is_trusted)


def beliefs_from(state: State, fit: Fit, settled: Ints) -> Beliefs:
    """Settled labels stand, and the classifier's best guess fills in the rest."""
    chances = fit.probabilities
    best = likeliest(chances)
    labels = np.where(settled == NO_LABEL, best.classes[:, 0], settled)
    confidence = np.where(state.is_trusted, 1, best.chances[:, 0])
    overruled = np.flatnonzero((labels != best.classes[:, 0]) & ~state.is_trusted)
    confidence[overruled] = chances[overruled, labels[overruled]]
    outside = np.zeros(len(labels))
    return Beliefs(fit.head, chances, chances, labels, confidence, outside, settled, best)


def sample_for_experts(state: State) -> Ints:
    drawn = state.random(_EXPERT_SAMPLE).permutation(np.flatnonzero(state.askable))
    return drawn[: state.expert_labels_left]


class Supervised:
    def believe(self, state: State) -> Beliefs:
        return beliefs_from(state, fit_labels(state, state.trusted), state.trusted)

    def plan(self, state: State, beliefs: Beliefs) -> Plan:
        return Plan(for_experts=sample_for_experts(state), stop="This strategy asks no crowd.")


class SelfTraining(Supervised):
    """Trains on a growing share of its own most confident guesses, class by class."""

    def believe(self, state: State) -> Beliefs:
        fit = fit_labels(state, state.trusted)
        for share in _PSEUDO_LABELLED_SHARES:
            guesses, confidence = likeliest(fit.probabilities).at(np.s_[:, 0])
            labels, guesses = state.trusted.copy(), np.where(state.is_trusted, NO_LABEL, guesses)
            for category, rows in enumerate(members_of(guesses, state.classes)):
                labels[rows[np.argsort(-confidence[rows])[: round(share * len(rows))]]] = category
            fit = fit_labels(state, labels)
        return beliefs_from(state, fit, state.trusted)
