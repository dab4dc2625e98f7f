"""What the readers of text and of workbooks share."""

from collections.abc import Iterator

from training.errors import PoserError

MAX_BYTES, MAX_ROWS, MAX_CELLS = 200 * 2**20, 2_000_000, 20_000_000

Rows = Iterator[tuple[int, list[str]]]  # numbered as a spreadsheet numbers them


class Reworded(str):
    """The value of a cell that may have been shown otherwise. It will not do for a name."""


def check_size(name: object, *, size: int = 0, rows: int = 0, cells: int = 0) -> None:
    if size > MAX_BYTES or rows > MAX_ROWS or cells > MAX_CELLS:
        raise PoserError(
            f"{name} is over the limit for a table: {MAX_BYTES // 2**20} MB (unpacked), "
            f"{MAX_ROWS:,} rows and {MAX_CELLS:,} cells. Split it."
        )
