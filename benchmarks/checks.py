"""The checks before a start: planted wrong seeds, and the forecast against a simulated crowd.

python -m benchmarks.checks DATA_FOLDER --features CACHE
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.accuracy import BUDGETS
from training import forecast, seed_check
from training.features.library import Library
from training.features.names import DEFAULT_BACKBONES
from training.money import DEFAULT_ANSWER_PRICE
from training.simulation.datasets import Dataset
from training.simulation.experiment import Experiment, Setup
from training.strategies.adaptive.inference import infer

SPLITS = (30, 31, 32)
WRONG_SHARE = 0.04


def planted(state, seed):
    """How many wrong seeds were planted and found, and how many right ones were doubted."""
    rng, seeds, trusted = (
        np.random.default_rng(seed),
        np.flatnonzero(state.is_trusted),
        state.trusted.copy(),
    )
    wrong = rng.choice(seeds, max(2, int(WRONG_SHARE * len(seeds))), replace=False)
    trusted[wrong] = (trusted[wrong] + rng.integers(1, state.classes, len(wrong))) % state.classes
    state = replace(state, trusted=trusted)
    doubted = [each.image for each in seed_check.suspects(state, infer(state).prior)]
    found = np.isin(doubted, wrong).sum()
    return len(wrong), found, len(seeds) - len(wrong), len(doubted) - found


def foreseen(experiment):
    """The forecast's range and the simulated accuracy, at one answer an image."""
    images = int((~experiment.start.is_trusted).sum())
    report = experiment.run(Setup(budget=images * DEFAULT_ANSWER_PRICE)).report
    first = report["by_round"][0]
    outlook = forecast.outlook(first["estimated_accuracy"], images, images)
    return (
        first["estimated_accuracy"],
        first["label_accuracy"],
        *outlook[1:],
        report["label_accuracy"],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--features", type=Path, required=True)
    options = parser.parse_args()
    for name in BUDGETS:
        dataset = Dataset.from_folders(options.data / name / "images")
        features = dataset.features(Library(options.features, DEFAULT_BACKBONES), "auto")
        experiments = [
            Experiment(features, dataset.truth, dataset.split(5, each), each) for each in SPLITS
        ]
        counts = np.sum(
            [planted(each.start, seed) for each, seed in zip(experiments, SPLITS, strict=True)],
            axis=0,
        )
        print("{}: of {} wrong seeds {} found; of {} right ones {} doubted".format(name, *counts))
        for each in experiments:
            line = "  estimate {:.1%}, true {:.1%}; forecast {:.1%} < {:.1%} < {:.1%}, got {:.1%}"
            print(line.format(*foreseen(each)), flush=True)


if __name__ == "__main__":
    main()
