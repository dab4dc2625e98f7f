"""Files as people have them, through the command and through the API that the page uses."""

import io
import zipfile

import numpy as np
import pytest
from django.core.management import CommandError
from PIL import Image

from annotation.models import Project
from annotation.services import projects, schedule
from tests.site.conftest import Member, _database, poser  # noqa: F401


def encoded(image, kind="PNG", **options):
    content = io.BytesIO()
    if kind == "HEIF":
        pytest.importorskip("pillow_heif").register_heif_opener()
    image.save(content, kind, **options)
    return content.getvalue()


def picture(number, kind="PNG"):
    pixels = np.random.default_rng(number).integers(0, 256, (48, 64, 3), np.uint8)
    return encoded(Image.fromarray(pixels), kind)


def zipped(contents, method=zipfile.ZIP_DEFLATED):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", method) as opened:
        for path, content in contents.items():
            opened.writestr(path, content)
    return archive.getvalue()


def written(folder, contents):
    for path, content in contents.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    return folder


def paths():
    return sorted(Project.objects.get().paths.values_list("path", flat=True))


def labels():
    labelled = Project.objects.get().paths.exclude(image__label=None)
    return dict(labelled.values_list("path", "image__label__category__name"))


class Refused(Exception):
    pass


class Command:
    def __init__(self, folder):
        self.folder, self.count = folder, 0

    def images(self, contents, *, as_seeds=False):
        """Returns the reason for each file that was skipped."""
        self.count += 1
        place, (first, *_) = written(self.folder / str(self.count), contents), contents
        options = ["--labels-from-folders"] * as_seeds
        return self._run(place / first if first.endswith(".zip") else place, *options)

    def table(self, name, content, kind="labels"):
        self._run(f"--{kind}", written(self.folder, {name: content}) / name)

    def _run(self, *arguments):
        try:
            return _reasons(poser("import", "p", *arguments, "--json"))
        except CommandError as error:
            raise Refused(error) from error


class Upload:
    def __init__(self):
        self.member = Member(projects.get_or_create("p"), "owner")

    def images(self, contents, *, as_seeds=False):
        return self._run("folders" if as_seeds else "images", contents)

    def table(self, name, content, kind="labels"):
        self._run(kind, {name: content})

    def _run(self, kind, contents):
        if (ended := self.member.send(kind, contents))["state"] != "done":
            raise Refused(ended["error"])
        return _reasons(ended)


def _reasons(report):
    return {each["path"]: each["reason"] for each in report["skipped"]}


@pytest.fixture(autouse=True)
def _own_storage(settings, tmp_path, monkeypatch):
    settings.MEDIA_ROOT = tmp_path / "stored"
    # No classifier is needed to see what was imported.
    monkeypatch.setattr(schedule, "request_analysis", lambda project: None)


@pytest.fixture(params=["command", "upload"])
def door(request, tmp_path):
    return Command(tmp_path) if request.param == "command" else Upload()
