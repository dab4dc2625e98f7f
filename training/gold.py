"""When a worker is due a hidden gold question. The site and the simulator both ask here."""

# Early, before the worker has met most seeds as examples; then seldom, for gold is paid for too.
_EARLY_QUESTIONS, _EARLY_CHANCE, _LATER_CHANCE = 20, 0.07, 0.02
_LAST_QUESTION = 500


def gold_chance(questions_taken: int) -> float:
    if questions_taken > _LAST_QUESTION:
        return 0
    return _EARLY_CHANCE if questions_taken < _EARLY_QUESTIONS else _LATER_CHANCE
