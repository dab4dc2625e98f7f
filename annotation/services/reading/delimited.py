"""CSV and TSV."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain

from annotation.services.reading.cells import Rows, check_size
from training.errors import PoserError

_DELIMITERS = ",;\t"
_LAST_LINE = "\0"  # which no table may hold
_IMAGE_NAME = re.compile(r"\.(jpe?g|png|tiff?|webp|avif|heic|bmp|gif)\b", re.IGNORECASE)


class UnclosedQuote(PoserError):
    pass


def readings(content: bytes, name: str) -> Iterator[Rows]:
    """One for each delimiter. Under a wrong one, the header's names are not cells of their own."""
    check_size(
        name,
        rows=max(map(content.count, b"\r\n")),
        cells=max(map(content.count, _DELIMITERS.encode())),
    )
    fault = content.find(b"\0")  # as in UTF-16
    try:
        content.decode()
    except UnicodeDecodeError as error:
        fault = error.start
    if fault >= 0:
        row = max(content.count(end, 0, fault) for end in b"\r\n") + 1
        raise PoserError(f"{name}, row {row}: not UTF-8 text. Save it as 'CSV UTF-8' or as xlsx.")
    return (_rows(content, name, delimiter) for delimiter in _DELIMITERS)


def _rows(content: bytes, name: str, delimiter: str) -> Rows:
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", newline=None)
    reader = csv.reader(chain(lines, [_LAST_LINE]), delimiter=delimiter, skipinitialspace=True)
    number = 0
    try:
        for number, cells in enumerate(reader, start=1):
            if cells == [_LAST_LINE]:
                return
            if reader.line_num > number and any(_took_rows_in(each, delimiter) for each in cells):
                break
            yield number, cells
    except csv.Error:  # a cell of more than 128 kB
        number += 1
    raise UnclosedQuote(f"{name}, row {number}: a cell runs on. Is a closing quote missing?")


def _took_rows_in(cell: str, delimiter: str) -> bool:
    """A note may run over lines, but a stray quote must not swallow the rows after it."""
    return cell.endswith(_LAST_LINE) or any(
        delimiter in line and _IMAGE_NAME.search(line) for line in cell.split("\n")[1:]
    )
