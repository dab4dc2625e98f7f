"""Where the next dollar removes the most error: the crowd, an expert, or nobody.

Doubt is measured as Gini impurity, the chance that two draws from a posterior differ. Unlike
the error of the best guess, it also falls with an answer that only prepares a change of label.
"""

from dataclasses import replace

import numpy as np

from training.arrays import Bools, Floats, Ints
from training.classifier import NO_LABEL
from training.evidence import Evidence
from training.settings import BUDGET_SPENT, NEEDS_NEW_WORKERS
from training.state import DONT_KNOW, Answers, Gold, Plan, State
from training.strategies.adaptive.inference import Posterior
from training.streaming import chances_of, scan

_CANDIDATE_CLASSES = 3
_MOST_ASKED = 8
# Below these, 500 answers or 50 expert labels would not mend one label.
_LEAST_GAIN, _LEAST_EXPERT_GAIN = 0.002, 0.02
# A few seeds cannot prove a classifier right, so this many answers are bought however sure it is.
_FIRST_CHECK = 60
_ROUNDS_IN_BUDGET = 14
_ROUND_SHARE_OF_POOL = 0.15
_SMALLEST_ROUND, _EACH_WORKER = 24, 8
# Its last quarter keeps 200 workers busy for five minutes, while the next is planned.
_LARGEST_ROUND = 30_000
_EXPERT_BATCHES, _SMALLEST_EXPERT_BATCH = 4, 10
_OVERLAP = 0.25
_GOLD_A_ROUND = 8
_ENOUGH_WORKERS = 10
_GOLD = 5


def plan(state: State, posterior: Posterior) -> Plan:
    pool = ~state.is_trusted
    target, is_checked = (
        state.settings.target_accuracy,
        len(state.answers) >= min(_FIRST_CHECK, pool.sum()),
    )
    if not pool.any():
        return Plan(stop="Every image has an expert's label.")
    if target and is_checked and (estimate := posterior.confidence[pool].mean()) >= target:
        return Plan(
            stop=f"The target accuracy is reached: the model's own estimate is {estimate:.1%}."
        )

    proposed, gain = _best_questions(state, posterior)
    worth_asking = state.askable & state.showable & (gain >= (_LEAST_GAIN if is_checked else 0))
    images = _best(gain, worth_asking, _round_size(state))

    # An expert takes an image once their dollar does more than this round's answers would.
    crowd_per_dollar = gain[images].mean() / state.answer_price if len(images) else 0
    doubt = state.sizes * posterior.impurity
    worth_referring = state.askable & (
        doubt >= max(_LEAST_EXPERT_GAIN, crowd_per_dollar * state.expert_price)
    )
    batch = max(_SMALLEST_EXPERT_BATCH, state.expert_labels_left // _EXPERT_BATCHES)
    for_experts = _best(doubt, worth_referring, min(batch, state.expert_labels_left))

    images = np.setdiff1d(images, for_experts, assume_unique=True)
    if not len(images):
        return Plan(for_experts=for_experts, stop=_why_not_ask(state, posterior))
    return Plan(
        images, proposed[images], for_experts, gold=_gold(state, posterior), overlap=_OVERLAP
    )


def _why_not_ask(state: State, posterior: Posterior) -> str:
    if state.answers_left == 0:
        return BUDGET_SPENT
    # A few people who have judged everything, or judge badly, must not end it for all the others.
    if len(np.unique(state.answers.worker)) < _ENOUGH_WORKERS:
        anew = replace(state, answers=Answers.of([]))
        unknown_crowd = Evidence(anew.answers, posterior.lure).weigh(posterior.prior)
        gain = _best_questions(anew, replace(posterior, crowd=unknown_crowd))[1]
        if (gain[state.askable & state.showable] >= _LEAST_GAIN).any():
            return NEEDS_NEW_WORKERS
    return "More answers would no longer help."


def _best_questions(state: State, posterior: Posterior) -> tuple[Ints, Floats]:
    """For each image: the class to propose, and the doubt that one answer should remove."""
    candidates, chance = posterior.likeliest.at(np.s_[:, :_CANDIDATE_CLASSES])
    rows, chance = np.arange(len(candidates))[:, None], chance.astype(float)
    pairs = rows * state.classes + candidates

    def agreement(at: Ints, lure: Floats) -> tuple[Floats, ...]:
        rates = posterior.crowd.next_agreement(pairs[at].ravel(), lure.ravel())
        return tuple(rates.T.reshape(2, *lure.shape))

    if_wrong, if_right = scan(chances_of(posterior.lure, candidates), agreement)

    # The squared move of the posterior, per unit of move in the proposed class's own chance.
    worth = posterior.worth[candidates]
    others = posterior.purity[:, None] - worth * chance**2
    reach = np.reshape(state.sizes, (-1, 1)) * (worth * (1 - chance) ** 2 + np.maximum(others, 0))
    agrees = chance * if_right + (1 - chance) * if_wrong
    gain = (chance * (if_right - if_wrong)) ** 2 / (agrees * (1 - agrees)) * reach

    answers = state.answers
    asked = answers.image * state.classes + answers.proposed
    # What one worker could not judge, the next often cannot either.
    gain *= 0.5 ** _occurrences(pairs, asked[answers.value == DONT_KNOW])
    gain[_occurrences(pairs, asked) >= _MOST_ASKED] = -1
    gain[
        ~np.isin(candidates, state.trusted[state.showable])
        | np.isin(candidates, state.blank_classes)
    ] = -1
    if len(state.present):
        gain[
            _occurrences(pairs, asked[np.isin(answers.worker, state.present)]) >= len(state.present)
        ] = -1
    best = gain.argmax(axis=1)[:, None]
    return candidates[rows, best].ravel(), gain[rows, best].ravel()


def _round_size(state: State) -> int:
    smallest = max(_SMALLEST_ROUND, _EACH_WORKER * len(state.present))
    share = _ROUND_SHARE_OF_POOL * np.count_nonzero(~state.is_trusted)
    size = max(smallest, min(share, _LARGEST_ROUND))
    if state.answers_left is None:
        return int(size)
    even = (len(state.answers) + state.answers_left) / _ROUNDS_IN_BUDGET
    return int(min(size, max(smallest, even), state.answers_left))


def _gold(state: State, posterior: Posterior) -> Gold | None:
    """Seeds put as questions: half with their own class, half with their nearest look-alike."""
    is_shown = (
        (posterior.exemplars != NO_LABEL)
        & state.showable
        & ~np.isin(state.trusted, state.blank_classes)
    )
    counts = np.bincount(state.trusted[is_shown], minlength=state.classes)
    # With too few others of its class, a short Group A would give a gold question away.
    fit = np.flatnonzero(
        is_shown & state.is_seed & (counts[state.trusted] > state.settings.group_size)
    )
    shuffled = state.random(_GOLD).permutation(fit)
    images = shuffled[np.sort(np.unique(state.trusted[shuffled], return_index=True)[1])][
        :_GOLD_A_ROUND
    ]
    if not len(images):
        return None
    head = posterior.model.head(without=images)
    probabilities = head.probabilities(state.space.features.take(images).embeddings)
    truth = state.trusted[images]
    look_alike = np.where(np.arange(state.classes) == truth[:, None], -1, probabilities).argmax(
        axis=1
    )
    return Gold(
        images, np.where(np.arange(len(images)) % 2, truth, look_alike), head, probabilities
    )


def _best(scores: Floats, allowed: Bools, count: int) -> Ints:
    rows = np.flatnonzero(allowed)
    return rows[np.argsort(-scores[rows], kind="stable")[:count]]


def _occurrences(wanted: Ints, among: Ints) -> Ints:
    ordered = np.sort(among)
    return np.searchsorted(ordered, wanted, "right") - np.searchsorted(ordered, wanted, "left")
