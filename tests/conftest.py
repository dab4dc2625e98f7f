import csv
import os
import random
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from django.conf import settings as django_settings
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
        if "db" in item.fixturenames:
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
def moths(tmp_path_factory):
    place = tmp_path_factory.mktemp("moths")
    draw_collection(place / "images", 20, SPECIES[:4])
    with (place / "seeds.csv").open("w", newline="") as stream:
        table = csv.writer(stream)
        table.writerow(["path", "label"])
        for file in sorted((place / "images").glob("*/*-00[012].jpg")):
            table.writerow([f"{file.parent.name}/{file.name}", file.parent.name])
    dataset = Dataset.from_folders(place / "images")
    library = Library(django_settings.POSER_FEATURES, [BACKBONE])
    dataset.features(library, "cpu")
    return Moths(place / "images", place / "seeds.csv", dataset, library)


@pytest.fixture
def installation(tmp_path, moths):
    """A new data folder, driven through the real command. It has the moths' features."""
    shutil.copytree(django_settings.POSER_FEATURES, tmp_path / "home" / "features")
    with Installation(tmp_path / "home") as made:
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
