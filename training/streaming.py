"""Tables with a row for each image, which a large collection cannot hold whole."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from training.arrays import Floats, Ints, Item

# Within both, everything is held in memory. A fit holds some twenty tables of images × classes.
MOST_ROWS, MOST_CELLS = 50_000, 20_000_000
CANDIDATES = 5
# Small enough that a part's temporaries stay in the processor's cache.
_CELLS_AT_ONCE, _ROWS_AT_ONCE = 2**19, 2048
_FEWEST_FOR_THREADS = 5

Result = TypeVar("Result")
Columns = tuple[NDArray[Any], ...]


class Likeliest(NamedTuple):
    """Each row's likeliest classes, in order, and their chances."""

    classes: Ints
    chances: Floats

    def at(self, index: Any) -> "Likeliest":
        return Likeliest(self.classes[index], self.chances[index])


@dataclass(frozen=True)
class Streamed:
    """Makes its rows when they are asked for: `table[rows]`, or `table[rows, columns]`."""

    shape: tuple[int, int]
    rows_of: Callable[[Ints], Floats]
    place: Ints | None = None  # rows are cheapest to make in the order of this

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Floats:
        if isinstance(key, tuple):
            rows, columns = map(np.ravel, key)
            cells = scan(self, lambda at, part: (part[np.arange(len(at)), columns[at]],), rows)
            return cells[0].reshape(np.shape(key[0]))
        rows = np.flatnonzero(key) if np.asarray(key).dtype == bool else np.ravel(key)
        values = np.empty((len(rows), self.shape[1]), np.float32)
        for at in _parts(self, rows):
            values[at] = self.rows_of(rows[at])
        return values if np.ndim(key) else values[0]

    @cached_property
    def likeliest(self) -> Likeliest:
        return Likeliest(*scan(self, lambda _, part: likeliest(part)))


Table = Floats | Streamed


def is_large(rows: int, columns: int = 1) -> bool:
    return rows > rows_held(columns)


def rows_held(columns: int) -> int:
    return min(MOST_ROWS, MOST_CELLS // columns)


def whole(table: Table) -> Floats:
    if isinstance(table, Streamed):
        return scan(table, lambda _, part: (part,))[0]
    return table


def held_if_small(table: Streamed, columns: int = 1) -> Table:
    """`columns` are the classes, where it has a column for each."""
    return table if is_large(len(table), columns) else whole(table)


def place_of(table: Table) -> Ints | None:
    return table.place if isinstance(table, Streamed) else None


def view(table: Table, rows: Ints) -> Streamed:
    place = place_of(table)
    return Streamed(
        (len(rows), table.shape[1]),
        lambda some: table[rows[some]],
        None if place is None else place[rows],
    )


def scan(
    table: Table, function: Callable[[Ints, Floats], Columns], rows: Ints | None = None
) -> Columns:
    """Joins what `function` makes of each part, which it is given with its places in `rows`."""
    wanted = np.arange(len(table)) if rows is None else rows
    rows_of = table.rows_of if isinstance(table, Streamed) else table.__getitem__
    first, *others = _parts(table, wanted)
    sample = function(first, rows_of(wanted[first]))
    joined = tuple(np.empty((len(wanted), *each.shape[1:]), each.dtype) for each in sample)

    def keep(at: Ints, found: Columns) -> None:
        for column, values in zip(joined, found, strict=True):
            column[at] = values

    keep(first, sample)
    in_threads(lambda at: keep(at, function(at, rows_of(wanted[at]))), others)
    return joined


def in_parts(rows: Ints, columns: int) -> list[Ints]:
    """At least one part, though it be empty."""
    size = min(_ROWS_AT_ONCE, max(1, _CELLS_AT_ONCE // columns))
    return np.array_split(rows, max(1, -(-len(rows) // size)))


def in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """As many threads as BLAS may use, since all else in NumPy uses one."""
    threads = max((each["num_threads"] for each in _blas().info()), default=1)
    if threads == 1 or len(items) < _FEWEST_FOR_THREADS:
        return [function(each) for each in items]
    with _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))


def likeliest(table: Table) -> Likeliest:
    if isinstance(table, Streamed):
        return table.likeliest
    count = min(CANDIDATES, table.shape[1])
    best = np.sort(np.argpartition(table, -count, axis=1)[:, -count:], axis=1)
    chances = np.take_along_axis(table, best, axis=1)
    order = np.argsort(-chances, axis=1, kind="stable")
    return Likeliest(np.take_along_axis(best, order, 1), np.take_along_axis(chances, order, 1))


def chances_of(table: Table, classes: Ints) -> Floats:
    """Of some classes for each row. Where it is streamed, any but the likeliest count as none."""
    if not isinstance(table, Streamed):
        return np.take_along_axis(table, classes, axis=1)
    known = zip(table.likeliest.classes.T, table.likeliest.chances.T, strict=True)
    return np.asarray(sum((classes == each[:, None]) * chance[:, None] for each, chance in known))


def _parts(table: Table, rows: Ints) -> list[Ints]:
    place = place_of(table)
    order = np.arange(len(rows)) if place is None else np.argsort(place[rows], kind="stable")
    return in_parts(order, table.shape[1])


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")
