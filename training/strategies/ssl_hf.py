"""Algorithm 1 of Wang and Vasconcelos (CVPR 2023): one "agree" makes a label."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from training.arrays import Floats, Ints, entropy
from training.classifier import NO_LABEL
from training.settings import BUDGET_SPENT
from training.state import AGREE, Answers, Beliefs, Plan, State
from training.strategies.without_crowd import beliefs_from, fit_labels, sample_for_experts
from training.streaming import scan

# How often lay workers accept a right proposal, and a wrong one (Nguyen et al. 2022).
_HIT, _FALSE_ALARM = 0.90, 0.58
_SELECTION = 4


def most_confident(state: State, beliefs: Beliefs, images: Ints) -> Floats:
    return beliefs.likeliest.chances[images, 0]


def most_uncertain(state: State, beliefs: Beliefs, images: Ints) -> Floats:
    return scan(beliefs.probabilities, lambda _, part: (entropy(part),), images)[0]


def at_random(state: State, beliefs: Beliefs, images: Ints) -> Floats:
    return state.random(_SELECTION).random(len(images))


@dataclass(frozen=True)
class SslHf:
    """The threshold sets how many images a round asks about, and `preference` which ones."""

    preference: Callable[[State, Beliefs, Ints], Floats]

    def believe(self, state: State) -> Beliefs:
        labelled = _labelled_set(state, state.answers)
        beliefs = beliefs_from(state, fit_labels(state, labelled), labelled)
        return replace(beliefs, confidence=_confidence_after_votes(state, beliefs))

    def plan(self, state: State, beliefs: Beliefs) -> Plan:
        for_experts = sample_for_experts(state)
        pool = (
            state.askable
            & state.showable
            & ~np.isin(beliefs.labels, state.blank_classes)
            & (beliefs.exemplars == NO_LABEL)
        )
        pool[for_experts] = False
        passing = np.count_nonzero(
            pool & (beliefs.likeliest.chances[:, 0] > state.settings.threshold)
        )
        if stop := _reason_to_stop(state, beliefs, int(passing)):
            return Plan(for_experts=for_experts, stop=stop)
        candidates = np.flatnonzero(pool)
        order = np.argsort(-self.preference(state, beliefs, candidates), kind="stable")
        images = candidates[order[:passing]]
        return Plan(images, beliefs.labels[images], for_experts)


def _labelled_set(state: State, answers: Answers) -> Ints:
    """An expert's label, or else the first proposal that a worker agreed with."""
    agreed = answers.where(answers.value == AGREE)
    images, first = np.unique(agreed.image, return_index=True)
    labels = np.full_like(state.trusted, NO_LABEL)
    labels[images] = agreed.proposed[first]
    return np.where(state.is_trusted, state.trusted, labels)


def _reason_to_stop(state: State, beliefs: Beliefs, passing: int) -> str:
    if state.answers_left == 0:
        return BUDGET_SPENT
    if (beliefs.exemplars != NO_LABEL).all():
        return "Every image has a label from an expert or the crowd."
    if state.rounds_done >= state.settings.max_rounds:
        return f"It ran its limit of rounds ({state.settings.max_rounds})."
    if state.rounds_done:
        before = _labelled_set(state, state.answers.where(state.answers.round < state.last_round))
        old, new = (fit_labels(state, each) for each in (before, beliefs.exemplars))
        if new.risk(beliefs.exemplars) >= old.risk(beliefs.exemplars):
            return "Retraining no longer lowers the classifier's risk."
    if not passing:
        return f"No image left is predicted with a confidence over {state.settings.threshold:g}."
    return ""


def _confidence_after_votes(state: State, beliefs: Beliefs) -> Floats:
    """The algorithm takes "agree" as certain; the exported confidence must not."""
    votes = state.answers.votes
    votes = votes.where(votes.proposed == beliefs.labels[votes.image])
    ratio = np.ones(len(beliefs.labels))
    # Assigned, not multiplied: workers share their mistakes, so only the latest vote counts.
    ratio[votes.image] = np.where(
        votes.value == AGREE, _HIT / _FALSE_ALARM, (1 - _HIT) / (1 - _FALSE_ALARM)
    )
    return beliefs.confidence * ratio / (beliefs.confidence * ratio + 1 - beliefs.confidence)
