"""What goes wrong with a stand-in's API requests."""

import random
from collections import Counter, defaultdict, deque

KINDS = (
    "throttle",  # Refused before the effect.
    "error",  # A 5xx before the effect.
    "error_after",  # A 5xx after it.
    "drop",  # The connection closes before the effect.
    "drop_after",  # It closes after the effect: a time-out, without the wait.
    "duplicate",  # Every row of a list comes twice.
)


class Faults:
    """A share `rate` of requests meets one of `kinds`, drawn from `seed`."""

    def __init__(self, seed=0, rate=0.0, kinds=KINDS):
        self.random, self.rate, self.kinds = random.Random(seed), rate, kinds
        self.scripted = defaultdict(deque)
        self.injected = Counter()

    def next(self, operation, *kinds):
        """Script the coming requests of one operation; None lets one through."""
        assert set(kinds) <= {*KINDS, None}
        self.scripted[operation].extend(kinds)

    def draw(self, operation):
        if self.scripted[operation]:
            kind = self.scripted[operation].popleft()
        else:
            kind = self.random.choice(self.kinds) if self.random.random() < self.rate else None
        if kind:
            self.injected[kind] += 1
        return kind
