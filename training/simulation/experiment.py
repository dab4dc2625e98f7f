"""The loop, run to its end with a simulated crowd and flawless simulated experts."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from training.arrays import Ints
from training.classifier import NO_LABEL
from training.features.library import Features
from training.loop import take_turn
from training.money import DEFAULT_ANSWER_PRICE, DEFAULT_EXPERT_PRICE, usd
from training.settings import DEFAULT_STRATEGY, Settings
from training.simulation import scores
from training.simulation.crowds import CROWDS, Confusion
from training.simulation.datasets import Split
from training.simulation.panel import Panel
from training.space import Space
from training.state import Answers, Beliefs, State, Strategy
from training.strategies import STRATEGIES


@dataclass(frozen=True)
class Setup:
    strategy: str = DEFAULT_STRATEGY
    crowd: str = "measured"
    confusion: Confusion | None = None
    budget: int | None = None
    expert_budget: int = 0
    answer_price: int = DEFAULT_ANSWER_PRICE
    expert_price: int = DEFAULT_EXPERT_PRICE
    settings: Settings = field(default_factory=Settings)


@dataclass(frozen=True)
class Outcome:
    report: dict[str, Any]
    state: State
    beliefs: Beliefs


class Experiment:
    """One split of one dataset. Its rows are the seeds and the pool; test images stay outside."""

    def __init__(self, features: Features, truth: Ints, split: Split, seed: int) -> None:
        seeded = np.unique(truth[split.seeds])
        truth = np.where(np.isin(truth, seeded), np.searchsorted(seeded, truth), NO_LABEL)
        self.rows = np.sort(np.concatenate([split.seeds, split.pool]))
        self._truth, self._pool = truth[self.rows], np.isin(self.rows, split.pool)
        self._test_features, self._test_truth = features.take(split.test), truth[split.test]
        self._test_rows = split.test
        self.start = State(
            Space(features.take(self.rows)),
            len(seeded),
            np.where(self._pool, NO_LABEL, self._truth),
            Answers.of([]),
            Settings(),
            seed,
        )

    def run(self, setup: Setup) -> Outcome:
        state = replace(
            self.start,
            settings=setup.settings,
            answer_price=setup.answer_price,
            expert_price=setup.expert_price,
        )
        lure = STRATEGIES["supervised"].believe(state).probabilities
        crowd = CROWDS[setup.crowd](self._truth, state.seed, lure, setup.confusion)
        panel = Panel(
            crowd, state.seed, None if setup.budget is None else setup.budget // setup.answer_price
        )
        by_round = {}
        while True:
            state = replace(
                state,
                answers=Answers.of(panel.answers),
                answers_left=panel.answers_left,
                expert_labels_left=setup.expert_budget // setup.expert_price - len(state.referred),
            )
            turn = take_turn(STRATEGIES[setup.strategy], state)
            by_round[state.last_round] = self._round_report(state, turn.beliefs)
            if not turn.questions and not len(turn.for_experts):
                break
            number = state.last_round + bool(turn.questions)
            panel.work(turn, number)
            trusted = state.trusted.copy()
            trusted[turn.for_experts] = self._truth[turn.for_experts]
            referred = np.concatenate([state.referred, turn.for_experts])
            state = replace(
                state, trusted=trusted, referred=referred, last_round=number, rounds_done=number
            )
        report = {
            **self.score(turn.beliefs),
            **_cost(state),
            "rounds": state.last_round,
            "stopped": turn.stop,
            "by_round": list(by_round.values()),
        }
        return Outcome(report, state, turn.beliefs)

    def upper_bound(self) -> dict[str, Any]:
        """Experts label the whole pool, so only the test accuracy is of interest."""
        state = replace(self.start, trusted=self._truth, referred=np.flatnonzero(self._pool))
        return self.score(STRATEGIES["supervised"].believe(state)) | _cost(state)

    def score_with(
        self, features: Features, state: State, strategy: Strategy[Any]
    ) -> dict[str, Any]:
        """The same evidence, seen through other features of the whole dataset."""
        beliefs = strategy.believe(replace(state, space=Space(features.take(self.rows))))
        return self.score(beliefs, features.take(self._test_rows))

    def score(self, beliefs: Beliefs, test: Features | None = None) -> dict[str, Any]:
        """Accuracies are over the members of the classes; flagging one is a mistake."""
        truth, labels = self._truth[self._pool], beliefs.labels[self._pool]
        confidence = beliefs.confidence[self._pool]
        right, is_member = labels == truth, truth != NO_LABEL
        guesses = beliefs.head.probabilities((test or self._test_features).embeddings).argmax(
            axis=1
        )
        return {
            "label_accuracy": float(right[is_member].mean()),
            "macro_recall": scores.macro_recall(right[is_member], truth[is_member]),
            "test_accuracy": float((guesses == self._test_truth).mean()) if len(guesses) else None,
            "estimated_accuracy": float(confidence.mean()),
            "calibration_error": scores.calibration_error(confidence, right),
            "members_flagged": float((labels[is_member] == NO_LABEL).mean()),
            **scores.outsider_scores(beliefs.outside[self._pool], right, ~is_member),
        }

    def _round_report(self, state: State, beliefs: Beliefs) -> dict[str, Any]:
        answers = state.answers.where(
            (state.answers.round == state.last_round) & self._pool[state.answers.image]
        )
        confusion = scores.confusion(answers, self._truth[answers.image] == answers.proposed)
        return {
            "round": state.last_round,
            **self.score(beliefs),
            **_cost(state),
            **confusion.scores(),
        }


def _cost(state: State) -> dict[str, Any]:
    answers, labels = len(state.answers), len(state.referred)
    spent = answers * state.answer_price + labels * state.expert_price
    return {"answers": answers, "expert_labels": labels, "spent_usd": usd(spent)}
