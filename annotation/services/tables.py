"""Tables that people write and read: label files in, CSV out."""

import csv
import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from training.errors import PoserError

PATH_COLUMNS = ("path", "filepath", "imagepath", "filename", "file", "image")
LABEL_COLUMNS = ("label", "class", "classname", "species", "category")
_DELIMITERS = ",;\t"
_FORMULA_START = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class LabelRow:
    where: str
    path: str
    label: str


def read_labels(file: Path) -> list[LabelRow]:
    """Rows are numbered as a spreadsheet numbers them. A blank label is no label."""
    try:
        text = file.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise PoserError(f"Cannot read {file}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        row = error.object.count(b"\n", 0, error.start) + 1
        raise PoserError(f"{file}, row {row}: not UTF-8 text. Save it as 'CSV UTF-8'.") from error

    # The header settles the delimiter: under a wrong one its names are not cells of their own.
    for delimiter in _DELIMITERS:
        rows = _rows(file, text, delimiter)
        for _, header in rows:
            columns = _column(header, PATH_COLUMNS), _column(header, LABEL_COLUMNS)
            if columns[0] is not None and columns[1] is not None:
                return list(_label_rows(rows, len(header), columns[0], columns[1]))
    raise PoserError(f"{file} needs a header row with the columns 'path' and 'label'.")


def _rows(file: Path, text: str, delimiter: str) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for number, cells in enumerate(reader, start=1):
            yield f"{file.name}, row {number}", [_unguarded(cell.strip()) for cell in cells]
    except csv.Error as error:
        raise PoserError(f"{file}, row {reader.line_num}: {error}") from error


def _column(header: list[str], names: Sequence[str]) -> int | None:
    plain = [re.sub(r"[\s_-]", "", cell.lower()) for cell in header]
    return next((plain.index(name) for name in names if name in plain), None)


def _label_rows(
    rows: Iterator[tuple[str, list[str]]], width: int, path_column: int, label_column: int
) -> Iterator[LabelRow]:
    for where, cells in rows:
        if any(cells[width:]):
            raise PoserError(f"{where}: more cells than the header. Put quotes round a comma.")
        cells += [""] * width
        path, label = cells[path_column], cells[label_column]
        if "\n" in label:
            raise PoserError(f"{where}: the label runs over lines. Is a closing quote missing?")
        if label and not path:
            raise PoserError(f"{where}: the label '{label}' has no path.")
        if label:
            yield LabelRow(where, path, label)


def write_csv(file: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> int:
    """Returns the number of rows."""
    count = 0
    with _replacing(file) as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(header)
        for row in rows:
            writer.writerow([_guarded(cell) if isinstance(cell, str) else cell for cell in row])
            count += 1
    return count


def check_writable(file: Path) -> None:
    """For commands that work a long time before they write."""
    if file.is_dir() or not file.parent.is_dir():
        reason = "it is a folder" if file.is_dir() else "its folder does not exist"
        raise PoserError(f"Cannot write {file}: {reason}.")


@contextmanager
def _replacing(file: Path) -> Iterator[TextIO]:
    """A failure halfway leaves the last good file as it was."""
    is_stream = file.is_symlink() or (file.exists() and not file.is_file())
    target = file if is_stream else file.with_name(f".{file.name}.{os.getpid()}")
    try:
        with target.open("w", encoding="utf-8", newline="") as stream:
            yield stream
        if not is_stream:
            target.replace(file)
    finally:
        if not is_stream:
            target.unlink(missing_ok=True)


def _guarded(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if cell.startswith(_FORMULA_START) else cell


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_START) else cell
