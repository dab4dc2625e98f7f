"""One turn of the loop. The live site and the simulator both take it from here."""

from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from training.arrays import Ints
from training.classifier import NO_LABEL
from training.practice import practice_questions
from training.settings import BUDGET_SPENT
from training.state import Beliefs, Plan, State, Strategy
from training.streaming import in_parts
from training.support import Question, SupportSets

_SUPPORT, _ORDER = 1, 2


@dataclass(frozen=True)
class Turn:
    beliefs: Beliefs
    plan: Plan
    questions: list[Question]
    gold: list[Question]
    practice: list[Question]
    stop: str  # why there are no questions

    @property
    def for_experts(self) -> Ints:
        return self.plan.for_experts


def take_turn(strategy: Strategy[Any], state: State) -> Turn:
    beliefs = strategy.believe(state)
    plan = strategy.plan(state, beliefs)
    is_shown = state.showable & ~np.isin(beliefs.exemplars, state.blank_classes)
    support = SupportSets(
        np.where(is_shown, beliefs.exemplars, NO_LABEL),
        state.classes,
        state.space.features.thumbnails,
        state.settings.group_size,
        state.random(_SUPPORT),
        plan.images,
    )
    parts = in_parts(plan.images, state.classes)
    rows = (row for part in parts for row in beliefs.probabilities[part])
    made = map(support.question, plan.images.tolist(), plan.proposed.tolist(), rows)
    questions = list(islice(filter(None, made), state.answers_left))
    # In the order of choice, a question's place would give away the classifier's confidence.
    questions = [questions[each] for each in state.random(_ORDER).permutation(len(questions))]
    gold = []
    if plan.gold:
        known = plan.gold.images.tolist(), plan.gold.proposed.tolist(), plan.gold.probabilities
        gold = list(filter(None, map(support.question, *known)))
    stop = plan.stop or (BUDGET_SPENT if state.answers_left == 0 else "Nothing is left to ask.")
    practice = practice_questions(state, beliefs, support) if questions else []
    return Turn(beliefs, plan, questions, gold, practice, "" if questions else stop)
