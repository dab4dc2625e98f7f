"""What a researcher can set. Light to import: the web process reads it."""

from dataclasses import dataclass

STRATEGY_NAMES = ("ssl-hf", "supervised", "self-training", "entropy", "random")
DEFAULT_STRATEGY = "ssl-hf"
MAX_GROUP_SIZE = 6


@dataclass(frozen=True)
class Settings:
    threshold: float = 0.25
    group_size: int = 3
    max_rounds: int = 4
