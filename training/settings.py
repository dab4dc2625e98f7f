"""What a researcher can set. Light to import: the web process reads it."""

from dataclasses import dataclass

STRATEGY_NAMES = ("adaptive", "ssl-hf", "supervised", "self-training", "entropy", "random")
DEFAULT_STRATEGY = "adaptive"
MAX_GROUP_SIZE = 6
FAST_BACKBONE = "resnet18.a1_in1k"


@dataclass(frozen=True)
class Settings:
    threshold: float = 0.25
    group_size: int = 3
    max_rounds: int = 4
    target_accuracy: float | None = None
    balanced: bool = False
    flag_unknowns: bool = True


# The one reason to stop that the site undoes by itself.
NEEDS_NEW_WORKERS = "More answers from these workers would no longer help; a new one reopens it."
BUDGET_SPENT = "The budget is spent."
