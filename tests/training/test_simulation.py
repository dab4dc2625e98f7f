import numpy as np
import pytest

from tests.support import BACKBONE
from training.simulation.crowds import WORKERS, MeasuredCrowd
from training.state import AGREE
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
    crowds = [MeasuredCrowd(np.zeros(300, int), seed) for seed in range(10)]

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
