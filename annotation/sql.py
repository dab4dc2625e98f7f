"""Plain SQL for the two calls that workers make all day, where the ORM would be most of the time.

A statement must run on both SQLite and PostgreSQL, unless its caller asks which it has.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from typing import Any, TypeVar
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.db.models import Model

M = TypeVar("M", bound=Model)
# Workers' writes queue best here: SQLite makes a waiting one sleep for ever longer, and on
# PostgreSQL each would be a process that competes with the one that it waits for.
_writing = threading.RLock()


def run(statement: str, *values: Any) -> list[Any]:
    """Its values go in by `%s` alone: PostgreSQL keeps each distinct statement."""
    database: Any = connections[DEFAULT_DB_ALIAS]
    adapted = [
        each.hex
        if isinstance(each, UUID)
        else database.ops.adapt_datetimefield_value(each)
        if isinstance(each, datetime)
        else each
        for each in values
    ]
    with database.cursor() as cursor:
        if database.vendor == "postgresql":
            statement = database.prepared(statement)
            if database.unsent is not None:
                database.unsent.append(cursor.mogrify(statement, adapted))
                return []
        cursor.execute(statement, adapted)
        return list(cursor.fetchall()) if cursor.description else []


@contextmanager
def together() -> Iterator[None]:
    """For writes by `run` alone. One trip to PostgreSQL frees the budget's lock sooner."""
    database: Any = connections[DEFAULT_DB_ALIAS]
    unsent: list[bytes] = []
    database.unsent = unsent
    try:
        yield
    finally:
        database.unsent = None
    if unsent:
        with database.cursor() as cursor:
            cursor.execute(b";".join(unsent).decode())


def select(model: type[M], rest: str, *values: Any) -> list[M]:
    """`rest` is all that follows `SELECT … FROM table`."""
    statement = f"SELECT {columns(model)} FROM {model._meta.db_table} {rest}"
    return [instance(model, row) for row in run(statement, *values)]


@cache
def columns(model: type[Model]) -> str:
    table = model._meta.db_table
    return ", ".join(f'{table}."{field.column}"' for field in model._meta.concrete_fields)


def instance(model: type[M], row: Sequence[Any]) -> M:
    """From a row that begins with its `columns`."""
    database = connections[DEFAULT_DB_ALIAS]
    values = list(row[: len(model._meta.concrete_fields)])
    for place, convert, column in _converters(model):
        values[place] = convert(values[place], column, database)
    return model.from_db(DEFAULT_DB_ALIAS, (), values)


def marks(values: Sequence[object], each: str = "%s") -> str:
    return ", ".join([each] * len(values))


def locking(how: str = "") -> str:
    """Ends a SELECT. A transaction on SQLite has the whole database locked already."""
    return f"FOR UPDATE {how}" if connections[DEFAULT_DB_ALIAS].vendor == "postgresql" else ""


@contextmanager
def own_locks() -> Iterator[None]:
    """A transaction that locks the rows that it needs, so on PostgreSQL it waits for no turn."""
    database: Any = connections[DEFAULT_DB_ALIAS]
    with _writing:
        database.takes_turns = False
        try:
            with transaction.atomic():
                yield
        finally:
            database.takes_turns = True


@cache
def _converters(model: type[Model]) -> list[tuple[int, Callable[..., Any], Any]]:
    database = connections[DEFAULT_DB_ALIAS]
    found = [field.get_col(model._meta.db_table) for field in model._meta.concrete_fields]
    return [
        (place, convert, column)
        for place, column in enumerate(found)
        for convert in (
            *database.ops.get_db_converters(column),
            *column.get_db_converters(database),
        )
    ]
