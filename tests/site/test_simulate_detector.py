import random

import pytest
from django.core.management import CommandError
from PIL import Image

from tests.site.conftest import poser
from tests.support import BACKBONE
from training.specimens import draw_bark, draw_moth

TINTS = {"red": (255, 0, 0), "blue": (0, 60, 255)}


@pytest.fixture(scope="module")
def place(tmp_path_factory):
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


def simulate(place, *options, boxes=None, name="red"):
    arguments = ["--boxes", boxes or place / "boxes.csv", "--class", name, "--backbone", BACKBONE]
    return poser("simulate_detector", place / "images", *arguments, *options)


def test_a_detector_is_trained_and_scored(place, capsys):
    report = simulate(place, "--json")

    assert report["average_precision"] > 0.9
    assert report["rounds"] >= 1 and 0 < report["patches_shown"] <= 600
    assert "Skipped blue/speck.png: smaller than a patch" in capsys.readouterr().err


def test_the_rule_the_crowd_and_the_cap_can_be_chosen(place):
    text = simulate(place, "--rule", "negatives-only", "--crowd", "noisy", "--patches", "10")

    assert "simulated 'noisy' crowd" in text and "The budget is spent." in text
    assert ["patches", "shown", "10"] in [line.split() for line in text.splitlines()]


@pytest.mark.parametrize(
    ("table", "name", "message"),
    [
        (
            "path,x,y,width,height\nred/0.jpg,300,0,50,50",
            "red",
            r"outside red/0.jpg \(b.csv, row 2",
        ),
        ("path,x,y,width,height\nred/0.jpg,0,0,wide,50", "red", "row 2: .* must be numbers"),
        ("path,x,y,width,height\nred/0.jpg,0,0,nan,50", "red", "not a number"),
        ("path,x,y\nred/0.jpg,0,0", "red", "needs the columns"),
        ("path,x,y,width,height\nred/0.jpg,0,0,50,50", "blue", "no exemplar"),
        ("path,x,y,width,height\nred/0.jpg,0,0,50,50", "red", "too few for 5 exemplars"),
        ("path,x,y,width,height\nblue/speck.png,0,0,5,5", "blue", "smaller than a patch"),
        ("path,x,y,width,height\n", "rde", "no class 'rde'. The nearest names are red"),
    ],
)
def test_a_fault_is_named(place, tmp_path, table, name, message):
    (tmp_path / "b.csv").write_text(table)

    with pytest.raises(CommandError, match=message):
        simulate(place, boxes=tmp_path / "b.csv", name=name)
