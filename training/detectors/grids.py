"""Dealing the patches that are worth asking into grids, with hidden checks among them."""

from collections.abc import Sequence
from itertools import count, cycle, islice

import numpy as np

from training.detectors.boxes import Patch
from training.detectors.evidence import Exemplar, Grid, Tile
from training.detectors.patches import Patches

CHECKS = 2  # in each grid: a match and a non-match
_MOST_SHIFT = 0.1
_PRACTISED = 3
_EXEMPLARS_SHOWN = 6


def room(shown: int, grid_size: int) -> int:
    """How many patches can be asked of one worker who is shown no more than this many."""
    whole, rest = divmod(max(shown, 0), grid_size)
    return whole * (grid_size - CHECKS) + max(rest - CHECKS, 0)


def for_workers(exemplars: Sequence[Exemplar]) -> list[Patch]:
    """As many as fit above a grid, with every pose among them."""
    turn = {pose: count() for _, pose in exemplars}
    in_turn = sorted(exemplars, key=lambda each: next(turn[each.pose]))
    return [patch for patch, _ in in_turn[: max(_EXEMPLARS_SHOWN, len(turn))]]


def deal(
    tiles: Sequence[Tile],
    matches: Sequence[Patch],
    non_matches: Sequence[Patch],
    grid_size: int,
    workers: int,
    rng: np.random.Generator,
) -> list[Grid]:
    """As few grids as hold the tiles, each as likely to match as the next."""
    needed = -(-len(tiles) // (grid_size - CHECKS))
    checks = [
        [Tile(known[at], known=truth) for at in islice(cycle(rng.permutation(len(known))), needed)]
        for known, truth in ((matches, True), (non_matches, False))
    ]
    grids = []
    for number, hidden in enumerate(zip(*checks, strict=True)):
        own = [*tiles[number::needed], *hidden]
        grids.append(Grid([own[at] for at in rng.permutation(len(own))], workers))
    return grids


def practice_grids(grids: Sequence[Grid]) -> list[Grid]:
    """Two small grids made of the hidden checks, so that every tile's answer is known."""
    checks = list(
        dict.fromkeys(tile for grid in grids for tile in grid.tiles if tile.known is not None)
    )
    kinds = [[tile for tile in checks if tile.known is truth] for truth in (True, False)]
    halves = [
        {tile for kind in kinds for tile in (kind[half::2] or kind)[:_PRACTISED]} for half in (0, 1)
    ]
    return [Grid([tile for tile in checks if tile in half], workers=0) for half in halves]


def reframed(patches: Patches, exemplar: Patch, rng: np.random.Generator) -> Patch:
    """An exemplar with each edge moved a little, so that it is not the picture above the grid."""
    (row,), (box,) = patches.locate([exemplar])
    moves = rng.uniform(-_MOST_SHIFT, _MOST_SHIFT, (2, 2)) * box[2:]
    corners = np.array([box[:2], box[:2] + box[2:]]) + moves.round().astype(int)
    low, high = corners.clip(0, patches.sizes[row])
    return patches.patch(row, np.append(low, high - low))
