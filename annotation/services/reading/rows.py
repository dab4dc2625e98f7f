"""A table's rows, each with its path, its label and its other cells."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from pathlib import Path, PurePath
from typing import NamedTuple

from annotation.services.reading import delimited
from annotation.services.reading.cells import MAX_BYTES, Reworded, Rows, check_size
from annotation.services.tables import unguarded
from training.errors import PoserError

PATH_COLUMNS = ("path", "filepath", "imagepath", "filename", "file", "image")
LABEL_COLUMNS = ("label", "class", "classname", "species", "category")
_FAULTS_SHOWN = 10
_MOST_TITLE_ROWS = 1000
_ZIP, _OLD_OFFICE = b"PK\3\4", b"\xd0\xcf\x11\xe0"
# What comes along when a name is copied from a web page or another file.
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u2060\ufeff"))
_DIRECTION_MARKS = "\u200e\u200f\u202a\u202c"


@dataclass(frozen=True, slots=True)
class LabelRow:
    where: str
    path: str
    label: str
    others: Mapping[str, str] = field(default_factory=dict)


class _Header(NamedTuple):
    number: int
    names: list[str]
    path_at: int
    label_at: int | None


def read_labels(file: Path, *, needs_labels: bool = True) -> list[LabelRow]:
    try:
        check_size(file.name, size=file.stat().st_size)
        with file.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)  # a pipe has no size
    except OSError as error:
        raise PoserError(f"Cannot read {file}: {error.strerror}") from error
    return parse_labels(content, file, needs_labels=needs_labels)


def parse_labels(content: bytes, file: PurePath, *, needs_labels: bool) -> list[LabelRow]:
    name = file.name
    check_size(name, size=len(content))
    if content.startswith(_OLD_OFFICE):
        raise PoserError(f"{name} is an old .xls file, or has a password. Save it as plain xlsx.")
    if content.startswith(_ZIP):
        from annotation.services.reading import workbooks  # openpyxl is slow to import

        found = {
            title: _label_rows(name, rows, header, is_text=False)
            for title, rows in workbooks.sheets(content, name).items()
            if (header := _header(rows, needs_labels))
        }
        if len(found) > 1:
            first, second, *_ = found
            raise PoserError(
                f"{name}: the sheets '{first}' and '{second}' both have such a table. Hide or "
                "delete all but one."
            )
        if found:
            return list(*found.values())
    else:
        unclosed = None
        for rows in delimited.readings(content, name):
            try:
                header = _header(rows, needs_labels)
            except delimited.UnclosedQuote as error:  # perhaps only under this delimiter
                header, unclosed = None, error
            if header:
                return list(_label_rows(name, rows, header, is_text=True))
        if unclosed:
            raise unclosed
    wanted = "'path' and 'label'" if needs_labels else "'path' and at least one more"
    raise PoserError(f"{name} needs a header row with the columns {wanted}.")


@lru_cache(maxsize=1000)
def plain_name(column: str) -> str:
    return re.sub(r"[\s_-]", "", column.lower())


def refuse(faults: list[str]) -> None:
    if faults:
        more = [f"and {len(faults) - _FAULTS_SHOWN} more"] if len(faults) > _FAULTS_SHOWN else []
        raise PoserError("\n".join([*faults[:_FAULTS_SHOWN], *more, "Nothing was changed."]))


def _header(rows: Rows, needs_labels: bool) -> _Header | None:
    for number, cells in islice(rows, _MOST_TITLE_ROWS):
        names = [_tidy(cell) for cell in cells]
        path, label = _column(names, PATH_COLUMNS), _column(names, LABEL_COLUMNS)
        if path is not None and (label is not None if needs_labels else sum(map(bool, names)) > 1):
            return _Header(number, names, path, label if needs_labels else None)
    return None


def _column(header: list[str], names: Sequence[str]) -> int | None:
    plain = [plain_name(cell) for cell in header]
    return next((plain.index(name) for name in names if name in plain), None)


def _label_rows(name: str, rows: Rows, header: _Header, *, is_text: bool) -> Iterator[LabelRow]:
    _check_header(f"{name}, row {header.number}", header)
    _, names, path_at, label_at = header
    other_columns = [
        (at, each) for at, each in enumerate(names) if each and at not in (path_at, label_at)
    ]
    for number, given in rows:
        where = f"{name}, row {number}"
        check_size(name, cells=number * len(other_columns))
        cells = [_tidy(cell) for cell in given]
        if not any(cells) or cells == names:  # the header again, in files that were joined
            continue
        if is_text and any(cells[len(names) :]):
            raise PoserError(f"{where}: more cells than the header. Put quotes round a comma.")
        for at in (path_at, label_at):
            if at is not None and at < len(given) and isinstance(given[at], Reworded):
                raise PoserError(
                    f"{where}: the spreadsheet has made a date, a number or an error ({given[at]}) "
                    f"of '{names[at]}'. Format that column as Text, and type the cell again."
                )
        cells += [""] * (len(names) - len(cells))
        path, label = cells[path_at], "" if label_at is None else cells[label_at]
        if is_text and "\n" in label:
            raise PoserError(f"{where}: the label runs over lines. Is a closing quote missing?")
        if label and not path:
            raise PoserError(f"{where}: the label '{label}' has no path.")
        if path:
            yield LabelRow(where, path, label, {each: cells[at] for at, each in other_columns})


def _check_header(where: str, header: _Header) -> None:
    counts = Counter(plain_name(each) for each in header.names if each)
    if twice := next((each for each in header.names if each and counts[plain_name(each)] > 1), ""):
        raise PoserError(f"{where}: two columns are named '{twice}'. Rename one.")
    # Beside `species`, `class` may well be the rank: Aves.
    if (
        header.label_at is not None
        and "label" not in counts
        and {"class", "species"} <= set(counts)
    ):
        raise PoserError(f"{where}: there is both 'class' and 'species'. Rename one to 'label'.")


def _tidy(cell: str) -> str:
    if not cell.isascii():
        cell = cell.translate(_INVISIBLE).strip().strip(_DIRECTION_MARKS)
    return unguarded(cell.strip())
