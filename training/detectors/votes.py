"""Several workers' clicks on a patch, combined by how well each does on the hidden checks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from training.arrays import Floats
from training.detectors.evidence import Round, Tile

# Before any check, the crowd is taken to be this often right, as firmly as by so many patches.
_USUAL_RATE, _USUAL_STRENGTH = 0.9, 16
# A worker is taken to be like the crowd, as firmly as by so many patches.
_CROWD_STRENGTH = 12
_BEST_RATE = 0.99
_PASSES = 8


@dataclass(frozen=True)
class WorkerRates:
    grids: int
    blanket_grids: int  # with nothing or everything clicked, which is never right
    checks: int
    checks_passed: int
    weight: float  # the log odds between a patch that they leave and one that they click


@dataclass(frozen=True)
class Tally:
    support: Floats  # for each tile, the clicks' log likelihood ratio of a match
    workers: dict[str, WorkerRates]
    error_rate: float  # the crowd's, blanket grids aside


class Votes:
    def __init__(self, rounds: Sequence[Round]) -> None:
        first: dict[object, Tile] = {}
        for tile in (tile for each in rounds for tile in each.asked()):
            first.setdefault(tile.patch, tile)
        self.tiles = list(first.values())
        self.place = {tile.patch: place for place, tile in enumerate(self.tiles)}
        self.showings = np.zeros(len(self.tiles), int)

        workers: dict[str, int] = {}
        # A person who sees a patch again repeats their mistakes, so only their last look counts.
        looks: dict[object, tuple[int, int, bool, bool]] = {}
        grids = []
        for grid in (grid for each in rounds for grid in each.grids):
            for name, response in {each.worker: each for each in grid.responses}.items():
                worker = workers.setdefault(name, len(workers))
                kept = [place not in response.clicked for place in range(len(grid.tiles))]
                is_blanket = not grid.is_earnest(response)
                grids.append((worker, is_blanket))
                for tile, keeps in zip(grid.tiles, kept, strict=True):
                    if tile.known is None:
                        place, key = self.place[tile.patch], (worker, tile.patch)
                        self.showings[place] += 1
                        if not (is_blanket and key in looks):
                            looks[key] = worker, place, keeps, is_blanket
                    else:  # the two places after the tiles stand for the two kinds of check
                        looks[len(looks)] = worker, len(self.tiles) + tile.known, keeps, is_blanket
        self._names, self._grids = list(workers), np.array(grids, int).reshape(-1, 2)
        self._looks = np.array(list(looks.values()), int).reshape(-1, 4).T

    def tally(self, priors: Floats | None = None) -> Tally:
        """Dawid and Skene's estimate. `priors` are log odds that owe nothing to these clicks."""
        worker, place, kept, is_blanket = self._looks
        count, is_check = len(self._names), place >= len(self.tiles)
        support: NDArray[Any] = np.zeros(len(self.tiles))
        counted = is_check  # the checks alone, at first
        for _ in range(_PASSES):
            matches = np.append(expit(support if priors is None else support + priors), [0, 1])
            rates, usual = [], []
            for truth, is_right in ((matches[place], kept), (1 - matches[place], 1 - kept)):
                seen = truth * counted
                earnest = seen * (1 - is_blanket)
                usual.append(
                    (earnest @ is_right + _USUAL_RATE * _USUAL_STRENGTH)
                    / (earnest.sum() + _USUAL_STRENGTH)
                )
                right, all_seen = (np.bincount(worker, x, count) for x in (seen * is_right, seen))
                own = (right + usual[-1] * _CROWD_STRENGTH) / (all_seen + _CROWD_STRENGTH)
                rates.append(own.clip(1 - _BEST_RATE, _BEST_RATE))
            keeps, clicks = rates
            # Someone no better than chance is ignored, not believed in reverse.
            if_kept = np.log(keeps / (1 - clicks)).clip(min=0)
            if_clicked = np.log((1 - keeps) / clicks).clip(max=0)
            said = np.where(kept, if_kept[worker], if_clicked[worker]) * (1 - is_blanket)
            support = np.bincount(place, said, len(matches))[:-2]
            # With no prior, a lone click would only vouch for itself.
            counted = is_check | (priors is not None) | (np.bincount(place)[place] > 1)

        grids, blankets, checks, passed = (
            np.bincount(who, what, count).astype(int).tolist()
            for who, what in (
                (self._grids[:, 0], None),
                (self._grids[:, 0], self._grids[:, 1]),
                (worker, is_check),
                (worker, is_check & (kept == place - len(self.tiles))),
            )
        )
        weights = (if_kept - if_clicked) * np.greater(grids, blankets)
        columns = grids, blankets, checks, passed, weights.tolist()
        workers = map(WorkerRates, *columns)
        return Tally(
            support, dict(zip(self._names, workers, strict=True)), 1 - float(np.mean(usual))
        )
