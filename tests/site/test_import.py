import io
import shutil
import zipfile

import pytest
from django.core.management import CommandError
from PIL import Image

from annotation.models import Project
from annotation.services import files, verdicts
from tests.site.conftest import poser


@pytest.fixture
def folder(tmp_path):
    for number, name in enumerate(["wren/a.jpg", "wren/b.jpg", "tit/a.jpg", "tit/c.PNG"]):
        (tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (40, 30), (60 * number, 0, 0)).save(tmp_path / "photos" / name)
    return tmp_path / "photos"


def table(folder, content):
    file = folder.parent / "labels.csv"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return file


def labels():
    project = Project.objects.get()
    names, trusted = (
        dict(project.categories.values_list("pk", "name")),
        verdicts.trusted_labels(project),
    )
    paths = project.paths.values_list("path", "image_id")
    return {path: names[trusted[image]] for path, image in paths if image in trusted}


def test_importing_twice_adds_nothing(folder):
    file = table(folder, "path,label\nwren/a.jpg,Wren\n")

    first, second = (poser("import", "p", folder, "--labels", file, "--json") for _ in range(2))

    assert first == {"images": 4, "labelled": 1, "added": 4, "skipped": []}
    assert second == {**first, "added": 0}
    assert Project.objects.get().verdicts.count() == 1


def test_a_corrupt_image_is_listed_and_the_rest_imported(folder):
    whole = io.BytesIO()
    Image.effect_noise((200, 200), 60).save(whole, "JPEG")
    (folder / "cut.jpg").write_bytes(whole.getvalue()[:3000])
    (folder / "empty.jpg").touch()
    (folder / "text.jpg").write_text("hello")
    (folder / ".DS_Store").write_text("clutter")

    report = poser(
        "import", "p", folder, "--labels", table(folder, "path,label\ncut.jpg,Wren"), "--json"
    )

    reasons = {each["path"]: each["reason"] for each in report["skipped"]}
    assert (report["images"], report["labelled"]) == (4, 0)
    assert list(reasons) == ["cut.jpg", "empty.jpg", "text.jpg"]
    assert "truncated" in reasons["cut.jpg"]
    assert "label was not used" in reasons["cut.jpg"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("path,label\nwren/a.jpg,Wren\n\nwren/z.jpg,Wren", "row 4: there is no image 'wren/z.jpg'"),
        ("path,label\na.jpg,Wren", "row 2: 'a.jpg' could be 'tit/a.jpg' or 'wren/a.jpg'"),
        ("path,label\nb.jpg,Wren\nwren/b.jpg,Tit", "row 3: .* is 'Wren' in labels.csv, row 2"),
        ("path,label\nb.jpg,Wren\nc.PNG,wren", "row 3: 'wren' and 'Wren' differ only by case"),
        ("path,label\nb.jpg,Wren, winter", "row 2: more cells than the header"),
        ('path,label\nb.jpg,"Wren\nc.PNG,Tit\n', "row 2: .*closing quote"),
        ("path,label\nb.jpg,Mésange".encode("cp1252"), "row 2: not UTF-8"),
        ("b.jpg,Wren", "needs a header row"),
    ],
)
def test_a_fault_in_the_labels_is_named_and_nothing_imported(folder, content, message):
    with pytest.raises(CommandError, match=message):
        poser("import", "p", folder, "--labels", table(folder, content))

    assert not Project.objects.exists()


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffpath;label\r\nwren/b.jpg;007\r\n;\r\ntit/c.PNG;NA\r\n",
        "My seeds\n\nSite\tSpecies\tFile name\nx\t007 \twren\\b.jpg\ny\tNA\t./tit/c.PNG",
        'path, label\nb.jpg, "007"\nc.PNG,NA\ntit/a.jpg,\n',
    ],
)
def test_tables_as_people_save_them(folder, content):
    poser("import", "p", folder, "--labels", table(folder, content))

    assert labels() == {"wren/b.jpg": "007", "tit/c.PNG": "NA"}


def test_labels_can_come_later_and_a_correction_keeps_the_old_verdict(folder):
    poser("import", "p", folder)
    for label in ("Wren", "Tit"):
        poser("import", "p", "--labels", table(folder, f"path,label\nwren/b.jpg,{label}"))

    assert labels() == {"wren/b.jpg": "Tit"}
    assert Project.objects.get().verdicts.count() == 2


def test_a_zip_with_class_folders(folder, tmp_path):
    shutil.copy(folder / "tit/a.jpg", folder / "loose.jpg")
    archive = shutil.make_archive(tmp_path / "all", "zip", tmp_path, "photos")
    with zipfile.ZipFile(archive, "a") as opened:
        opened.writestr("__MACOSX/photos/._a.jpg", "x")
        opened.writestr("../outside.jpg", (folder / "wren/a.jpg").read_bytes())

    report = poser("import", "p", archive, "--labels-from-folders", "--json")

    assert [each["path"] for each in report["skipped"]] == ["../outside.jpg"]
    assert set(labels().values()) == {"wren", "tit"}
    assert (report["images"], Project.objects.get().images.count()) == (5, 4)


def test_another_image_under_a_known_path_changes_nothing(folder):
    poser("import", "p", folder, "--labels", table(folder, "path,label\nwren/a.jpg,Wren"))
    original = (folder / "wren/a.jpg").read_bytes()
    Image.new("RGB", (9, 9)).save(folder / "wren/a.jpg")

    report = poser(
        "import", "p", folder, "--labels", table(folder, "path,label\nwren/a.jpg,Tit"), "--json"
    )

    assert [each["path"] for each in report["skipped"]] == ["wren/a.jpg"]
    assert labels() == {"wren/a.jpg": "Wren"}
    assert (
        files.read_original(Project.objects.get().paths.get(path="wren/a.jpg").image.sha256)
        == original
    )


def test_starting_with_too_few_seeds_says_what_is_missing(folder):
    poser("import", "p", folder, "--labels", table(folder, "path,label\nwren/a.jpg,Wren"))

    with pytest.raises(CommandError, match="at least two classes, and only 'Wren' has any"):
        poser("start", "p")
    assert poser("status", "p", "--json")["state"] == "draft"
