import pytest
from django.core.management import CommandError

from tests.site.conftest import poser
from tests.support import BACKBONE


def simulate(tinted, *options, boxes=None, name="red"):
    arguments = ["--boxes", boxes or tinted / "boxes.csv", "--class", name, "--backbone", BACKBONE]
    return poser("simulate_detector", tinted / "images", *arguments, *options)


def test_a_detector_is_trained_and_scored(tinted, capsys):
    report = simulate(tinted, "--json")

    assert report["average_precision"] > 0.9
    assert report["rounds"] >= 1 and 0 < report["patches_shown"] <= 600
    assert "Skipped blue/speck.png: smaller than a patch" in capsys.readouterr().err


def test_the_rule_the_crowd_and_the_cap_can_be_chosen(tinted):
    text = simulate(tinted, "--rule", "negatives-only", "--crowd", "noisy", "--patches", "10")

    assert "simulated 'noisy' crowd" in text and "limit of patches" in text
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
def test_a_fault_is_named(tinted, tmp_path, table, name, message):
    (tmp_path / "b.csv").write_text(table)

    with pytest.raises(CommandError, match=message):
        simulate(tinted, boxes=tmp_path / "b.csv", name=name)
