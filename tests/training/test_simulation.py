import numpy as np
import pytest

from tests.support import BACKBONE
from training.simulation.crowds import WORKERS, Confusion, HarshCrowd, MeasuredCrowd, PaperCrowd
from training.state import AGREE, DONT_KNOW
from training.support import Question


def acceptances(crowd, proposed, repeats):
    rng = np.random.default_rng(0)
    return np.array(
        [
            [
                crowd.answer(worker, Question(image, proposed, 0.5, [], [], [])) == AGREE
                for worker in rng.choice(WORKERS, repeats, replace=False)
            ]
            for image in range(300)
        ]
    )


def test_the_measured_crowd_has_the_rates_and_shared_errors_of_real_people():
    crowds = [MeasuredCrowd(np.zeros(300, int), seed, None, None) for seed in range(10)]

    right, wrong = (np.vstack([acceptances(each, label, 3) for each in crowds]) for label in (0, 1))

    assert right.mean() == pytest.approx(0.90, abs=0.015)
    assert wrong.mean() == pytest.approx(0.58, abs=0.025)
    assert wrong.all(axis=1).mean() == pytest.approx(0.32, abs=0.035)


def test_the_split_follows_the_protocol(moths):
    split = moths.dataset.split(5, seed=1)

    counts = [
        list(np.bincount(moths.dataset.truth[rows]))
        for rows in (split.seeds, split.test, split.pool)
    ]
    assert counts == [[5] * 4, [4] * 4, [11] * 4]
    assert len({*split.seeds, *split.test, *split.pool}) == 80
    assert set(split.seeds) != set(moths.dataset.split(5, seed=2).seeds)


def test_the_command_is_repeatable_and_keeps_to_its_budgets(installation, moths):
    arguments = ["simulate", moths.folder, "--backbone", BACKBONE, "--strategy", "ssl-hf"]
    arguments += ["--budget", "1.5", "--answer-price", "0.05", "--expert-budget", "2.5"]

    result = installation.json(*arguments)

    assert (result["answers"], result["expert_labels"], result["spent_usd"]) == (30, 2, 3.5)
    assert all(
        0.25 < result[name] <= 1 for name in ("label_accuracy", "macro_recall", "test_accuracy")
    )
    assert installation.json(*arguments) == result


@pytest.mark.parametrize(("lure", "fooled"), [(0.1, 0.38), (0.9, 0.80)])
def test_the_harsh_crowd_is_fooled_where_the_classifier_is(lure, fooled):
    crowds = [
        HarshCrowd(np.zeros(40, int), seed, np.full((40, 2), lure), None) for seed in range(8)
    ]

    given = np.array(
        [
            [crowd.answer(worker, Question(image, 1, 0.5, [], [], [])) for worker in range(WORKERS)]
            for crowd in crowds
            for image in range(40)
        ]
    )

    yes_men, clickers, honest = np.split(given, [5, 10], axis=1)
    assert (yes_men == AGREE).all()
    assert (clickers == AGREE).mean() == pytest.approx(0.5, abs=0.05)
    assert (honest == DONT_KNOW).mean() == pytest.approx(0.1, abs=0.02)
    assert (honest[honest != DONT_KNOW] == AGREE).mean() == pytest.approx(fooled, abs=0.05)


def test_the_paper_crowd_follows_its_confusion_matrix_and_repeats_no_mistake():
    crowd = PaperCrowd(np.zeros(300, int), 0, None, Confusion(70, 40, 30, 60))

    right, wrong = (acceptances(crowd, label, 3) for label in (0, 1))

    assert (right.mean(), wrong.mean()) == pytest.approx((0.7, 0.4), abs=0.05)
    assert wrong.all(axis=1).mean() == pytest.approx(0.4**3, abs=0.04)
