"""Which patches to ask about next, and of how many workers."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import nlargest
from itertools import compress, islice, takewhile

import numpy as np
from scipy.special import expit

from training.arrays import Floats
from training.detectors.boxes import Detection, Patch
from training.detectors.evidence import Evidence, Grid, Tile
from training.detectors.grids import deal, reframed, room
from training.detectors.patches import Patches
from training.detectors.progress import NO_CHECKS, NOTHING_TO_ASK, OUT_OF_BUDGET
from training.detectors.settings import PAPER_RULE, SMALLEST_GRID, DetectorSettings
from training.detectors.votes import Tally, Votes

# The least chance of being a match that is worth a first look, and of a wrong verdict a second.
_WORTH_A_LOOK, _WORTH_ANOTHER = 0.01, 0.05
# A patch is worth its chance of surprising. Confirming a sure match is worth this much even so.
_SURE_MATCH = 0.1
_MOST_SHOWINGS = 5
# A round is small enough for the next to learn from it: this many grids, or its share of a budget.
_USUAL_GRIDS = 3
# The crowd's error rates from which a grid gets a second and a third worker. A new crowd gets two.
_MORE_WORKERS = (0.05, 0.25)
# The clicks alone must give these log odds, more than one worker can, to make a hidden check.
_BEYOND_DOUBT = 5.0


@dataclass(frozen=True)
class Plan:
    patches: Patches
    evidence: Evidence
    settings: DetectorSettings
    votes: Votes
    tally: Tally
    log_odds: Floats  # of the judged tiles

    def grids(
        self,
        top: Sequence[Detection],
        unasked: Iterator[Detection],
        strays: Sequence[Patch],
        patches_left: int | None,
    ) -> tuple[list[Grid], str | None]:
        """The grids, or none and why. `unasked` is best first; `strays` are surely no match."""
        settings, rounds = self.settings, len(self.evidence.rounds)
        workers = settings.workers or 1
        if settings.rule == PAPER_RULE:
            tiles = [Tile(each.patch, each.pose) for each in top]
        else:
            workers = settings.workers or 1 + bisect(_MORE_WORKERS, self.tally.error_rate)
            rounds_left = settings.max_rounds + settings.earlier_rounds - rounds
            share = (patches_left or 0) // max(rounds_left, 1) // workers
            most = room(max(share, _USUAL_GRIDS * settings.grid_size), settings.grid_size)
            tiles = self._worth_asking(unasked, min(most, settings.top))
        if not tiles:
            return [], NOTHING_TO_ASK
        if patches_left is not None:
            workers = min(workers, max(patches_left // SMALLEST_GRID, 1))
            tiles = tiles[: room(patches_left // workers, settings.grid_size)]
        if not tiles:
            return [], OUT_OF_BUDGET

        rng = np.random.default_rng([settings.seed, 1, rounds])
        matches = [reframed(self.patches, each.patch, rng) for each in self.evidence.exemplars]
        non_matches, asked = list(strays), {tile.patch for tile in tiles}
        for tile, support in zip(self.votes.tiles, self.tally.support, strict=True):
            if abs(support) > _BEYOND_DOUBT and tile.patch not in asked:
                (matches if support > 0 else non_matches).append(tile.patch)
        if not non_matches:
            return [], NO_CHECKS
        return deal(tiles, matches, non_matches, settings.grid_size, workers, rng), None

    def _worth_asking(self, unasked: Iterator[Detection], most: int) -> list[Tile]:
        """Likely matches that nobody has seen, and verdicts in doubt."""
        if not self.votes.tiles:  # the scores are on a guessed scale, and only their order counts
            return [Tile(each.patch, each.pose) for each in islice(unasked, most)]
        worth = [
            (min(each.score, 1 - each.score + _SURE_MATCH), Tile(each.patch, each.pose))
            for each in takewhile(lambda each: each.score >= _WORTH_A_LOOK, unasked)
        ]
        is_unheard = self.tally.support == 0
        doubts = expit(np.where(is_unheard, self.log_odds, -np.abs(self.log_odds)))
        again = (doubts > _WORTH_ANOTHER) & (self.votes.showings < _MOST_SHOWINGS)
        worth += compress(zip(doubts, self.votes.tiles, strict=True), again)
        return [tile for _, tile in nlargest(most, worth, key=lambda each: each[0])]
