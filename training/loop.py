"""One turn of the loop. The live site and the simulator both take it from here."""

from dataclasses import dataclass

from training.arrays import Ints
from training.state import BUDGET_SPENT, Beliefs, State, Strategy
from training.support import Question, SupportSets

_SUPPORT, _ORDER = 1, 2


@dataclass(frozen=True)
class Turn:
    beliefs: Beliefs
    questions: list[Question]
    for_experts: Ints
    stop: str  # why there are no questions


def take_turn(strategy: Strategy, state: State) -> Turn:
    beliefs = strategy.believe(state)
    plan = strategy.plan(state, beliefs)
    support = SupportSets(
        beliefs.exemplars,
        state.classes,
        state.space.features.thumbnails,
        state.settings.group_size,
        state.random(_SUPPORT),
    )
    questions: list[Question] = []
    for image, proposed in zip(plan.images.tolist(), plan.proposed.tolist(), strict=True):
        if len(questions) == state.answers_left:
            break
        if question := support.question(image, proposed, beliefs.probabilities[image]):
            questions.append(question)
    # In the order of choice, a question's place would give away the classifier's confidence.
    questions = [questions[each] for each in state.random(_ORDER).permutation(len(questions))]
    stop = plan.stop or (BUDGET_SPENT if state.answers_left == 0 else "Nothing is left to ask.")
    return Turn(beliefs, questions, plan.for_experts, "" if questions else stop)
