"""Writing many rows while people answer. SQLite has one write lock, which every answer needs."""

import gc
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import chain, islice
from typing import Any

from django.db import connection, transaction
from django.db.models import Model, QuerySet

from annotation import sql
from training.arrays import Item, chunks

Guard = Callable[[], AbstractContextManager[Any]]

FIRST_ROWS, MOST_ROWS = 25, 900
# A transaction's seconds, and the rest after it as a multiple. Waiting writers poll, so the lock
# must often be found free, and a crowd needs it for much of the time. SQLite looks again after
# 1, 3, 8 and then 18 ms, so there a shared turn ends well within 8.
_ALONE, _SHARING = (0.02, 0.35), {"sqlite": (0.005, 3), "postgresql": (0.008, 2)}
_SHARES_FOR_SECONDS = 0.25


def write(
    rows: Iterable[Item], save: Callable[[list[Item]], object], guard: Guard = transaction.atomic
) -> None:
    """Each batch is a transaction of `guard`'s, sized by how long the one before took."""
    waiting, size, rested_at, shared_until = iter(rows), FIRST_ROWS, 0.0, 0.0
    seen = _commits()
    while batch := list(islice(waiting, size)):
        time.sleep(max(0, rested_at - time.monotonic()))
        with uncollected(), guard():
            began = time.monotonic()
            if _commits() != seen:
                shared_until = began + _SHARES_FOR_SECONDS
            save(batch)
        took, seen = time.monotonic() - began, _commits()
        seconds, rest = _SHARING[connection.vendor] if began < shared_until else _ALONE
        rested_at = began + took + rest * min(took, 3 * seconds)
        change = min(1.5, max(0.7, seconds / max(took, 1e-6)))
        size = min(MOST_ROWS, max(FIRST_ROWS, int(size * change)))


def _commits() -> int:
    """A count that goes up when another connection writes."""
    if connection.vendor == "sqlite":
        return int(sql.run("PRAGMA data_version")[0][0])
    return int(sql.run("SELECT pg_snapshot_xmax(pg_current_snapshot())")[0][0])


@contextmanager
def uncollected() -> Iterator[None]:
    """A full collection in a job that holds a million objects would keep the lock for 300 ms."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def each_part(
    rows: QuerySet[Any],
    change: Callable[[QuerySet[Any]], object],
    guard: Guard = transaction.atomic,
) -> None:
    """Changes those of the rows that still match when their turn comes."""
    keys = list(rows.values_list("pk", flat=True))
    write(keys, lambda some: change(rows.filter(pk__in=some)), guard)


def insert(
    model: type[Model], names: Sequence[str], rows: Sequence[Sequence[Any]], conflict: str = ""
) -> None:
    """Values as the database takes them. `bulk_create` spends ten times as long in Python."""
    fields: list[Any] = [model._meta.get_field(name) for name in names]
    columns = ", ".join(connection.ops.quote_name(each.column) for each in fields)
    marks = f"({', '.join(['%s'] * len(fields))})"
    with connection.cursor() as cursor:
        for part in chunks(rows, min(MOST_ROWS, connection.ops.bulk_batch_size(fields, rows)) or 1):
            values = ", ".join([marks] * len(part))
            cursor.execute(
                f"INSERT INTO {model._meta.db_table} ({columns}) VALUES {values} {conflict}",
                list(chain.from_iterable(part)),
            )
