"""Simulated workers at a grid. Like people, they see each patch and not why it is there."""

from collections.abc import Callable, Sequence

import numpy as np

from training.detectors.boxes import Patch
from training.detectors.evidence import Response

WORKERS = 20
_MISJUDGED = 0.15


class PerfectCrowd:
    def __init__(self, is_match: Callable[[Patch], bool], seed: int) -> None:
        self._is_match, self._seed = is_match, seed
        self._rng = np.random.default_rng([seed, 1])

    def respond(self, shown: Sequence[Patch], workers: int) -> list[Response]:
        return [
            Response(
                f"worker {worker}",
                frozenset(at for at, patch in enumerate(shown) if self._clicks(worker, patch)),
            )
            for worker in self._rng.permutation(WORKERS)[:workers]
        ]

    def _clicks(self, worker: int, patch: Patch) -> bool:
        return self._is_match(patch) == self._errs(patch)

    def _errs(self, patch: Patch) -> bool:
        return False


class NoisyCrowd(PerfectCrowd):
    """Every look at a patch is wrong 15% of the time."""

    def _errs(self, patch: Patch) -> bool:
        return self._rng.random() < _MISJUDGED


class StubbornCrowd(PerfectCrowd):
    """Everyone is wrong about the same 15% of patches, so asking again does not help."""

    def _errs(self, patch: Patch) -> bool:
        draws = np.random.default_rng([self._seed, int(patch.digest[:16], 16), *patch.box])
        return draws.random() < _MISJUDGED


class HarshCrowd(NoisyCrowd):
    """A tenth click nothing, a tenth everything and a tenth at random. The rest are noisy."""

    def _clicks(self, worker: int, patch: Patch) -> bool:
        if (tenth := 10 * worker // WORKERS) < 3:
            return self._rng.random() < (0, 1, 0.5)[tenth]
        return super()._clicks(worker, patch)


GRID_CROWDS = {
    "perfect": PerfectCrowd,
    "noisy": NoisyCrowd,
    "stubborn": StubbornCrowd,
    "harsh": HarshCrowd,
}
