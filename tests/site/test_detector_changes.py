"""A detector's project while things fail, pause, run out of money or are changed."""

# ruff: noqa: F811
import csv
import io

import pytest
from django.core.management import CommandError

from annotation.models import Exemplar, Grid, Job, Question, Round
from annotation.services import gold
from annotation.services.detectors import fitting
from annotation.services.paid import campaigns
from annotation.tasks import run_job
from tests.site.conftest import image_at, poser, run_jobs, settle
from tests.site.test_detectors import BOX, Marker, boxes_of, draw, owner, running  # noqa: F401


def seed(owner):
    for tint in ("red", "blue"):
        seeds = [image_at(owner.project, f"{tint}/{number}.jpg") for number in range(5)]
        owner.post("verdicts/", images=seeds, label=tint)
    owner.call("patch", "", {"outline": "none"})


def test_a_failure_ends_neither_the_other_detectors_nor_the_project(owner, running, monkeypatch):
    other, fit = draw(owner, "other"), fitting.Fitter.fit

    def fail_on_other(fitter, attribute):
        if attribute.pk == other:
            raise MemoryError("no room")
        return fit(fitter, attribute)

    with monkeypatch.context() as patched:
        patched.setattr(fitting.Fitter, "fit", fail_on_other)
        owner.post(f"attributes/{other}/start/")
        person = Marker(owner)
        for _ in range(12):
            person.answer_all()
            settle()

    assert [each["state"] for each in owner.get("attributes/")["results"]] == ["finished", "failed"]
    assert (owner.get("")["state"], "no room" in owner.page()) == ("failed", True)
    assert {row["attribute"] for row in boxes_of(owner)} == {"red moth"}
    owner.post("start/")
    person.work()
    assert {row["attribute"] for row in boxes_of(owner)} == {"red moth", "other"}


def test_a_crowd_box_is_one_that_the_crowd_saw(owner, running):
    Marker(owner).work()
    seen = {tuple(tile[0][1:]) for grid in Grid.objects.all() for tile in grid.tiles}
    for old in Exemplar.objects.all():
        corner = dict(zip(BOX, (old.x, old.y, old.width // 2, old.height // 3), strict=True))
        owner.post("exemplars/", attribute=running, image=old.image_id, **corner)
        owner.call("delete", f"exemplars/{old.pk}/")

    rows = [row for row in boxes_of(owner) if row["source"] == "crowd"]

    assert len(rows) > 4
    assert {tuple(int(row[each]) for each in BOX) for row in rows} <= seen


def test_a_paused_projects_export_takes_in_the_last_answers(owner, running):
    person = Marker(owner)
    held = person.held()
    owner.post("pause/")
    for question in held:
        person.answer_truthfully(question)

    assert "crowd" in {row["source"] for row in boxes_of(owner)}


def test_a_skipped_grid_goes_to_another_worker_and_ends_no_round(owner, running):
    skipper, asked = Marker(owner), Question.objects.filter(state="open").count()

    skipper.answer_all("idk")
    settle()

    assert skipper.held() == []
    assert Question.objects.filter(state="open").count() == asked
    assert len(owner.get(f"attributes/{running}/steps/")["steps"]) == 1


def test_saving_the_same_settings_changes_nothing_and_going_on_asks_again(owner, running):
    waiting = set(Question.objects.filter(state="open"))
    owner.call("patch", f"attributes/{running}/", {"rule": "confirmed", "patch_limit": 600})
    assert set(Question.objects.filter(state="open")) == waiting
    owner.call("patch", f"attributes/{running}/", {"rule": "negatives-only", "patch_limit": 5000})
    Marker(owner).work()

    owner.post(f"attributes/{running}/start/")
    settle()

    assert "hardly changed" not in owner.get(f"attributes/{running}/")["reason"]


def test_after_the_labels_workers_get_grids_alone_even_after_a_pause(owner, monkeypatch):
    seed(owner)
    owner.post("start/")
    Marker(owner).work()
    rounds = Round.objects.count()
    owner.post(f"attributes/{draw(owner)}/start/")
    run_jobs()
    monkeypatch.setattr(gold, "gold_chance", lambda taken: 1)
    person = Marker(owner)
    shown = person.screen()["questions"] + person.next()["questions"]

    owner.post("pause/")
    owner.post("start/")
    run_jobs()

    assert {each["kind"] for each in shown} == {"grid"}
    owner.project.refresh_from_db()
    assert (owner.project.is_labelling, Round.objects.count()) == (False, rounds)
    assert campaigns._task_size(owner.project, minutes=5) == (4, 1)


@pytest.mark.parametrize("labels", [True, False])
def test_more_money_for_a_detector_buys_labels_only_if_asked(owner, labels):
    seed(owner)
    owner.call("patch", "budget/", {"budget_usd": 0.01})
    owner.post(f"attributes/{draw(owner)}/start/")
    Marker(owner).work()

    owner.post("start/", budget_usd=1, labels=labels)
    run_jobs()

    assert Round.objects.exists() == labels


def test_labels_that_had_no_money_go_on_beside_a_detector_when_there_is_some(owner):
    seed(owner)
    owner.post("start/", budget_usd=0)
    owner.post(f"attributes/{draw(owner)}/start/")
    run_job(Job.objects.get(kind="retrain").pk)

    owner.call("patch", "budget/", {"budget_usd": 5})
    settle()

    assert Marker(owner).held()
    assert set(Question.objects.filter(state="open").values_list("kind", flat=True)) == {
        "grid",
        "verify",
    }


def test_an_image_that_joins_a_hidden_group_is_taken_off_the_screens(owner, running):
    def shown():
        return [each for question in person.held() for each in person.patches(question)]

    owner.send("facts", {"a.csv": b"path,group,experts_only\nblue/0.jpg,nest,yes\n"})
    settle()
    person = Marker(owner)
    secret = next(each["path"] for each in shown() if each["path"].startswith("blue"))

    owner.send("facts", {"a.csv": f"path,group\n{secret},nest\n".encode()})
    settle()

    assert secret not in {each["path"] for each in shown()}
    assert shown()


def hide(owner, path):
    owner.call("patch", f"images/{image_at(owner.project, path)}/", {"experts_only": True})


def test_a_search_that_comes_before_the_fit_makes_its_own(owner, tinted):
    batch = owner.post("imports/", kind="search", attribute=draw(owner))["id"]
    sent = {"path": ["n.jpg"], "file": [io.BytesIO((tinted / "images/red/9.jpg").read_bytes())]}
    owner.call("post", f"imports/{batch}/files/", sent, format="multipart")
    owner.post(f"imports/{batch}/start/")

    run_job(Job.objects.get(kind=Job.Kind.SEARCH).pk)

    ended = owner.get(f"imports/{batch}/")
    assert (ended["state"], ended["error"], ended["added"]) == ("done", "", 1)


def test_one_that_cannot_be_fitted_says_why_and_holds_up_no_command(owner, tinted, tmp_path):
    draw(owner), draw(owner, "blue moth", "blue", [""])
    assert len({row["attribute"] for row in boxes_of(owner)}) == 2
    hide(owner, "blue/0.jpg")
    owner.send("images", {"late.jpg": (tinted / "images/red/9.jpg").read_bytes()})
    export = "export", "tinted", "--format", "boxes", "--output", tmp_path / "boxes.csv"

    poser(*export)

    rows = csv.DictReader((tmp_path / "boxes.csv").read_text().splitlines())
    assert {row["attribute"] for row in rows} == {"red moth"}
    with pytest.raises(CommandError, match=r"'blue moth' has failed.* experts only"):
        poser(*export, "--attribute", "blue moth")


def test_a_failed_one_gives_no_old_boxes_and_a_new_exemplar_mends_it(owner, tinted, tmp_path):
    made = draw(owner, poses=[""])
    boxes_of(owner)
    hide(owner, "red/0.jpg")
    owner.send("images", {"late.jpg": (tinted / "images/red/9.jpg").read_bytes()})
    with pytest.raises(CommandError, match="has failed"):
        poser("export", "tinted", "--format", "boxes", "--output", tmp_path / "boxes.csv")

    box = dict(zip(BOX, owner.boxes["red/1.jpg"], strict=True))
    owner.post("exemplars/", attribute=made, image=image_at(owner.project, "red/1.jpg"), **box)

    rows = boxes_of(owner, min_score=0)
    assert sum(row["source"] == "expert" for row in rows) == 2
    assert "late.jpg" in {row["path"] for row in rows}


def test_mending_one_that_halted_the_project_does_not_finish_it(owner, running):
    for number in range(5):
        hide(owner, f"red/{number}.jpg")
    settle()
    box = dict(zip(BOX, owner.boxes["red/6.jpg"], strict=True))

    owner.post("exemplars/", attribute=running, image=image_at(owner.project, "red/6.jpg"), **box)

    assert owner.get("")["state"] == "failed"
    owner.post("start/")
    settle()
    assert Marker(owner).held()
