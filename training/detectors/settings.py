"""What a researcher can set for a detector. Light to import: the web process reads it."""

from collections.abc import Sequence
from dataclasses import dataclass

from training.errors import PoserError
from training.features.names import DEFAULT_BACKBONES

DEFAULT_RULE, PAPER_RULE = RULES = ("confirmed", "negatives-only")
# A hidden match, a hidden non-match, and two patches to judge.
SMALLEST_GRID = 4
# Unless the user asks for another, a box is exported if it is more likely right than not.
LEAST_SCORE = 0.5


@dataclass(frozen=True)
class Backbones:
    """`dense` gives the cells. `context` are the first method's, whose features are shared."""

    dense: str = DEFAULT_BACKBONES[0]
    context: tuple[str, ...] = DEFAULT_BACKBONES

    @classmethod
    def of(cls, names: Sequence[str] | None) -> "Backbones":
        """For a project with these backbones, or the default ones. The first gives the cells."""
        return cls(names[0], tuple(names)) if names else cls()


@dataclass(frozen=True)
class DetectorSettings:
    rule: str = DEFAULT_RULE
    max_rounds: int = 10
    earlier_rounds: int = 0  # before it was last started; they count towards no stop
    top: int = 200
    grid_size: int = 20  # hidden patches included
    workers: int | None = None  # for each grid; None leaves it to the rule
    seed: int = 0

    def __post_init__(self) -> None:
        if self.rule not in RULES:
            raise PoserError(f"'{self.rule}' is not a rule. Choose {' or '.join(RULES)}.")
        if self.grid_size < SMALLEST_GRID:
            raise PoserError(f"A grid needs room for {SMALLEST_GRID} patches at least.")
        if self.top < 1 or (self.workers is not None and self.workers < 1):
            raise PoserError("The numbers of top detections and of workers must be at least 1.")
