"""The loop, run to its end with a simulated crowd and flawless simulated experts."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from training.arrays import Ints
from training.classifier import NO_LABEL
from training.features.library import Features
from training.loop import take_turn
from training.money import DEFAULT_ANSWER_PRICE, DEFAULT_EXPERT_PRICE, usd
from training.settings import DEFAULT_STRATEGY, Settings
from training.simulation.crowds import CROWDS, WORKERS
from training.simulation.datasets import Split
from training.space import Space
from training.state import Answer, Answers, Beliefs, State
from training.strategies import STRATEGIES


@dataclass(frozen=True)
class Setup:
    strategy: str = DEFAULT_STRATEGY
    crowd: str = "measured"
    budget: int | None = None
    expert_budget: int = 0
    answer_price: int = DEFAULT_ANSWER_PRICE
    expert_price: int = DEFAULT_EXPERT_PRICE
    settings: Settings = field(default_factory=Settings)


class Experiment:
    """One split of one dataset. Its rows are the seeds and the pool; test images stay outside."""

    def __init__(self, features: Features, truth: Ints, split: Split, seed: int) -> None:
        rows = np.sort(np.concatenate([split.seeds, split.pool]))
        self._space = Space(features.take(rows))
        self._truth, self._pool = truth[rows], np.isin(rows, split.pool)
        self._test_features, self._test_truth = features.take(split.test), truth[split.test]
        self._seed = seed

    def run(self, setup: Setup) -> dict[str, object]:
        crowd = CROWDS[setup.crowd](self._truth, self._seed)
        rng = np.random.default_rng([self._seed, 3])
        state = State(
            self._space,
            int(self._truth.max()) + 1,
            np.where(self._pool, NO_LABEL, self._truth),
            Answers.of([]),
            setup.settings,
            self._seed,
        )
        answers: list[Answer] = []
        asked: defaultdict[tuple[int, int], set[int]] = defaultdict(set)
        expert_labels = 0
        while True:
            state = replace(
                state,
                answers=Answers.of(answers),
                answers_left=None
                if setup.budget is None
                else setup.budget // setup.answer_price - len(answers),
                expert_labels_left=setup.expert_budget // setup.expert_price - expert_labels,
            )
            turn = take_turn(STRATEGIES[setup.strategy], state)
            if not turn.questions and not len(turn.for_experts):
                break
            trusted = state.trusted.copy()
            trusted[turn.for_experts] = self._truth[turn.for_experts]
            expert_labels += len(turn.for_experts)
            number = state.last_round + bool(turn.questions)
            for question in turn.questions:
                before = asked[question.image, question.proposed]
                worker = int(rng.choice([each for each in range(WORKERS) if each not in before]))
                before.add(worker)
                value = crowd.answer(worker, question)
                answers.append(Answer(question.image, question.proposed, worker, value, number))
            state = replace(state, trusted=trusted, last_round=number, rounds_done=number)
        return {
            **self._score(turn.beliefs),
            "answers": len(answers),
            "expert_labels": expert_labels,
            "spent_usd": usd(
                len(answers) * setup.answer_price + expert_labels * setup.expert_price
            ),
            "rounds": state.last_round,
            "stopped": turn.stop,
        }

    def _score(self, beliefs: Beliefs) -> dict[str, float | None]:
        truth = self._truth[self._pool]
        right = beliefs.labels[self._pool] == truth
        guesses = beliefs.head.probabilities(self._test_features.embeddings).argmax(axis=1)
        return {
            "label_accuracy": float(right.mean()),
            "macro_recall": float(
                np.mean([right[truth == each].mean() for each in np.unique(truth)])
            ),
            "test_accuracy": float((guesses == self._test_truth).mean()) if len(guesses) else None,
        }
