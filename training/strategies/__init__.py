"""Who is asked what next."""

from typing import Any

from training.state import Strategy
from training.strategies.adaptive import Adaptive
from training.strategies.ssl_hf import SslHf, at_random, most_confident, most_uncertain
from training.strategies.without_crowd import SelfTraining, Supervised

STRATEGIES: dict[str, Strategy[Any]] = {
    "adaptive": Adaptive(),
    "ssl-hf": SslHf(most_confident),
    "supervised": Supervised(),
    "self-training": SelfTraining(),
    "entropy": SslHf(most_uncertain),
    "random": SslHf(at_random),
}
