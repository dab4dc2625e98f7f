"""Answers as evidence on each image's class, asked for where they remove the most error."""

from training.state import Plan, State
from training.strategies.adaptive.inference import Posterior, infer
from training.strategies.adaptive.planning import plan


class Adaptive:
    def believe(self, state: State) -> Posterior:
        return infer(state)

    def plan(self, state: State, beliefs: Posterior) -> Plan:
        return plan(state, beliefs)
