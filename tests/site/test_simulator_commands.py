import pytest
from django.core.management import CommandError
from PIL import Image

from tests.site.conftest import poser
from tests.support import BACKBONE
from training.settings import STRATEGY_NAMES


def test_compare_runs_every_strategy_and_draws_them(moths, tmp_path):
    arguments = ["compare", moths.folder, "--backbone", BACKBONE, "--budget", "2", "--splits", "1"]

    result = poser(
        *arguments, "--thresholds", "0.1", "0.9", "--output", tmp_path / "p.png", "--json"
    )

    assert {row["strategy"] for row in result["by_dollars"]} == set(STRATEGY_NAMES)
    assert all(row["spent_usd"] <= row["budget_usd"] for row in result["by_dollars"])
    assert result["upper_bound"]["spent_usd"] == 44
    assert result["by_threshold"][0]["spent_usd"] > result["by_threshold"][1]["spent_usd"]
    assert Image.open(tmp_path / "p.png").width > 1000


@pytest.fixture
def lists(moths, tmp_path):
    paths, truth = list(moths.dataset.paths.values()), moths.dataset.truth
    for name, rows in vars(moths.dataset.split(2, 0)).items():
        (tmp_path / name).write_text("".join(f"{paths[row]} {truth[row]}\r\n" for row in rows))
    return [tmp_path / name for name in ("seeds", "pool", "test")]


def test_split_lists_set_the_seeds_the_pool_and_the_test_images(moths, lists):
    arguments = [
        "simulate",
        moths.folder,
        "--backbone",
        BACKBONE,
        "--strategy",
        "supervised",
        "--json",
    ]

    assert poser(*arguments, "--lists", *lists) == poser(*arguments, "--seeds-per-class", "2")


def test_a_fault_in_a_split_list_names_its_line(moths, lists):
    lists[1].write_text("\nmissing.jpg 1\n")

    with pytest.raises(CommandError, match=r"pool, line 2: there is no image 'missing\.jpg'"):
        poser("simulate", moths.folder, "--lists", *lists)
