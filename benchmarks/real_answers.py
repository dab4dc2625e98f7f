"""The evidence model on real people's answers, with a tenth of the tasks as gold.

    python -m benchmarks.real_answers CROWD_FOLDER

With crowd-kit installed, its aggregators are run on the same answers and scored on the same tasks.
"""

import argparse
import importlib.util
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from tests.support import read_csv
from training.arrays import one_hot, shares
from training.evidence import Evidence
from training.state import AGREE, DISAGREE, Answer, Answers

DRAWS = 20


def peers(folder, tasks):
    if not importlib.util.find_spec("crowdkit"):
        return {}
    import pandas
    from crowdkit.aggregation import GLAD, MACE, DawidSkene, MajorityVote

    answers = pandas.read_csv(folder / "answers.csv", dtype={"task": str})
    aggregators = MajorityVote(), DawidSkene(), GLAD(), MACE(verbose=0)
    return {
        type(each).__name__: each.fit_predict(answers)[tasks].to_numpy() for each in aggregators
    }


def confidences(folder, tasks):
    """For each task, means over its answers: the confidence, and whether it was ResNet-50's.

    The set mixes ResNet-50's softmax with the vote shares of nearest-neighbour classifiers, which
    are on another scale. None where a set has no classifier.
    """
    if not (folder / "answers_extra.csv").exists():
        return None
    by_task = defaultdict(list)
    for row in read_csv(folder / "answers_extra.csv"):
        by_task[row["task"]].append(
            [float(row["classifier_confidence"]), row["interface"] == "ResNet-50"]
        )
    return np.array([np.mean(by_task[task], axis=0) for task in tasks])


def score(folder, by_classifier=False):
    """Every task is the question "is it class 1?"."""
    truth_by_task = {row["task"]: int(row["label"]) for row in read_csv(folder / "truth.csv")}
    tasks, truth = list(truth_by_task), np.array(list(truth_by_task.values()))
    row_of, workers = (
        {task: row for row, task in enumerate(tasks)},
        defaultdict(lambda: len(workers)),
    )
    answers = Answers.of(
        Answer(
            row_of[row["task"]],
            1,
            workers[row["worker"]],
            AGREE if row["label"] == "1" else DISAGREE,
            1,
        )
        for row in read_csv(folder / "answers.csv")
    )
    confidence, others = confidences(folder, tasks), {} if by_classifier else peers(folder, tasks)
    accuracies = defaultdict(list)
    for draw in range(DRAWS):
        gold, rest = np.split(
            np.random.default_rng(draw).permutation(len(tasks)), [len(tasks) // 10]
        )
        lure = chance = np.full(len(tasks), 0.5)
        guesses = dict(others)
        if confidence is not None:
            odds = np.column_stack(
                [logit(confidence[:, 0].clip(0.01, 0.99)), confidence[:, 1] * by_classifier]
            )
            chance = LogisticRegression().fit(odds[gold], truth[gold]).predict_proba(odds)[:, 1]
            lure, guesses["confidence alone"] = confidence[:, 0], chance > 0.5
        prior = np.stack([1 - chance, chance], axis=1)
        prior[gold] = one_hot(truth[gold], 2)
        crowd = Evidence(answers, np.stack([1 - lure, lure], axis=1)).weigh(prior)
        guesses["Poser"] = shares(prior * crowd.likelihood(prior.shape)).argmax(axis=1)
        for name, guess in guesses.items():
            accuracies[name].append((guess == truth)[rest].mean())
    return {name: f"{np.mean(each):.1%}" for name, each in accuracies.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    place = parser.parse_args().folder
    for name in ("cub-verify", "bluebirds"):
        print(name, score(place / name))
    print("cub-verify, calibrated for each classifier", score(place / "cub-verify", True))
