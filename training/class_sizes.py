"""How common each class is in the pool, which the seeds cannot tell."""

import numpy as np

from training.arrays import Floats

# Sizes that differ by no more than this, in natural logs, may be the classifier's own error.
_NOISE = 0.3
# Self-training feeds the estimate back to itself; at full strength it starves the rare classes.
_STRENGTH = 0.7


def log_class_sizes(sizes: Floats) -> Floats:
    """Shrunk towards equal sizes as far as noise could explain them."""
    counts = sizes + 1
    logs = np.log(counts) - np.log(counts).mean()
    noise = _NOISE**2 + 1 / counts.mean()
    return _STRENGTH * logs * float(np.clip(1 - noise / max(logs.var(), 1e-9), 0, 1))
