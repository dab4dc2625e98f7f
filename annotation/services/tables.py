"""Tables that people write and read: label files in, CSV out."""

import csv
import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path, PurePath

from training.errors import PoserError

PATH_COLUMNS = ("path", "filepath", "imagepath", "filename", "file", "image")
LABEL_COLUMNS = ("label", "class", "classname", "species", "category")
_FAULTS_SHOWN = 10
_ROWS_A_CHUNK = 2000
_DELIMITERS = ",;\t"
_FORMULA_START = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class LabelRow:
    where: str
    path: str
    label: str
    others: Mapping[str, str] = field(default_factory=dict)


def read_labels(file: Path, *, needs_labels: bool = True) -> list[LabelRow]:
    try:
        return parse_labels(file.read_bytes(), file, needs_labels=needs_labels)
    except OSError as error:
        raise PoserError(f"Cannot read {file}: {error.strerror}") from error


def parse_labels(content: bytes, file: PurePath, *, needs_labels: bool) -> list[LabelRow]:
    """Rows are numbered as a spreadsheet numbers them."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        row = error.object.count(b"\n", 0, error.start) + 1
        raise PoserError(f"{file}, row {row}: not UTF-8 text. Save it as 'CSV UTF-8'.") from error

    # The header settles the delimiter: under a wrong one its names are not cells of their own.
    for delimiter in _DELIMITERS:
        rows = _rows(file, text, delimiter)
        for _, header in rows:
            path, label = _column(header, PATH_COLUMNS), _column(header, LABEL_COLUMNS)
            if path is not None and (label is not None if needs_labels else len(header) > 1):
                return list(_label_rows(rows, header, path, label if needs_labels else None))
    wanted = "'path' and 'label'" if needs_labels else "'path' and at least one more"
    raise PoserError(f"{file} needs a header row with the columns {wanted}.")


def plain_name(column: str) -> str:
    return re.sub(r"[\s_-]", "", column.lower())


def refuse(faults: list[str]) -> None:
    if faults:
        more = [f"and {len(faults) - _FAULTS_SHOWN} more"] if len(faults) > _FAULTS_SHOWN else []
        raise PoserError("\n".join([*faults[:_FAULTS_SHOWN], *more, "Nothing was changed."]))


def _rows(file: PurePath, text: str, delimiter: str) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for number, cells in enumerate(reader, start=1):
            yield f"{file.name}, row {number}", [_unguarded(cell.strip()) for cell in cells]
    except csv.Error as error:
        raise PoserError(f"{file}, row {reader.line_num}: {error}") from error


def _column(header: list[str], names: Sequence[str]) -> int | None:
    plain = [plain_name(cell) for cell in header]
    return next((plain.index(name) for name in names if name in plain), None)


def _label_rows(
    rows: Iterator[tuple[str, list[str]]], header: list[str], path_at: int, label_at: int | None
) -> Iterator[LabelRow]:
    for where, cells in rows:
        if any(cells[len(header) :]):
            raise PoserError(f"{where}: more cells than the header. Put quotes round a comma.")
        cells += [""] * len(header)
        path, label = cells[path_at], "" if label_at is None else cells[label_at]
        if "\n" in label:
            raise PoserError(f"{where}: the label runs over lines. Is a closing quote missing?")
        if label and not path:
            raise PoserError(f"{where}: the label '{label}' has no path.")
        others = {
            name: cells[at]
            for at, name in enumerate(header)
            if name and at not in (path_at, label_at)
        }
        if path:
            yield LabelRow(where, path, label, others)


def csv_chunks(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[bytes]:
    lines = chain([header], rows)
    while part := list(islice(lines, _ROWS_A_CHUNK)):
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(
            [_guarded(cell) if isinstance(cell, str) else cell for cell in row] for row in part
        )
        yield text.getvalue().encode()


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


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_START) else cell
