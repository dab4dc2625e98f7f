"""Tables going out, as CSV."""

import csv
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from types import SimpleNamespace

from training.errors import PoserError

_ROWS_A_CHUNK = 2000
_FORMULA_START = ("=", "+", "-", "@", "\t", "\r")


def csv_chunks(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[bytes]:
    lines = chain([header], rows)
    while part := list(islice(lines, _ROWS_A_CHUNK)):
        # Some Pythons quote a carriage return only if their lines end with one.
        written: list[str] = []
        csv.writer(SimpleNamespace(write=written.append), lineterminator="\r\n").writerows(
            [_guarded(cell) if isinstance(cell, str) else cell for cell in row] for row in part
        )
        yield "".join([f"{line[:-2]}\n" for line in written]).encode()


def write_file(file: Path, chunks: Iterable[bytes]) -> None:
    """A failure halfway leaves the last good file as it was."""
    is_stream = file.is_symlink() or (file.exists() and not file.is_file())
    target = file if is_stream else file.with_name(f".{file.name}.{os.getpid()}")
    try:
        with target.open("wb") as stream:
            stream.writelines(chunks)
        if not is_stream:
            target.replace(file)
    finally:
        if not is_stream:
            target.unlink(missing_ok=True)


def check_writable(file: Path) -> None:
    """For commands that work a long time before they write."""
    if file.is_dir() or not file.parent.is_dir():
        reason = "it is a folder" if file.is_dir() else "its folder does not exist"
        raise PoserError(f"Cannot write {file}: {reason}.")


def _guarded(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    is_formula = cell.startswith(_FORMULA_START) and not re.fullmatch(r"[+-]\d*\.?\d+", cell)
    return f"'{cell}" if is_formula else cell


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_START) else cell
