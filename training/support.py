"""Group A and Group B for a query (Wang and Vasconcelos 2023, section 4.2)."""

from dataclasses import dataclass

import numpy as np

from training.arrays import Floats, Ints, members_of, unit_rows
from training.streaming import Table, scan

# Thumbnails that correlate this well are the same photograph, resized or saved again.
COPY_CORRELATION = 0.99


def fingerprints(thumbnails: Floats) -> Floats:
    return unit_rows(thumbnails - thumbnails.mean(axis=1, keepdims=True))


@dataclass(frozen=True)
class Question:
    image: int
    proposed: int
    confidence: float
    group_a: list[int]
    rivals: list[int]
    group_b: list[int]


class SupportSets:
    def __init__(
        self,
        exemplars: Ints,
        classes: int,
        thumbnails: Table,
        size: int,
        rng: np.random.Generator,
        queries: Ints | None = None,
    ) -> None:
        """Given `queries`, only they and the exemplars can be asked about."""
        self._members = members_of(exemplars, classes)
        is_used = np.full(len(exemplars), queries is None) | (exemplars >= 0)
        is_used[queries if queries is not None else []] = True
        self._print_of = np.cumsum(is_used) - 1
        used = np.flatnonzero(is_used)
        (self._prints,) = scan(thumbnails, lambda _, part: (fingerprints(part),), used)
        self._size = size
        self._rng = rng

    def question(self, image: int, proposed: int, probabilities: Floats) -> Question | None:
        """Groups come out smaller where examples or classes are few; None if Group A is empty."""
        group_a = self._draw(proposed, self._size, image)
        if not group_a:
            return None
        rivals: list[int] = []
        group_b: list[int] = []
        for rival in np.argsort(-probabilities).tolist():
            if len(rivals) == self._size:
                break
            if rival != proposed and (drawn := self._draw(rival, 1, image)):
                rivals.append(rival)
                group_b += drawn
        return Question(image, proposed, float(probabilities[proposed]), group_a, rivals, group_b)

    def _draw(self, category: int, count: int, query: int) -> list[int]:
        members = self._members[category]
        # A few are enough to find some that are no copies, however large the class.
        drawn = self._rng.choice(members, min(len(members), count + 16), replace=False)
        likeness = self._prints[self._print_of[drawn]] @ self._prints[self._print_of[query]]
        distinct = (drawn != query) & (likeness < COPY_CORRELATION)
        return list(drawn[distinct][:count].tolist())
