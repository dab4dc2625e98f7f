"""Many simulations, averaged over splits: strategies against dollars, and against the threshold."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from tqdm import tqdm

from training.money import usd
from training.settings import STRATEGY_NAMES
from training.simulation.experiment import Experiment, Setup

Row = dict[str, Any]
_WITHOUT_CROWD = ("supervised", "self-training")
_MEASURES = ("label_accuracy", "test_accuracy", "macro_recall", "calibration_error", "spent_usd")


def compare(
    experiments: Sequence[Callable[[], Experiment]],
    setup: Setup,
    budgets: Sequence[int],
    thresholds: Sequence[float],
    strategies: Sequence[str] = STRATEGY_NAMES,
) -> dict[str, Any]:
    """As in the paper's Figure 9, the baselines without a crowd spend the budget on experts."""
    points = [(name, budget) for name in strategies for budget in budgets]
    setups = [
        replace(setup, strategy=name, budget=0, expert_budget=setup.expert_budget + budget)
        if name in _WITHOUT_CROWD
        else replace(setup, strategy=name, budget=budget)
        for name, budget in points
    ]
    setups += [
        replace(
            setup, strategy="ssl-hf", budget=None, settings=replace(setup.settings, threshold=each)
        )
        for each in thresholds
    ]
    reports: list[list[Row]] = [[] for _ in setups]
    bounds = []
    with tqdm(desc="Simulating", total=len(experiments) * len(setups), unit="run", delay=1) as bar:
        for make in experiments:
            experiment = make()
            bounds.append(experiment.upper_bound())
            for each, collected in zip(setups, reports, strict=True):
                collected.append(experiment.run(each).report)
                bar.update()

    by_point = dict(zip(points, reports, strict=False))
    return {
        "crowd": setup.crowd,
        "splits": len(experiments),
        "by_dollars": [
            {"strategy": name, "budget_usd": usd(budget), **_mean(runs, _MEASURES)}
            for (name, budget), runs in by_point.items()
        ],
        "upper_bound": _mean(bounds, ("test_accuracy", "spent_usd")),
        "by_round": [
            {"strategy": name, **row}
            for name in strategies
            if name not in _WITHOUT_CROWD
            for row in _by_round(by_point[name, max(budgets)])
        ],
        "by_threshold": [
            {"threshold": threshold, **_mean(runs, _MEASURES)}
            for threshold, runs in zip(thresholds, reports[len(points) :], strict=True)
        ],
    }


def _by_round(runs: list[Row]) -> list[Row]:
    """Over the splits that reached each round."""
    measures = ("precision", "recall", "annotation_accuracy", "label_accuracy", "test_accuracy")
    rows = [row for run in runs for row in run["by_round"]]
    return [
        {"round": number, **_mean([row for row in rows if row["round"] == number], measures)}
        for number in sorted({row["round"] for row in rows})
    ]


def _mean(rows: list[Row], measures: Sequence[str]) -> Row:
    values = {name: [row[name] for row in rows if row[name] is not None] for name in measures}
    return {name: float(np.mean(each)) if each else None for name, each in values.items()}
