"""Each export format, opened by what it is meant for."""

import csv
import io
import json
import re
import zipfile
from pathlib import Path

import pytest
from PIL import Image
from torchvision.datasets import ImageFolder

from annotation.services import backbones
from tests.site.conftest import Member, Person, poser, run_jobs
from tests.support import BACKBONE, read_csv
from training.features.names import BackboneName
from training.features.weights import load_pretrained

MANUAL = Path(__file__).parents[2] / "docs"


@pytest.fixture
def owner(analysed):
    return Member(analysed, "owner")


def rows(content):
    return list(csv.DictReader(io.StringIO(content.decode())))


def rename_all(owner, names):
    for category, name in zip(owner.project.categories.all(), names, strict=False):
        owner.call("patch", f"classes/{category.pk}/", {"name": name})


def test_the_page_and_the_command_give_the_same_table_with_every_answer(start, tmp_path):
    project = start()
    owner, person = Member(project, "owner"), Person(project)
    person.answer(person.held()[0])
    url = f"/api/v1/projects/{project.pk}/exports/csv/"

    waiting = owner.client.get(url)
    run_jobs()
    person.answer(person.held()[0])
    ready = owner.client.get(waiting["Location"])

    assert (waiting.status_code, ready.status_code) == (202, 200)
    assert sum(row["source"] == "crowd" for row in rows(ready.getvalue())) == 1
    downloaded = owner.download("csv")
    poser("export", "moths", "--output", tmp_path / "labels.csv")
    assert downloaded == (tmp_path / "labels.csv").read_bytes()
    assert sum(row["source"] == "crowd" for row in rows(downloaded)) == 2


def test_filters_and_json_lines_agree_with_the_whole_table(owner, tmp_path):
    owner.post("verdicts/", images=[owner.project.images.last().pk], label="unidentifiable")
    whole = rows(owner.download("csv"))

    for query, keeps in [
        ({"min_confidence": 0.70005}, lambda row: float(row["confidence"]) > 0.7),
        ({"source": "model"}, lambda row: row["source"] == "model"),
        ({"status": "unidentifiable"}, lambda row: not row["label"]),
    ]:
        kept = list(filter(keeps, whole))
        assert 0 < len(kept) < len(whole)
        assert rows(owner.download("csv", **query)) == kept
    poser("export", "moths", "--format", "jsonl", "--output", tmp_path / "labels.jsonl")
    assert list(map(json.loads, (tmp_path / "labels.jsonl").read_text().splitlines())) == [
        row | {"confidence": float(row["confidence"]), "label": row["label"] or None}
        for row in whole
    ]
    owner.call("get", "exports/csv/", {"min_confidence": "nan"}, status=400)


def test_a_formula_stays_text_in_every_table(start):
    project = start()
    owner, person = Member(project, "owner"), Person(project)
    person.answer_all()
    rename_all(owner, ["=1+1", "@SUM(A1)", "+cmd", "-2+3"])
    listed = zipfile.ZipFile(io.BytesIO(owner.download("folders"))).read("files.csv")

    for table in (owner.download("csv"), owner.download("answers"), listed):
        cells = {cell for row in rows(table) for cell in row.values()}
        assert "'=1+1" in cells
        assert not [cell for cell in cells if cell.startswith(("=", "@", "+", "-"))]


def test_the_raw_answers_have_crowd_kits_columns_and_no_names(start):
    project = start()
    person = Person(project)
    first, second, *_ = person.held()
    person.answer(first, "agree")
    person.answer(second, "idk")

    table = Member(project, "owner").download("answers")

    asked = [project.questions.get(pk=each) for each in (first, second)]
    assert [(row["task"], row["worker"], row["label"]) for row in rows(table)] == [
        (f"{each.image.first_path} | {each.proposed}", project.workers.get().pseudonym, value)
        for each, value in zip(asked, ["agree", "idk"], strict=True)
    ]
    assert b"tester" not in table


def test_the_zip_loads_as_an_image_folder_whatever_the_names(owner, tmp_path):
    rename_all(owner, ["../up", "a/b", "a\\b", "test"])
    turned, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = 6
    exif.get_ifd(0x8825)[1] = "N"
    Image.new("RGB", (60, 40)).save(turned, "JPEG", exif=exif)
    deep = io.BytesIO()
    Image.new("I;16", (30, 30), 900).save(deep, "TIFF")
    owner.send(
        "folders", {"test/train_1.jpg": turned.getvalue(), "x/test/train_1.tif": deep.getvalue()}
    )
    table = {row["path"]: row["label"] for row in rows(owner.download("csv"))}

    zipfile.ZipFile(io.BytesIO(owner.download("folders"))).extractall(tmp_path)

    loaded, listed = ImageFolder(tmp_path), read_csv(tmp_path / "files.csv")
    assert (len(loaded), sorted(loaded.classes)) == (82, ["Test", "_up", "a_b", "a_b-2"])
    assert {row["path"]: row["label"] for row in listed} == table
    assert len({(row["file"].split("/")[0], row["label"]) for row in listed}) == 4
    upright = Image.open(tmp_path / "Test" / "Train_1.jpg")
    assert (upright.size, dict(upright.getexif())) == ((40, 60), {})
    assert Image.open(tmp_path / "Test" / "Train_1.png").mode == "RGB"


@pytest.mark.parametrize("is_from_a_folder", [False, True])
def test_the_manuals_lines_run_the_classifier(
    owner, moths, tmp_path, monkeypatch, is_from_a_folder
):
    if is_from_a_folder:
        from timm.models._hub import save_for_hf

        save_for_hf(
            load_pretrained(BackboneName.parse(BACKBONE)), tmp_path / "own", safe_serialization=True
        )
        located = backbones.located
        monkeypatch.setattr(backbones, "located", lambda names: located([str(tmp_path / "own")]))
    (tmp_path / "classifier.safetensors").write_bytes(owner.download("classifier"))
    monkeypatch.undo()
    poser("predict", "moths", moths.folder, "--output", tmp_path / "ours.csv")
    ours = read_csv(tmp_path / "ours.csv")[::3]
    (lines,) = re.findall(
        r"```python\n(import json.*?)```", (MANUAL / "export.md").read_text(), re.S
    )
    monkeypatch.chdir(tmp_path)

    exec(lines, defined := {})

    assert "poser" not in lines.lower()
    same = [defined["classify"](moths.folder / row["path"]) == row["label"] for row in ours]
    assert sum(same) >= 0.85 * len(same)
