import csv
import io
from contextlib import suppress
from datetime import date, datetime, time
from pathlib import PurePath

import openpyxl
import pytest
from django.core.management import CommandError
from hypothesis import given, settings
from hypothesis import strategies as st

from annotation.models import Category, Project, Verdict
from annotation.services.reading.rows import parse_labels
from annotation.services.tables import csv_chunks
from tests.files.conftest import Refused, labels, picture, written
from tests.site.conftest import poser
from training.errors import PoserError

CLEAN = {"wren/a.jpg": "007", "wren/b.jpg": "NA", "tit/a.jpg": "1e5"}
ROWS = [["path", "label"], *map(list, CLEAN.items())]


def workbook(rows, edit=lambda sheet: None):
    """A cell may be a value with its format code."""
    book, content = openpyxl.Workbook(), io.BytesIO()
    for number, row in enumerate(rows, start=1):
        for column, cell in enumerate(row, start=1):
            value, code = cell if isinstance(cell, tuple) else (cell, "General")
            book.active.cell(number, column, value).number_format = code
    edit(book.active)
    book.save(content)
    return content.getvalue()


def second_sheet(state):
    def add(sheet):
        sheet.parent.copy_worksheet(sheet).sheet_state = state
        sheet.parent.create_sheet("Read me", 0).append(["Our seeds"])

    return add


def parsed(content, needs_labels=True):
    return parse_labels(content, PurePath("t"), needs_labels=needs_labels)


@pytest.fixture
def door(door):
    door.images({path: picture(number) for number, path in enumerate(CLEAN)})
    return door


def test_each_way_to_save_a_table_gives_the_clean_files_labels(door):
    clean = "path,label\nwren/a.jpg,007\nwren/b.jpg,NA\ntit/a.jpg,1e5\n"
    texts = [
        clean.replace(",", "\t"),
        "\ufeff" + clean.replace(",", ";").replace("\n", "\r\n;\r\n"),
        clean.replace("\n", "\r"),
        'Seeds; "spring", 2024\n\n' + clean.replace("path,label", "Filename,Species"),
        clean.replace("\n", ',"a note,\nof two lines"\n', 2).replace(
            '"a note,\nof two lines"', "N", 1
        ),
        clean.replace("/", "\\").replace("wren\\b", "b"),
        clean.replace(",", " ,\u00a0").replace("\n", "\u200b \n "),
        clean + "\ufeff" + clean,
    ]
    books = [
        workbook(ROWS),
        workbook([[path, f"{label}_x000D_"] for path, label in ROWS]),
        workbook([["Seeds"], [], *([None, *row] for row in ROWS)], second_sheet("hidden")),
        workbook([*ROWS[:1], ["wren/a.jpg", (7, "000"), "a note"], [], *ROWS[2:]]),
    ]
    for content in [*map(str.encode, texts), *books]:
        door.table("t", b"path,label\nwren/a.jpg,x\nwren/b.jpg,x\ntit/a.jpg,x\n")
        door.table("t", content)
        assert labels() == CLEAN, content


def test_what_is_ambiguous_is_named_and_nothing_is_imported(door):
    start = "path,label\nwren/b.jpg,Wren\n"
    cases = {
        "row 3: .* is 'Wren' in t, row 2": start + "b.jpg,Tit",
        "row 3: 'WREN' and 'Wren' differ only by case": start + "tit/a.jpg,WREN",
        "row 3: 'a.jpg' could be": start + "a.jpg,Tit",
        "row 3: there is no image 'B.JPG'; the nearest is 'wren/b.jpg'": start + "B.JPG,Wren",
        "row 3: not UTF-8": (start + "tit/a.jpg,Mésange").encode("cp1252"),
        "row 1: not UTF-8": start.encode("utf-16-le"),
        "row 2: .*closing quote": 'path,label,note\nb.jpg,Wren,"\ntit/a.jpg,Tit,"\n',
        "row 3: .*closing quote": 'path,label,note\ntit/a.jpg,Tit\nb.jpg,Wren,"big\n',
        "row 1: two columns are named 'label'": "path,label,Label\nb.jpg,Wren,Tit",
        "row 1: there is both 'class' and 'species'": "path,class,species\nb.jpg,Aves,Wren",
        "row 5: .*a date.*2024-01-02": workbook([*ROWS, ["b.jpg", (date(2024, 1, 2), "mm-dd-yy")]]),
        "row 5: .*a number.*100000": workbook([*ROWS, ["b.jpg", (1e5, "0.00E+00")]]),
        "row 5: .*an error.*#N/A": workbook([*ROWS, ["b.jpg", "#N/A"]]),
        "row 5: a formula has no saved result": workbook([*ROWS, ["b.jpg", "=B3"]]),
        "'Sheet' and 'Sheet Copy' both": workbook(ROWS, second_sheet("visible")),
        "damaged": workbook(ROWS)[:-200],
        "old .xls": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    }
    for message, content in cases.items():
        with pytest.raises(Refused, match=message):
            door.table("t", content if isinstance(content, bytes) else content.encode())
        assert not Verdict.objects.exists()
        assert not Category.objects.exists()


def test_a_second_cards_table_does_not_relabel_the_first_cards_image(tmp_path):
    def take_in(card, path, rows):
        written(tmp_path, {f"{card}/{path}": picture(len(path)), "t": b"path,label\n" + rows})
        poser("import", "cards", tmp_path / card, "--labels", tmp_path / "t")

    take_in("one", "1.jpg", b"1.jpg,fox")

    with pytest.raises(CommandError, match=r"'1.jpg' could be '1.jpg' or 'May/1.jpg'"):
        take_in("two", "May/1.jpg", b"1.jpg,badger")
    take_in("two", "May/1.jpg", b"1.jpg,fox\nMay/1.jpg,badger")

    given = Verdict.objects.values_list("image__paths__path", "category__name")
    assert sorted(given) == [("1.jpg", "fox"), ("May/1.jpg", "badger")]


def test_a_carriage_return_starts_no_row_of_an_export():
    content = b"".join(csv_chunks(["path"], [["a\r=1+1.jpg"], ["b.jpg"]]))

    assert content == b'path\n"a\r=1+1.jpg"\nb.jpg\n'


def test_a_merged_cell_counts_for_each_of_its_rows(door):
    rows = [["path", "experts_only"], ["wren/a.jpg", True], ["wren/b.jpg"], ["tit/a.jpg"]]

    door.table("t.xlsx", workbook(rows, lambda sheet: sheet.merge_cells("B2:B3")), "facts")

    hidden = Project.objects.get().paths.filter(image__experts_only=True)
    assert {each.path for each in hidden} == {"wren/a.jpg", "wren/b.jpg"}


def test_boxes_come_from_a_workbook_or_with_decimal_commas(door):
    header = ["path", "x", "y", "width", "height"]

    door.table("t.xlsx", workbook([header, ["tit/a.jpg", 1.5, 2, 30.0, (20, "0.0")]]), "facts")
    door.table("t.csv", ";".join(header).encode() + b"\nb.jpg;1,5;2;30;20,00", "facts")

    boxed = Project.objects.get().images.exclude(box=None)
    assert [each.box for each in boxed] == [[1.5, 2, 30, 20]] * 2


def test_numbers_and_dates_come_out_as_the_sheet_shows_them():
    moment = datetime(2024, 3, 7, 9, 5, 30)
    cases = {
        (12.0, "General"): "12",
        (0.1 + 0.2, "General"): "0.3",
        (123456789012345, "General"): "123456789012345",
        (2.5, "0.00"): "2.50",
        (2.5, "0"): "3",
        (-7, "000"): "-007",
        (0.256, "0.0%"): "25.6%",
        (moment, "dd/mm/yyyy"): "07/03/2024",
        (moment, r"yyyy\-mm\-dd\ hh:mm:ss"): "2024-03-07 09:05:30",
        (moment, "d-mmm-yy"): "7-Mar-24",
        (time(9, 5), "h:mm"): "9:05",
        # How these look depends on the computer, so they are given in full.
        (date(2024, 3, 7), "mm-dd-yy"): "2024-03-07",
        (moment, "[$-F800]dddd"): "2024-03-07T09:05:30",
        (1234.5, "#,##0.00"): "1234.5",
    }

    rows = parsed(workbook([["path", "own"], *(["a", cell] for cell in cases)]), False)

    assert [row.others["own"] for row in rows] == list(cases.values())


NAMES = st.one_of(
    st.sampled_from(["NA", "007", "1e5", "1-2", "TRUE", "=1+1", "-x", "null", "1,5"]),
    st.text("aZé鳥ß09 ,;\"'=+-/\\", min_size=1, max_size=8).map(str.strip),
).filter(lambda name: name and not name.startswith("'"))
TABLES = st.lists(st.tuples(NAMES, NAMES, NAMES), max_size=6)


def cells_of(content):
    return [(row.path, row.label, row.others["Site"]) for row in parsed(content)]


@given(
    TABLES,
    st.permutations(range(3)),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig"]),
    st.lists(st.sampled_from([[], ["Seeds, 2024"], ["", "", ""]]), max_size=2),
)
def test_any_dialect_gives_back_what_was_typed(rows, order, mark, end, quoting, encoding, above):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=mark, lineterminator=end, quoting=quoting)
    writer.writerows(above)
    for row in [("File name", "SPECIES", "Site"), *rows]:
        writer.writerows([[f"{row[at]} " for at in order], []])

    assert cells_of(text.getvalue().encode(encoding)) == rows


@settings(max_examples=15)
@given(TABLES)
def test_a_workbook_and_posers_own_csv_give_back_what_was_typed(rows):
    def as_text(sheet):
        for row in sheet:
            for cell in row:
                cell.data_type = "s"

    header = ("path", "label", "Site")

    assert cells_of(workbook([header, *rows], as_text)) == rows
    assert cells_of(b"".join(csv_chunks(header, rows))) == rows


@given(
    st.sampled_from([b"path,label,note\na.jpg,Wren,x\n" * 3, workbook(ROWS)]),
    st.floats(0, 1),
    st.binary(max_size=4) | st.sampled_from([b'"', b"\n", b",", b"\0"]),
)
def test_a_damaged_table_is_read_or_refused_and_never_crashes(content, share, damage):
    at = int(share * len(content))

    with suppress(PoserError):
        assert all(row.path for row in parsed(content[:at] + damage + content[at + len(damage) :]))
