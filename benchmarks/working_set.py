"""What the large collections' path costs, on real sets that are made to take it.

    python -m benchmarks.working_set DATA_FOLDER --features CACHE [--shares 1 0.5 0.25]

The limit on rows is lowered to each share of the images, and at 1 it is not reached.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.accuracy import BUDGETS, outsiders, run_split
from training import neighbours, streaming
from training.features.library import Library
from training.features.names import DEFAULT_BACKBONES
from training.simulation.datasets import Dataset
from training.simulation.experiment import Setup
from training.strategies.adaptive import self_training


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--features", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", choices=BUDGETS, default=list(BUDGETS))
    parser.add_argument("--shares", nargs="+", type=float, default=[1, 0.5, 0.25])
    parser.add_argument("--splits", type=int, default=5)
    given = parser.parse_args()
    neighbours.DISTRICT, self_training.WORKING_PER_CLASS = 128, 0

    for name in given.sets:
        dataset = Dataset.from_folders(given.data / name / "images")
        features = dataset.features(Library(given.features, DEFAULT_BACKBONES), "auto")
        for share in given.shares:
            paid, mixed = [], []
            for seed in range(given.splits):
                split = dataset.split(5, seed)
                for reports, drawn, budget in (
                    (paid, split, BUDGETS[name]),
                    (mixed, outsiders(split, dataset.truth, seed), 0),
                ):
                    streaming.MOST_ROWS = int(share * (len(drawn.seeds) + len(drawn.pool)))
                    reports.append(
                        run_split(features, dataset.truth, drawn, seed, Setup(budget=budget))
                    )
            free = [each["by_round"][0] for each in paid]
            print(
                name,
                share,
                "no answers " + means(free, "label_accuracy", "calibration_error"),
                "the budget " + means(paid, "label_accuracy", "calibration_error"),
                means(paid, "members_flagged"),
                "30% outsiders " + means(mixed, "outsider_auroc", "members_flagged"),
                sep=" | ",
                flush=True,
            )


def means(reports, *measures):
    return " ".join(f"{each} {np.mean([one[each] for one in reports]):.3f}" for each in measures)


if __name__ == "__main__":
    main()
