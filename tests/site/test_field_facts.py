"""Groups, blanks, unknowns, boxes and the user's own columns, from import to export."""

import io
import random

import pytest
from django.core.management import CommandError
from PIL import Image

from annotation.models import Project
from annotation.services import gold
from tests.site.conftest import Person, poser, run_jobs
from tests.support import read_csv, true_class
from training.specimens import draw_bark, draw_moth

SEED = "drawn barred moth/barred-000.jpg"


def barred(*numbers):
    return [f"drawn barred moth/barred-{number:03}.jpg" for number in numbers]


@pytest.fixture
def state_facts(tmp_path, draft):
    def stated(content, option="--facts"):
        (tmp_path / "facts.csv").write_text(content)
        poser("import", "moths", option, tmp_path / "facts.csv")

    return stated


@pytest.fixture
def export(tmp_path):
    def exported(*options, project="moths"):
        poser("export", project, "--output", tmp_path / "out.csv", *options)
        return {row["path"]: row for row in read_csv(tmp_path / "out.csv")}

    return exported


def shown_paths(project):
    path_of = dict(project.paths.values_list("image", "path"))
    questions = project.questions.exclude(state="withdrawn")
    return [[path_of[image] for image in each.shown_image_ids] for each in questions]


def test_a_group_is_asked_about_once_and_shares_its_label(state_facts, start, export):
    burst, with_seed = barred(5, 6, 7), [SEED, *barred(8)]
    state_facts(
        "path,group\n"
        + "".join(f"{p},one\n" for p in burst)
        + "".join(f"{p},two\n" for p in with_seed)
    )
    project = start("--threshold", "0")

    shown = shown_paths(project)
    Person(project).answer_all()

    assert sum(paths[0] in burst for paths in shown) == 1
    assert not any(with_seed[1] in paths for paths in shown)
    rows = export()
    assert (
        len(
            {
                (rows[p]["label"], rows[p]["confidence"], rows[p]["source"], rows[p]["group"])
                for p in burst
            }
        )
        == 1
    )
    assert rows[burst[0]]["source"] == "crowd"
    assert rows[with_seed[1]]["label"] == true_class(SEED)


def photograph(file, time, **gps):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = f"2026:05:01 {time}"
    if gps:
        exif.get_ifd(0x8825).update({1: "S", 2: (12.0, 30.0, 0.0), 3: "E", 4: (45.0, 0.0, 36.0)})
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.effect_noise((20, 20), 50).save(file, exif=exif)


def test_a_time_gap_makes_bursts_within_a_folder_and_gps_is_exported_only_on_request(
    tmp_path, export
):
    times = {
        "a/1.jpg": "10:00:00",
        "a/2.jpg": "10:00:04",
        "a/3.jpg": "10:00:08",
        "a/4.jpg": "10:00:30",
        "b/1.jpg": "10:00:01",
        "b/2.jpg": "00:00:99",
    }
    for name, time in times.items():
        photograph(tmp_path / "cards" / name, time, gps=True)

    poser("import", "cards", tmp_path / "cards")
    assert "group" not in export(project="cards")["a/1.jpg"]
    poser("import", "cards", "--burst-gap", 5)

    rows = export(project="cards")
    groups = [row["group"] for row in rows.values()]
    assert [groups.index(each) for each in groups] == [0, 0, 0, 3, 4, 5]
    assert (rows["a/2.jpg"]["captured_at"], rows["b/2.jpg"]["captured_at"]) == (
        "2026-05-01T10:00:04",
        "",
    )
    assert "12.5" not in str(rows)
    placed = export("--gps", project="cards")["a/1.jpg"]
    assert (placed["latitude"], placed["longitude"]) == ("-12.5", "45.01")


def test_extra_columns_pass_through_as_text(state_facts, start, export):
    state_facts(
        f"path,label,Site,status,=sum,depth\n{barred(9)[0]},,007,seen,=1+1,-3.5\n", "--labels"
    )
    start("--budget", "0")

    row = export()[barred(9)[0]]

    assert (row["source"], row["status"]) == ("model", "identified")
    assert list(row.items())[5:] == [
        ("Site", "007"),
        ("your_status", "seen"),
        ("'=sum", "'=1+1"),
        ("depth", "-3.5"),
    ]


@pytest.mark.parametrize("strategy", ["ssl-hf", "adaptive"])
def test_an_experts_only_image_is_never_shown(state_facts, start, strategy, monkeypatch):
    monkeypatch.setattr(gold, "gold_chance", lambda taken: 1)
    secret = [SEED, *barred(*range(3, 20))]
    state_facts("path,experts only\n" + "".join(f"{path},yes\n" for path in secret))
    project = start("--group-size", "1", strategy=strategy)
    for _ in range(3):
        Person(project).answer_all()
        run_jobs()

    assert not {path for paths in shown_paths(project) for path in paths} & set(secret)


def test_hiding_an_image_takes_it_back_from_whoever_holds_it(state_facts, start, client):
    project = start()
    person = Person(project)
    question = person.next()["questions"][0]

    state_facts(
        f"path,experts_only\n{project.questions.get(pk=question['id']).image.first_path},TRUE\n"
    )

    assert client.get(question["query"]).status_code == 404
    assert question["id"] not in person.held()


def test_a_box_is_what_the_model_and_the_workers_see(draft, start, tmp_path, export, client):
    (tmp_path / "wide").mkdir()
    scene = Image.new("RGB", (1400, 500), "grey")
    for left, species in ((20, "speckled"), (900, "barred")):
        scene.paste(draw_moth(species, random.Random(1)), (left, 20))
    scene.save(tmp_path / "wide" / "two.png")
    labels = []
    for left in (20, 900):
        (tmp_path / "boxes.csv").write_text(f"path,x,y,width,height\ntwo.png,{left},20,448,448\n")
        poser("import", "moths", tmp_path / "wide", "--facts", tmp_path / "boxes.csv")
        project = start("--threshold", "0")
        labels.append(export()["two.png"]["label"])

    assert labels == ["drawn speckled moth", "drawn barred moth"]
    project.questions.exclude(image__paths__path="two.png").update(state="withdrawn")
    picture = client.get(Person(project).next()["questions"][0]["query"]).content
    assert Image.open(io.BytesIO(picture)).size == (538, 500)
    poser(
        "predict",
        "moths",
        tmp_path / "wide",
        "--boxes",
        tmp_path / "boxes.csv",
        "--output",
        tmp_path / "p.csv",
    )
    assert read_csv(tmp_path / "p.csv")[0]["label"] == labels[1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"path,x,y,width,height\n{SEED},500,10,50,50", "row 2: the box is empty or lies outside"),
        (f"path;x;y;width;height\n{SEED};1,500;10;50;50", "row 2: the box's x is '1,500'"),
        (f"path,Expert only\n{SEED},yes", "the column 'Expert only' must be named experts_only"),
        (f"path,experts_only\n{SEED},maybe", "row 2: experts_only is 'maybe'"),
        (f"path,group\n{SEED},a\n{SEED},b", "row 3: the same image has another group"),
    ],
)
def test_a_fault_in_the_facts_is_named(state_facts, content, message):
    with pytest.raises(CommandError, match=message):
        state_facts(content)

    assert Project.objects.get().facts_version == 0


def test_empty_is_learnt_but_never_asked_and_unidentifiable_is_set_aside(
    state_facts, start, tmp_path, export
):
    (tmp_path / "blank").mkdir()
    for number in range(12):
        draw_bark(random.Random(number)).save(tmp_path / "blank" / f"{number}.jpg")
    poser("import", "moths", tmp_path / "blank")
    blurred, animal, other = barred(4, 5, 6)
    state_facts(
        f"path,label,group\n0.jpg,Empty,first\n1.jpg,empty,\n2.jpg,EMPTY,\n{blurred},unidentifiable,\n"
        f"{other},,first\n{animal},{true_class(animal)},second\n3.jpg,,second\n",
        "--labels",
    )

    project = start(strategy="adaptive")

    rows = export()
    assert {(rows[f"{n}.jpg"]["status"], rows[f"{n}.jpg"]["label"]) for n in range(12)} == {
        ("empty", "")
    }
    assert [rows[path]["status"] for path in (blurred, other)] == ["unidentifiable", "identified"]
    assert not project.questions.filter(proposed__name="empty").exists()
    assert not {path for paths in shown_paths(project) for path in paths} & {
        blurred,
        "0.jpg",
        "1.jpg",
        "2.jpg",
    }


def test_strangers_are_flagged_and_become_a_class_in_one_step(draft, start, tmp_path, export):
    (tmp_path / "other").mkdir()
    strangers = [f"{number}.png" for number in range(14)]
    for number, name in enumerate(strangers):
        extent = (-2 + number / 30, -1.3, 0.8, 1.3)
        Image.effect_mandelbrot((200, 200), extent, 30).save(tmp_path / "other" / name)
    poser("import", "moths", tmp_path / "other")
    start("--budget", "0", strategy="adaptive")

    flagged = {
        path for path, row in export().items() if (row["status"], row["label"]) == ("unknown", "")
    }
    (found,) = poser("unknowns", "moths", "--json")["clusters"]
    labelled = poser("unknowns", "moths", "--name", found[2], "fractal", "--json")["labelled"]

    assert flagged == set(found) == set(strangers)
    assert labelled == found[:5]
    assert {path for path, row in export().items() if row["label"] == "fractal"} == set(strangers)


def test_similar_images_are_mostly_of_the_same_class(start):
    start("--budget", "0")

    found = poser("similar", "moths", "barred-007.jpg", "--count", 6).splitlines()

    assert len(found) == 6
    assert barred(7)[0] not in found
    assert sum(true_class(path) == true_class(SEED) for path in found) >= 4


def test_setting_one_frame_aside_sets_its_group_aside_unless_another_is_named(
    state_facts, start, export
):
    first, fellow, blurred, clear, rest = barred(4, 5, 6, 7, 8)
    state_facts(
        f"path,label,group\n{first},unknown,a\n{fellow},,a\n{blurred},unidentifiable,b\n"
        f"{clear},{true_class(clear)},b\n{rest},,b\n",
        "--labels",
    )
    start("--budget", "0")

    rows = export()

    assert [rows[path]["status"] for path in (fellow, blurred, rest)] == [
        "unknown",
        "unidentifiable",
        "identified",
    ]


def test_of_several_boxes_the_largest_is_the_subject(state_facts, draft):
    state_facts(f"path,x,y,width,height\n{SEED},0,0,200,200\n{SEED},5,5,20,20\n")

    assert draft.paths.get(path=SEED).image.box == [0, 0, 200, 200]
