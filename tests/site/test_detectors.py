"""Part detectors on the site, with scripted workers on moths of two tints."""

import csv
import io
import json

import numpy as np
import pytest
from PIL import Image, ImageOps

from annotation.models import Assignment, Attribute, Project, Question, Worker
from annotation.services import fingerprints, leases
from tests.site.conftest import Member, Person, image_at, poser, run_jobs, settle
from tests.support import BACKBONE, is_red_moth, read_csv, true_boxes
from training.images import enlarged, open_image, upright_size

BOX = ("x", "y", "width", "height")


@pytest.fixture
def owner(tinted):
    poser("import", "tinted", tinted / "images")
    Project.objects.update(backbones=[BACKBONE], random_seed=0)
    member = Member(Project.objects.get(), "owner")
    member.boxes = true_boxes(tinted)
    return member


def draw(owner, name="red moth", tint="red", poses=("",) * 5):
    made = owner.post("attributes/", name=name)["id"]
    for number, pose in enumerate(poses):
        path = f"{tint}/{number}.jpg"
        box = dict(zip(BOX, owner.boxes[path], strict=True))
        owner.post(
            "exemplars/", attribute=made, image=image_at(owner.project, path), pose=pose, **box
        )
    return made


@pytest.fixture
def running(owner):
    owner.post(f"attributes/{(made := draw(owner))}/start/")
    run_jobs()
    return made


class Marker(Person):
    def __init__(self, owner):
        super().__init__(owner.project)
        self.owner = owner

    def answer(self, question, value="agree", ms=9000):
        if not isinstance(value, list):
            return super().answer(question, value, ms)
        return self.client.post(
            "/api/v1/work/answers/", {"question": question, "clicked": value, "ms": ms}
        )

    def patches(self, question):
        return self.owner.client.get(f"/api/v1/questions/{question}/").json()["patches"]

    def answer_truthfully(self, question, ms=9000):
        if not (patches := self.patches(question)):
            return super().answer_truthfully(question, ms)
        matches = [is_red_moth(self.owner.boxes, each["path"], each["box"]) for each in patches]
        assert (
            self.answer(question, [at for at, each in enumerate(matches) if not each]).status_code
            == 200
        )

    def work(self):
        for _ in range(30):
            self.answer_all()
            settle()
            if self.screen()["state"] == "done":
                return
        pytest.fail("It never ends")


def boxes_of(owner, **query):
    return list(csv.DictReader(io.StringIO(owner.download("boxes", **query).decode())))


def is_right(owner, row):
    return is_red_moth(owner.boxes, row["path"], [int(row[each]) for each in BOX])


def test_a_lone_worker_grows_a_detector_in_a_project_with_no_seeds(owner, running):
    Marker(owner).work()

    assert owner.get("")["state"] == owner.get(f"attributes/{running}/")["state"] == "finished"
    rows = boxes_of(owner)
    assert all(is_right(owner, row) for row in rows)
    assert len({row["path"] for row in rows}) >= 13
    assert [sum(row["source"] == each for row in rows) > 4 for each in ("expert", "crowd")] == [
        True,
        True,
    ]
    first, *_, last = owner.get(f"attributes/{running}/steps/")["steps"]
    assert (first["hard_negatives"], last["hard_negatives"] > 0, last["patches_shown"] <= 600) == (
        0,
        True,
        True,
    )
    assert "Hard negatives, by round" in owner.page(f"detectors/{running}/")
    assert "red moth: finished" in poser("status", "tinted")


def test_a_worker_gets_practice_and_pixels_and_nothing_that_tells_the_checks(owner, running):
    person = Marker(owner)
    practice = person.screen()["questions"]

    questions = person.next()["questions"]

    for each in practice:
        truth = [
            is_red_moth(owner.boxes, patch["path"], patch["box"])
            for patch in person.patches(each["id"])
        ]
        assert each["right_answer"] == [at for at, matches in enumerate(truth) if not matches]
    assert len(practice) == 2
    assert {tuple(each) for each in questions} == {("id", "kind", "exemplars", "patches")}
    assert len({Question.objects.get(pk=each["id"]).grid_id for each in questions}) == len(
        questions
    )
    shown = [
        Image.open(io.BytesIO(person.client.get(url).content)) for url in questions[0]["patches"]
    ]
    assert {max(each.size) for each in shown} == {256}
    assert {each["known"] for each in person.patches(questions[0]["id"])} == {True, False, None}


@pytest.mark.parametrize(
    "clicks", [lambda count: [], lambda count: list(range(count))], ids=["nothing", "everything"]
)
def test_whoever_clicks_nothing_or_everything_is_exposed_and_does_no_harm(owner, running, clicks):
    lazy, careful = Marker(owner), Marker(owner)
    for question in lazy.next()["questions"]:
        lazy.answer(question["id"], clicks(len(question["patches"])))
    Worker.objects.filter(pk=Worker.objects.earliest("pk").pk).update(seen_at="2020-01-01T00:00Z")

    careful.work()

    first, second = Worker.objects.order_by("pk")
    rates = Attribute.objects.get().worker_rates
    assert (first.gold_right * 2, second.gold_right) == (first.gold_asked, second.gold_asked)
    assert rates[str(first.pk)]["weight"] == 0 < rates[str(second.pk)]["weight"]
    assert all(is_right(owner, row) for row in boxes_of(owner))


def test_a_grid_takes_only_a_grids_answer_and_an_abandoned_one_goes_to_another(owner, running):
    person = Marker(owner)
    held = person.held()

    assert [person.answer(held[0], each).status_code for each in ("agree", [99], [-1])] == [400] * 3
    leases.release(owner.project, Assignment.objects.all())

    assert Marker(owner).held() == held


def test_grids_come_out_of_the_budget_and_more_money_resumes_them(owner):
    made, person = draw(owner), Marker(owner)
    owner.call("patch", "budget/", {"budget_usd": 0.01})
    owner.post(f"attributes/{made}/start/")

    person.work()
    assert (owner.get("")["reason"], owner.get("status/")["answers"]) == ("The budget is spent.", 1)
    owner.post("start/", budget_usd=1)
    person.work()

    assert owner.get(f"attributes/{made}/")["state"] == "finished"
    assert owner.get("budget/")["spent_usd"] == owner.get("status/")["answers"] / 100 > 0.01


def test_labels_and_two_detectors_run_side_by_side(owner, running):
    for tint in ("red", "blue"):
        seeds = [image_at(owner.project, f"{tint}/{number}.jpg") for number in range(3)]
        owner.post("verdicts/", images=seeds, label=tint)
    owner.post("pause/")
    owner.post("start/")
    run_jobs()
    assert not owner.project.rounds.exists()
    second = draw(owner, "any moth", "red", ["near", "near", "far", "far"])
    owner.call("patch", f"attributes/{second}/", {"rule": "negatives-only", "patch_limit": 60})
    owner.post(f"attributes/{second}/start/")
    owner.call("patch", "", {"outline": "none"})
    owner.post("start/")
    run_jobs()
    person = Marker(owner)
    assert [each["kind"] for each in person.screen()["questions"]] == ["verify", "verify", "grid"]
    grid = next(each["id"] for each in person.next()["questions"] if each["kind"] == "grid")
    before = fingerprints.of(owner.project)
    person.answer_truthfully(grid)
    assert fingerprints.of(owner.project) == before

    person.work()

    status = owner.get("status/")
    assert [each["state"] for each in (status, *status["attributes"])] == ["finished"] * 3
    assert set(owner.project.answers.values_list("value", flat=True)) >= {"agree", "marked"}
    coco = json.loads(owner.download("coco"))
    assert [each["name"] for each in coco["categories"]] == ["red moth", "any moth"]
    assert {each["pose"] for each in coco["annotations"] if each["category_id"] == 2} == {
        "near",
        "far",
    }
    assert owner.get(f"attributes/{second}/steps/")["steps"][-1]["patches_shown"] <= 60
    assert b"marked" not in owner.download("answers")
    for path in ("", "report/", "workers/", "export/", "detectors/", f"detectors/{second}/draw/"):
        owner.page(path)


def test_images_added_later_are_searched_and_hidden_ones_never_shown(owner, running, tinted):
    person = Marker(owner)
    question = person.held()[0]
    secret = next(each["path"] for each in person.patches(question) if each["known"] is None)
    person.answer_truthfully(question)

    owner.call("patch", f"images/{image_at(owner.project, secret)}/", {"experts_only": True})
    assert not Question.objects.filter(state__in=["open", "held"]).exists()
    person.work()
    mirrored = io.BytesIO()
    ImageOps.mirror(Image.open(tinted / "images" / "red" / "9.jpg")).save(mirrored, "JPEG")
    owner.send("images", {"late.jpg": mirrored.getvalue()})

    later = Question.objects.filter(state="answered").exclude(pk=question)
    assert later.exists()
    assert secret not in {each["path"] for asked in later for each in person.patches(asked.pk)}
    assert {"late.jpg", secret} <= {row["path"] for row in boxes_of(owner, min_score=0)}


def test_background_images_teach_what_it_is_not_and_are_not_exported(owner, moths):
    plain = {
        f"{each.name}": each.read_bytes() for each in sorted(moths.folder.glob("*/*-00[01].jpg"))
    }
    assert owner.send("backgrounds", plain)["added"] == 8
    owner.post(f"attributes/{draw(owner)}/start/")
    run_jobs()
    person = Marker(owner)

    checks = [each for each in person.patches(person.held()[0]) if each["known"] is False]

    assert [each["path"] for each in checks] == [None]
    assert len(json.loads(owner.download("coco"))["images"]) == owner.get("status/")["images"] == 29


def test_the_api_the_command_and_the_downloaded_file_find_the_same_in_new_images(
    owner, running, tinted, tmp_path
):
    Marker(owner).work()
    folder = tinted / "images"
    (tmp_path / "red moth.safetensors").write_bytes(owner.download("detector"))
    batch = owner.post("imports/", kind="search", attribute=running)["id"]
    files = sorted(folder.glob("*/*"))
    parts = {
        "path": [each.relative_to(folder).as_posix() for each in files],
        "file": [io.BytesIO(each.read_bytes()) for each in files],
    }
    owner.call("post", f"imports/{batch}/files/", parts, format="multipart")
    owner.post(f"imports/{batch}/start/")
    run_jobs()

    poser("detect", tmp_path / "red moth.safetensors", folder, "--output", tmp_path / "file.csv")
    poser("detect", "red moth", folder, "--project", "tinted", "--output", tmp_path / "project.csv")

    by_api = list(
        csv.DictReader(
            io.StringIO(owner.call("get", f"imports/{batch}/boxes/", {"kind": "boxes"}).text)
        )
    )
    rows = read_csv(tmp_path / "file.csv")
    assert rows == read_csv(tmp_path / "project.csv")
    assert [row["path"] for row in by_api] == [row["path"] for row in rows]
    assert len(rows) >= 12
    assert all(is_right(owner, row) for row in rows)
    assert owner.get(f"imports/{batch}/")["skipped"] == [
        {"path": "blue/speck.png", "reason": "it is 8 × 8 pixels, smaller than a patch"}
    ]


def test_each_mistake_gets_a_clear_message(owner):
    made = owner.post("attributes/", name="wing")["id"]

    def refused(path, *box):
        image = image_at(owner.project, path)
        return owner.refused(
            "post", "exemplars/", attribute=made, image=image, **dict(zip(BOX, box, strict=True))
        )

    assert "reaches outside red/0.jpg, which is 320 × 240" in refused("red/0.jpg", 300, 10, 50, 50)
    assert "is empty" in refused("red/0.jpg", 10, 10, 0, 50)
    assert "8 × 8 pixels, smaller than a patch" in refused("blue/speck.png", 0, 0, 8, 8)
    assert "has no exemplar" in owner.refused("post", f"attributes/{made}/start/")
    assert "has no exemplar" in owner.refused("get", "exports/coco/", attribute="wing")
    assert "already" in owner.refused("post", "attributes/", name=" wing ")


def test_a_running_detector_keeps_an_exemplar_and_its_project_can_be_deleted(owner, running):
    other = draw(owner, "other", poses=[""])
    owner.post(f"attributes/{other}/start/")
    last = f"exemplars/{Attribute.objects.get(pk=other).exemplars.get().pk}/"
    assert "last exemplar" in owner.refused("delete", last)
    owner.post(f"attributes/{other}/stop/")
    owner.call("delete", last)
    settle()
    Marker(owner).answer_all()

    assert "only be stopped" in owner.refused("delete", f"attributes/{running}/")
    owner.call("delete", f"attributes/{other}/")
    owner.call("delete", "?name=tinted")
    run_jobs()
    assert not Project.objects.exists()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_a_patch_is_cut_from_the_upright_image(kind, orientation):
    stored, exif, content = Image.new("RGB", (1600, 800)), Image.Exif(), io.BytesIO()
    stored.paste("red", (0, 0, 400, 400))
    exif[0x0112] = orientation
    stored.save(content, kind, exif=exif)
    upright = open_image(content.getvalue(), 10**6)
    box = Image.fromarray(np.asarray(upright)[..., 0] > 128).getbbox()

    patch = enlarged(content.getvalue(), [*box[:2], box[2] - box[0], box[3] - box[1]], 64)

    assert upright_size(content.getvalue()) == upright.size
    assert np.asarray(patch)[..., 0].mean() > 235
