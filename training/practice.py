"""A new worker's first questions. Their answers are known, so each can be followed by feedback."""

import numpy as np

from training.state import Beliefs, State
from training.support import Question, SupportSets

_PRACTICE = 6


def practice_questions(state: State, beliefs: Beliefs, support: SupportSets) -> list[Question]:
    """A match, a plain mismatch and a look-alike, on seeds that the classifier finds typical."""
    usable = np.flatnonzero(
        state.is_trusted & state.showable & ~np.isin(state.trusted, state.blank_classes)
    )
    typical = beliefs.prior[usable, state.trusted[usable]]
    shuffled = state.random(_PRACTICE).permutation(len(usable))
    images = usable[shuffled[np.argsort(typical[shuffled] < np.median(typical), kind="stable")]]
    # Different classes first, so that the questions do not show each other's answers.
    firsts = np.sort(np.unique(state.trusted[images], return_index=True)[1])
    waiting = list(dict.fromkeys([*images[firsts].tolist(), *images.tolist()]))

    questions = []
    for distance in (0, state.classes // 2, 1):
        for image in waiting:
            chances = beliefs.prior[image]
            is_own = np.arange(state.classes) == state.trusted[image]
            proposed = int(np.lexsort((-chances, ~is_own))[distance])
            if question := support.question(image, proposed, chances):
                questions.append(question)
                waiting.remove(image)
                break
    return questions
