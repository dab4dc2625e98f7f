import random
import shutil

import pytest
from django.core.management import CommandError

from annotation.services.reading.rows import read_labels
from tests.site.conftest import Person, poser, run_jobs
from tests.support import BACKBONE, read_csv, true_class
from training.specimens import SPECIES, draw_moth


@pytest.fixture
def export(tmp_path):
    def exported(project="moths"):
        poser("export", project, "--output", tmp_path / "out.csv")
        return {row["path"]: row for row in read_csv(tmp_path / "out.csv")}

    return exported


def test_an_export_in_mid_round_has_every_answer_so_far(start, export):
    project = start()
    person = Person(project)
    agreed, refused, skipped = (project.questions.get(pk=each) for each in person.held()[:3])
    for question, value in ((agreed, "agree"), (refused, "disagree"), (skipped, "idk")):
        person.answer(question.pk, value)

    rows = export()

    assert len(rows) == 80
    assert {row["status"] for row in rows.values()} == {"identified"}
    sources = [rows[each.image.first_path]["source"] for each in (agreed, refused, skipped)]
    assert sources == ["crowd", "crowd", "model"]
    assert rows[agreed.image.first_path]["label"] == agreed.proposed.name
    assert float(rows[agreed.image.first_path]["confidence"]) < 1
    experts = [row for row in rows.values() if row["source"] == "expert"]
    assert [(row["label"], row["confidence"]) for row in experts] == [
        (true_class(row["path"]), "1.0") for row in experts
    ]
    assert len(experts) == 12


def test_a_copy_is_asked_about_once_and_exported_under_both_names(start, moths, tmp_path, export):
    (tmp_path / "more").mkdir()
    original = "drawn barred moth/barred-010.jpg"
    shutil.copy(moths.folder / original, tmp_path / "more" / "=copy.jpg")
    poser("import", "moths", tmp_path / "more")

    project = start("--threshold", "0")

    assert project.questions.filter(purpose="real").count() == 68
    rows = export()
    assert rows["'=copy.jpg"]["label"] == rows[original]["label"]


def test_images_and_classes_added_later_are_in_the_next_export(start, tmp_path, export):
    Person(start("--budget", "0.04")).answer_all()
    run_jobs()
    (tmp_path / "more").mkdir()
    for number in range(2):
        draw_moth("veined", random.Random(number)).save(tmp_path / "more" / f"{number}.jpg")
    (tmp_path / "new.csv").write_text("path,label\n0.jpg,=1+1\n")
    poser("import", "moths", tmp_path / "more", "--labels", tmp_path / "new.csv")

    rows = export()

    assert (rows["0.jpg"]["label"], rows["1.jpg"]["status"]) == ("'=1+1", "identified")
    with pytest.raises(CommandError, match="this is an exported label, and no expert's"):
        poser("import", "moths", "--labels", tmp_path / "out.csv")
    read_back = {row.path: row.label for row in read_labels(tmp_path / "out.csv")}
    assert read_back["0.jpg"] == "=1+1"


def test_without_seeds_every_image_still_has_a_row(moths, export):
    poser("import", "bare", moths.folder)

    rows = export("bare")

    assert len(rows) == 80
    assert {(row["label"], row["status"]) for row in rows.values()} == {("", "unknown")}


def test_predict_labels_new_images(start, tmp_path):
    Person(start("--threshold", "0")).answer_all()
    for name in SPECIES[:4]:
        (tmp_path / "new" / f"drawn {name} moth").mkdir(parents=True)
        for number in range(5):
            moth = draw_moth(name, random.Random(f"new {name} {number}"))
            moth.save(tmp_path / "new" / f"drawn {name} moth" / f"{number}.png")
    (tmp_path / "new" / "broken.jpg").write_text("no")

    poser("predict", "moths", tmp_path / "new", "--output", tmp_path / "out.csv")

    rows = read_csv(tmp_path / "out.csv")
    assert (len(rows), list(rows[0])) == (20, ["path", "label", "confidence"])
    assert sum(row["label"] == true_class(row["path"]) for row in rows) >= 12


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["export", "moths", "--output", "no/such/out.csv"], "its folder does not exist"),
        (["status", "mohts"], "no project 'mohts'. The projects are: moths"),
        (["import", "moths", "nowhere"], "nowhere does not exist"),
        (["start", "moths", "--budget", "-1"], "not an amount of dollars"),
        (["start", "moths", "--budget", "nan"], "not an amount of dollars"),
        (["start", "moths", "--answer-price", "0"], "more than zero"),
        (["start", "moths", "--threshold", "25"], "not a fraction"),
        (["start", "moths", "--noun", " "], "noun: This field cannot be blank"),
        (["start", "moths", "--backbone", "resnet51x"], "neither a pretrained timm model"),
        (["start", "moths", "--backbone", BACKBONE + "x"], "neither a pretrained timm model"),
    ],
)
def test_a_mistake_is_named(draft, arguments, message):
    with pytest.raises(CommandError, match=message):
        poser(*arguments)
