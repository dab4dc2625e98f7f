"""Excel's workbooks (xlsx), with each cell as the sheet shows it."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import openpyxl
from openpyxl.utils import range_boundaries

from annotation.services.reading.cells import Reworded, Rows, check_size
from annotation.services.reading.formats import shown
from training import archives
from training.errors import PoserError

_FORMULA = re.compile(rb"<(\w+:)?f[ >/]")
# No other escape is undone: openpyxl has made a name such as tile_x0012_y0034 look like one.
_RETURN = re.compile("_x000D_\n?")
_MERGE = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')

# Of drawings, validation and the like, which are of no concern here.
warnings.filterwarnings("ignore", module="openpyxl")


def sheets(content: bytes, name: str) -> dict[str, Rows]:
    """Those that are not hidden, by their titles."""
    with _explained(name):
        unpacked = _unpacked(content, name)
        book = openpyxl.load_workbook(unpacked, read_only=True, data_only=True, keep_links=False)
    visible = (each for each in book.worksheets if each.sheet_state == "visible")
    return {each.title: _rows(unpacked, each, name) for each in visible}


def _unpacked(content: bytes, name: str) -> io.BytesIO:
    """openpyxl would inflate each part to whatever length it turns out to have."""
    archive, unpacked = archives.open_zip(io.BytesIO(content), name), io.BytesIO()
    # Pictures pasted into a sheet are not read, and do not count.
    parts = [each for each in archive.infolist() if not each.filename.startswith("xl/media/")]
    check_size(name, size=sum(each.file_size for each in parts))
    with zipfile.ZipFile(unpacked, "w") as plain:
        for each in parts:
            plain.writestr(each.filename, archives.read_member(archive, each, each.file_size))
    return unpacked


def _rows(unpacked: io.BytesIO, sheet: Any, name: str) -> Rows:
    with _explained(name):
        has_formulas, merges = _survey(zipfile.ZipFile(unpacked).read(sheet._worksheet_path))
        sheet.reset_dimensions()  # some programs state them wrongly
        formulas = _formulas(unpacked, sheet.title) if has_formulas else None
        merged: dict[int, tuple[int, str]] = {}  # by column: the last row, and the text
        total = 0
        for number, row in enumerate(sheet.iter_rows(), start=1):
            total += max(len(row), max(merged, default=0))
            check_size(name, rows=number, cells=total)
            for at in next(formulas) if formulas else ():
                if row[at].value is None and row[at].data_type == "n":
                    raise PoserError(
                        f"{name}, row {number}: a formula has no saved result. Open the file in a "
                        "spreadsheet program, and save it."
                    )
            cells = ["" if each.value is None else _text(each) for each in row]
            for at, last in merges.get(number, ()):
                merged[at] = last, cells[at] if at < len(cells) else ""
            merged = {at: each for at, each in merged.items() if each[0] >= number}
            cells += [""] * (max(merged, default=-1) + 1 - len(cells))
            for at, (_, text) in merged.items():
                cells[at] = text
            while cells and not cells[-1]:
                cells.pop()
            yield number, cells


def _survey(xml: bytes) -> tuple[bool, dict[int, list[tuple[int, int]]]]:
    """Whether it has formulas, and by first row the column and last row of each merged cell.

    A label merged over five rows is seen on all five. Reading row by row, openpyxl cannot tell.
    """
    merges: dict[int, list[tuple[int, int]]] = {}
    for found in _MERGE.finditer(xml):
        left, top, _, bottom = (each or 0 for each in range_boundaries(found[1].decode()))
        if bottom > top:
            merges.setdefault(top, []).append((left - 1, bottom))
    return bool(_FORMULA.search(xml)), merges


def _formulas(unpacked: io.BytesIO, title: str) -> Iterator[list[int]]:
    """Their columns, row by row."""
    sheet: Any = openpyxl.load_workbook(unpacked, read_only=True, keep_links=False)[title]
    sheet.reset_dimensions()
    for row in sheet.iter_rows():
        yield [at for at, cell in enumerate(row) if cell.data_type == "f"]


def _text(cell: Any) -> str:
    if cell.data_type == "e":
        return Reworded(cell.value)
    if isinstance(cell.value, str):
        return _RETURN.sub("\n", cell.value)
    return shown(cell.value, cell.number_format)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except PoserError:
        raise
    except Exception as error:  # openpyxl raises many types on damaged input.
        raise PoserError(
            f"{name} is damaged, or no xlsx workbook ({error}). Save it as xlsx or as 'CSV UTF-8'."
        ) from error
