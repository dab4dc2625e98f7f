"""Importing over HTTP, and deleting a project."""

import io
import shutil
import zipfile

import pytest
from django.conf import settings as site
from django.core.files.storage import default_storage
from django.db.models import F

from annotation.models import Image, Job, Project
from annotation.services import files, intake, projects, recovery
from annotation.storage import Folder
from tests.site.conftest import Member, Person, poser, run_jobs, settle
from tests.support import BACKBONE
from training.features.library import Library


@pytest.fixture
def owner():
    project = projects.get_or_create("sent")
    projects.configure(project, {"backbones": [BACKBONE]})
    return Member(project, "owner")


@pytest.fixture
def pictures(moths):
    found = sorted(moths.folder.glob("*/*-00[01].jpg"))
    return {file.relative_to(moths.folder).as_posix(): file.read_bytes() for file in found}


def zipped(contents):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as opened:
        for path, content in contents.items():
            opened.writestr(path, content)
    return archive.getvalue()


def paths(member):
    return sorted(member.project.paths.values_list("path", flat=True))


def test_files_keep_their_paths_and_a_bad_one_is_skipped_with_its_reason(owner, pictures):
    good = next(iter(pictures.values()))
    bad = {"cut.jpg": good[:200], "../out.jpg": good, "/abs.jpg": good, "a/.DS_Store": b"x"}

    ended = owner.send("images", pictures | bad)

    assert (ended["state"], ended["added"]) == ("done", 8)
    assert paths(owner) == sorted(pictures)
    assert sorted(each["path"] for each in ended["skipped"]) == [
        "../out.jpg",
        "/abs.jpg",
        "cut.jpg",
    ]
    assert default_storage.listdir(f"{files.folder_of(owner.project.pk)}/imports") == ([], [])


def test_a_zip_comes_in_parts_in_any_order_and_a_missing_part_is_named(owner, pictures):
    archive, batch = zipped(pictures), owner.post("imports/")["id"]

    def send(start, end):
        part = {"path": "card.zip", "file": io.BytesIO(archive[start:end]), "offset": start}
        owner.call("post", f"imports/{batch}/files/", part, format="multipart")

    send(20_000, None)
    send(0, 10_000)
    send(0, 10_000)
    send(10_000, 20_000)
    owner.post(f"imports/{batch}/start/")
    run_jobs()
    assert paths(owner) == sorted(pictures)

    batch = owner.post("imports/")["id"]
    send(20_000, None)
    owner.post(f"imports/{batch}/start/")
    run_jobs()
    assert "A part of card.zip did not arrive" in owner.get(f"imports/{batch}/")["error"]


def test_an_expert_sends_seeds_as_folders_or_as_a_table(owner, pictures):
    expert, (first, *_) = Member(owner.project, "expert"), pictures

    assert expert.send("folders", {"seeds.zip": zipped(pictures)})["labelled"] == 8
    assert (
        expert.send("labels", {"fix.csv": f"path,label\n{first},other\n".encode()})["labelled"] == 1
    )

    counts = {each["name"]: each["expert"] for each in owner.get("classes/")["results"]}
    assert (counts["other"], sum(counts.values())) == (1, 8)
    assert {each["expert"] for each in owner.get("verdicts/")["results"]} == {expert.user.username}
    expert.call("post", "imports/", {"kind": "images"}, status=403)


def test_a_failed_import_names_its_cause_and_can_be_tried_again(owner, pictures):
    first = next(iter(pictures))

    failed = owner.send("labels", {"seeds.csv": f"path,label\n{first},one\n".encode()})
    assert f"seeds.csv, row 2: there is no image '{first}'" in failed["error"]
    assert "there is no image" in owner.page("seeds/")
    owner.send("images", pictures)
    owner.post(f"imports/{failed['id']}/start/")
    run_jobs()

    assert owner.get(f"imports/{failed['id']}/")["state"] == "done"
    assert owner.get("status/")["labelled"] == 1


def test_a_full_disk_fails_the_import_and_not_the_project(owner, pictures, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(files, "save_original", full)

    batch = owner.send("images", pictures)["id"]
    assert "The disk is full" in owner.get("jobs/")[0]["error"]
    for _ in range(recovery.MOST_DEATHS):
        Job.objects.update(heartbeat_at=F("heartbeat_at") - 2 * recovery.SILENCE)
        settle()

    assert "No space left" in owner.get(f"imports/{batch}/")["error"]
    assert owner.get("")["state"] == "draft"


def test_a_failed_job_is_shown_with_its_cause_until_a_retry_mends_it(owner, pictures):
    owner.call("patch", "", {"backbones": ["no_such_model"]})
    owner.send("folders", pictures)

    (job,) = owner.get("jobs/")
    assert (job["kind"], job["state"]) == ("analysis", "failed")
    assert "neither a pretrained timm model" in owner.page("start/")
    assert not Job.objects.filter(state="queued").exists()
    assert "neither a pretrained" in owner.refused("get", "exports/csv/")

    owner.call("patch", "", {"backbones": [BACKBONE]})
    owner.post(f"jobs/{job['id']}/retry/")
    run_jobs()
    assert owner.get("jobs/") == []
    assert "timm names" in owner.refused("patch", "", backbones=["/etc"])


@pytest.fixture
def own_folders(settings, tmp_path, moths):
    shutil.copytree(site.POSER_FEATURES, tmp_path / "features")
    settings.POSER_FEATURES, settings.MEDIA_ROOT = tmp_path / "features", tmp_path / "files"
    return tmp_path


def test_deleting_a_project_removes_its_files_but_not_those_that_another_has(
    own_folders, start, owner, pictures
):
    project = start(strategy="adaptive")
    worker, deleter = Person(project), Member(project, "owner")
    shown = worker.next()["questions"][0]
    worker.answer(shown["id"])
    deleter.post("audit/draw/", size=5)
    deleter.call("get", f"images/{project.images.first().pk}/thumbnail/")
    owner.send("images", pictures)
    digests = set(project.images.values_list("sha256", flat=True))
    kept = set(owner.project.images.values_list("sha256", flat=True))

    deleter.call("delete", "?name=Moths", status=400)
    deleter.call("delete", "?name=moths")

    deleter.call("get", "", status=404)
    assert worker.client.post("/api/v1/work/next/").status_code == 401
    assert worker.client.get(shown["query"]).status_code == 404
    run_jobs()
    assert list(Project.objects.all()) == [owner.project]
    left = {each.name for each in (own_folders / "files").rglob("*") if each.is_file()}
    assert left == kept | {"likeness.safetensors"}
    assert Library(own_folders / "features", [BACKBONE]).missing(list(digests)) == digests - kept


def test_an_import_keeps_its_files_when_a_project_with_the_same_is_deleted(
    own_folders, moths, monkeypatch
):
    poser("import", "first", moths.folder)
    deleter, read_facts = Member(Project.objects.get(), "owner"), intake.facts.with_subjects

    def delete_meanwhile(*arguments):
        deleter.call("delete", "?name=first")
        run_jobs()
        return read_facts(*arguments)

    monkeypatch.setattr(intake.facts, "with_subjects", delete_meanwhile)
    poser("import", "second", moths.folder)

    assert Image.objects.count() == 80
    assert all(files.has_original(each.sha256) for each in Image.objects.all())


def test_a_failed_import_leaves_no_original_behind(own_folders, owner, pictures):
    first, second, *_ = pictures.values()

    assert (
        "only by case"
        in owner.send("folders", {"Wren/a.jpg": first, "wren/b.jpg": second})["error"]
    )

    assert not list((own_folders / "files").glob("originals/*/*"))


def test_only_a_researchers_table_gives_more_than_labels(owner, pictures):
    owner.send("images", pictures)
    path, expert = next(iter(pictures)), Member(owner.project, "expert")
    table = f"path,label,experts_only,notes\n{path},wren,%s".encode()
    export = f"path,label,confidence,source\n{path},tit,0.6,model".encode()

    assert "New classes: wren." in owner.send("labels", {"a.csv": table % b"yes,trap 7"})["note"]
    assert expert.send("labels", {"a.csv": table % b"no,worn"})["state"] == "done"
    assert "exported label" in expert.send("labels", {"a.csv": export})["error"]

    assert owner.project.paths.get(path=path).extra == {"notes": "trap 7"}
    assert Image.objects.filter(experts_only=True).count() == 1


def test_a_crop_whose_box_was_corrected_goes_with_the_project(owner, pictures, own_folders):
    owner.send("images", pictures)
    for side in (20, 30):
        table = f"path,x,y,width,height\n{next(iter(pictures))},1,1,{side},{side}"
        assert owner.send("facts", {"a.csv": table.encode()})["state"] == "done"

    owner.call("delete", f"?name={owner.project.name}")
    settle()

    assert not [each for each in (own_folders / "files").rglob("*") if each.is_file()]


def test_a_listing_passes_over_a_folder_that_is_deleted_meanwhile(tmp_path):
    storage = Folder(tmp_path)
    for name in ("a/1", "b/1", "c/1"):
        storage.save(name, io.BytesIO(b"x"))
    names = (name for name, _ in storage.under(""))
    gone, kept = sorted({"a/1", "b/1", "c/1"} - {next(names)})

    storage.delete_folder(gone[0])

    assert list(names) == [kept]
