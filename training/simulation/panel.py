"""Handing a round's questions to simulated workers, by the site's own rules."""

from collections import Counter, defaultdict

import numpy as np

from training.gold import gold_chance
from training.loop import Turn
from training.simulation.crowds import WORKERS, PerfectCrowd
from training.state import Answer
from training.support import Question


class Panel:
    def __init__(self, crowd: PerfectCrowd, seed: int, most_answers: int | None) -> None:
        self.answers: list[Answer] = []
        self._crowd, self._most_answers = crowd, most_answers
        self._rng = np.random.default_rng([seed, 3])
        self._gold: list[Question] = []
        self._judged: defaultdict[tuple[int, int], set[int]] = defaultdict(set)
        self._seen: defaultdict[int, set[int]] = defaultdict(set)
        self._taken: Counter[int] = Counter()

    @property
    def answers_left(self) -> int | None:
        return None if self._most_answers is None else self._most_answers - len(self.answers)

    def work(self, turn: Turn, number: int) -> None:
        self._gold += turn.gold
        for question in turn.questions:
            judges = self._judged[question.image, question.proposed]
            if len(judges) == WORKERS:
                continue
            while (worker := int(self._rng.integers(WORKERS))) in judges:
                pass
            if self._gold and self._rng.random() < gold_chance(self._taken[worker]):
                unseen = [each for each in self._gold if each.image not in self._seen[worker]]
                if unseen:
                    self._ask(worker, unseen[self._rng.integers(len(unseen))], number)
            self._ask(worker, question, number)

    def _ask(self, worker: int, question: Question, number: int) -> None:
        if self.answers_left == 0:
            return
        value = self._crowd.answer(worker, question)
        self.answers.append(Answer(question.image, question.proposed, worker, value, number))
        self._judged[question.image, question.proposed].add(worker)
        self._seen[worker].update([question.image, *question.group_a, *question.group_b])
        self._taken[worker] += 1
