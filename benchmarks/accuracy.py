"""Label accuracy per dollar with simulated crowds, as the mean of several splits.

    python -m benchmarks.accuracy SUITE DATA_FOLDER --features CACHE

DATA_FOLDER holds birds50, mimics6 and pollen23, each with images/<class>/<file>.
"""

import argparse
from dataclasses import replace
from multiprocessing import Pool
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from training.features.library import Library
from training.features.names import DEFAULT_BACKBONES
from training.money import DOLLAR
from training.settings import Settings
from training.simulation.datasets import Dataset
from training.simulation.experiment import Experiment, Setup

BUDGETS = {"birds50": 28 * DOLLAR, "mimics6": 11 * DOLLAR, "pollen23": 6 * DOLLAR}
MEASURES = "label_accuracy macro_recall test_accuracy calibration_error members_flagged "
MEASURES += "outsider_auroc outsiders_flagged"


def as_drawn(split, truth, seed):
    return split


def long_tail(split, truth, seed):
    return split.with_long_tail(truth, seed)


def outsiders(split, truth, seed):
    return split.with_outsiders(truth, 0.3, seed)


def headline(budget):
    cases = {f"{name}, $0": Setup(name, budget=0) for name in ("supervised", "adaptive")}
    for cents in (1, 5):
        for crowd in ("measured", "harsh"):
            for name in ("ssl-hf", "adaptive"):
                setup = Setup(name, crowd, budget=budget, answer_price=cents * DOLLAR // 100)
                cases[f"{name}, {crowd}, {cents} cents"] = setup
    cases["adaptive, with three times as much on experts"] = Setup(
        budget=budget, expert_budget=3 * budget
    )
    return {as_drawn: cases}


def paper(budget):
    """The orderings of the paper's Table 2 and Figure 8."""
    cases = {name: Setup(name, budget=budget) for name in ("supervised", "self-training", "ssl-hf")}
    cases["upper bound"] = None
    for name in ("ssl-hf", "random", "entropy"):
        cases[f"{name}, a quarter of the budget"] = Setup(name, budget=budget // 4)
    return {as_drawn: cases}


def field(budget):
    # The thinned pool is about a quarter of the whole one.
    tail = Setup(budget=budget // 4)
    return {
        long_tail: {
            "long tail, $0": replace(tail, budget=0),
            "long tail": tail,
            "long tail, balanced": replace(tail, settings=Settings(balanced=True)),
        },
        outsiders: {"30% outsiders": Setup(budget=budget)},
    }


SUITES = {"headline": headline, "paper": paper, "field": field}


@threadpool_limits.wrap(limits=1)
def run_split(features, truth, split, seed, setup):
    experiment = Experiment(features, truth, split, seed)
    return experiment.run(setup).report if setup else experiment.upper_bound()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("data", type=Path)
    parser.add_argument("--features", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", choices=BUDGETS, default=list(BUDGETS))
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--only", default="", help="the cases whose names hold this")
    given = parser.parse_args()

    backbones = ["resnet50.a1_in1k"] if given.suite == "paper" else DEFAULT_BACKBONES
    with Pool() as pool:
        for name in given.sets:
            dataset = Dataset.from_folders(given.data / name / "images")
            features, truth = (
                dataset.features(Library(given.features, backbones), "auto"),
                dataset.truth,
            )
            for adapt, cases in SUITES[given.suite](BUDGETS[name]).items():
                splits = [
                    (adapt(dataset.split(5, seed), truth, seed), seed)
                    for seed in range(given.splits)
                ]
                for case, setup in cases.items():
                    if given.only not in case:
                        continue
                    reports = pool.starmap(
                        run_split, [(features, truth, *each, setup) for each in splits]
                    )
                    means = (
                        f"{measure} {100 * np.mean([each[measure] for each in reports]):.1f}"
                        for measure in MEASURES.split()
                        if measure in reports[0]
                    )
                    spent = np.mean([each["spent_usd"] for each in reports])
                    print(name, case, *means, f"${spent:.2f}", sep=" | ", flush=True)


if __name__ == "__main__":
    main()
