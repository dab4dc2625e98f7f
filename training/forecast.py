"""What answers are likely to buy, by what they bought in simulations (docs/benchmarks.md)."""

from typing import NamedTuple

# Low, likely and high: how many labels are wrong for each that the model thinks is, and the
# share of them that answers can remove at most.
_CASES = ((1.5, 0.42), (1.0, 0.65), (0.65, 0.95))
# Answers for each unlabelled image: where half of that is reached, and where the curve ends.
_HALFWAY, _MOST = 0.5, 2.0
_POINTS = 20


class Outlook(NamedTuple):
    answers: int
    low: float
    accuracy: float
    high: float


def outlook(accuracy: float, images: int, answers: int) -> Outlook:
    """`accuracy` is that of the `images` that have no expert's label, before any answer."""
    way = answers / (answers + _HALFWAY * images)
    return Outlook(
        answers, *(max(0, 1 - wrong * (1 - accuracy) * (1 - most * way)) for wrong, most in _CASES)
    )


def curve(accuracy: float, images: int) -> list[Outlook]:
    counts = {round(_MOST * images * (step / _POINTS) ** 2) for step in range(_POINTS + 1)}
    return [outlook(accuracy, images, answers) for answers in sorted(counts)]
