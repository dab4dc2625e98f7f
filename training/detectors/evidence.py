"""All that the loop knows of an attribute. It only ever grows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from training.detectors.boxes import Detection, Patch


class Exemplar(NamedTuple):
    patch: Patch
    pose: str = "default"


class Tile(NamedTuple):
    """A patch in a grid. A worker must be shown nothing but its pixels."""

    patch: Patch
    pose: str = ""  # whose classifier found it
    known: bool | None = None  # of a hidden check: whether it is a match


class Response(NamedTuple):
    worker: str
    clicked: frozenset[int]  # the places in the grid of the tiles that do *not* match


@dataclass(frozen=True)
class Grid:
    tiles: Sequence[Tile]
    workers: int  # how many different people should see it
    responses: Sequence[Response] = ()

    @property
    def cost(self) -> int:
        """In patches shown."""
        return len(self.tiles) * self.workers

    def is_earnest(self, response: Response) -> bool:
        """A grid hides a match and a non-match, so to click nothing or everything is wrong."""
        return len({place in response.clicked for place in range(len(self.tiles))}) > 1


@dataclass(frozen=True)
class Round:
    """A step's `top` and `grids`, with whatever responses have come since."""

    top: Sequence[Detection]
    grids: Sequence[Grid]

    def asked(self) -> Iterator[Tile]:
        """The tiles that someone has judged, hidden checks aside."""
        for grid in self.grids:
            if grid.responses:
                yield from (tile for tile in grid.tiles if tile.known is None)


@dataclass(frozen=True)
class Evidence:
    exemplars: Sequence[Exemplar]
    rounds: Sequence[Round] = ()
    backgrounds: Sequence[str] = ()  # digests of images without the attribute; never searched
