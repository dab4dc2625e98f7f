import csv
import os
import random
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from django.conf import settings as django_settings
from filelock import FileLock
from hypothesis import settings
from PIL import Image

from tests.support import BACKBONE, Installation
from training.features.library import Library
from training.simulation.datasets import Dataset
from training.specimens import SPECIES, draw_bark, draw_collection, draw_moth

TINTS = {"red": (255, 0, 0), "blue": (0, 60, 255)}

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--fault-seeds", type=int, default=3, help="paid runs on each stand-in")
    parser.addoption("--api-examples", type=int, default=4, help="Schemathesis's tries a call")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "db" in item.fixturenames and not item.get_closest_marker("own_database"):
            item.add_marker("database")


@dataclass(frozen=True)
class Moths:
    """Drawn specimens: four species of 20, with three seeds each."""

    folder: Path
    seeds: Path
    dataset: Dataset
    library: Library
    cache = django_settings.POSER_FEATURES

    @property
    def features(self):
        return self.library.load(list(self.dataset.paths))


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Fills a folder that all of the run's processes share, unless one of them has."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def filled(name, fill):
        with FileLock(base / f"{name}.lock"):
            if not (base / f"{name}.done").exists():
                fill(base / name)
                (base / f"{name}.done").touch()
        return base / name

    return filled


def draw_moths(place):
    draw_collection(place / "images", 20, SPECIES[:4])
    with (place / "seeds.csv").open("w", newline="") as stream:
        table = csv.writer(stream)
        table.writerow(["path", "label"])
        for file in sorted((place / "images").glob("*/*-00[012].jpg")):
            table.writerow([f"{file.parent.name}/{file.name}", file.parent.name])
    Dataset.from_folders(place / "images").features(Library(place / "features", [BACKBONE]), "cpu")


@pytest.fixture(scope="session")
def moths(once):
    place = once("moths", draw_moths)
    shutil.copytree(place / "features", Moths.cache, dirs_exist_ok=True)
    dataset, library = Dataset.from_folders(place / "images"), Library(Moths.cache, [BACKBONE])
    return Moths(place / "images", place / "seeds.csv", dataset, library)


@pytest.fixture(scope="session")
def new_home(once, moths):
    """Makes a data folder with no project, but its tables and the moths' features."""
    migrated = once("migrated", lambda home: Installation(home).run("migrate"))

    def made(home):
        shutil.copytree(moths.folder.parent / "features", home / "features")
        shutil.copy(migrated / "poser.sqlite3", home)
        return home

    return made


@pytest.fixture
def installation(tmp_path, new_home):
    """Driven through the real command."""
    with Installation(new_home(tmp_path / "home")) as made:
        yield made


@pytest.fixture(scope="session")
def chromium_path():
    found = os.environ.get("POSER_CHROMIUM") or next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if not found:
        missing = pytest.fail if os.environ.get("CI") else pytest.skip
        missing("Install Chromium (apt-get install chromium), or name it in POSER_CHROMIUM.")
    return found


@pytest.fixture(scope="session")
def tinted(tmp_path_factory):
    """Moths of two tints, each somewhere on bark, and one image too small to search."""
    place, rng, rows = tmp_path_factory.mktemp("tinted"), random.Random(0), []
    moths = [draw_moth("eyespot", rng).crop((84, 84, 364, 364)) for _ in range(3)]
    for name, tint in TINTS.items():
        (place / "images" / name).mkdir(parents=True)
        for number in range(14):
            scene, side = draw_bark(rng).resize((320, 240)), rng.randint(90, 130)
            x, y = rng.randrange(320 - side), rng.randrange(240 - side)
            moth = rng.choice(moths).resize((side, side))
            scene.paste(Image.blend(moth, Image.new("RGB", moth.size, tint), 0.4), (x, y))
            scene.save(place / "images" / name / f"{number}.jpg")
            rows.append(f"{name}/{number}.jpg,{x},{y},{side},{side}\n")
    Image.new("RGB", (8, 8)).save(place / "images" / "blue" / "speck.png")
    (place / "boxes.csv").write_text("path,x,y,width,height\n" + "".join(rows))
    return place
