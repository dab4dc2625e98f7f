"""A comparison, drawn after the paper's Figures 6 to 9."""

from itertools import cycle
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from training.settings import STRATEGY_NAMES

FORMATS = (".png", ".svg", ".pdf")
_COLOURS = ("#0b6e63", "#d55e00", "#555555", "#0072b2", "#cc79a7", "#e69f00")
_MARKERS = "osD^vx"


def draw_comparison(comparison: dict[str, Any], file: Path) -> None:
    figure = Figure(
        figsize=(15, 4.8) if not comparison["by_threshold"] else (19, 4.8), layout="constrained"
    )
    labels, test, rounds, *sweep = figure.subplots(1, 4 if comparison["by_threshold"] else 3)
    figure.suptitle(
        f"Simulated '{comparison['crowd']}' crowd; mean of {comparison['splits']} splits"
    )

    for axes, measure in ((labels, "label_accuracy"), (test, "test_accuracy")):
        for name, colour, marker in zip(STRATEGY_NAMES, cycle(_COLOURS), cycle(_MARKERS)):
            rows = [row for row in comparison["by_dollars"] if row["strategy"] == name]
            _line(axes, rows, "spent_usd", measure, label=name, color=colour, marker=marker)
        axes.set(xlabel="dollars spent beyond the seeds", title=_words(measure).capitalize())
    if (bound := comparison["upper_bound"])["test_accuracy"] is not None:
        name = f"all labels (${bound['spent_usd']:,.0f})"
        test.axhline(bound["test_accuracy"], color="black", linestyle=":", label=name)

    paper = [row for row in comparison["by_round"] if row["strategy"] == "ssl-hf"]
    for measure in ("precision", "recall", "annotation_accuracy", "test_accuracy"):
        _line(rounds, paper, "round", measure, label=_words(measure), marker="o")
    rounds.set(xlabel="round", title="ssl-hf by round, at the largest budget")
    rounds.xaxis.set_major_locator(MaxNLocator(integer=True))

    for axes in sweep:
        for measure in ("label_accuracy", "test_accuracy"):
            _line(
                axes,
                comparison["by_threshold"],
                "threshold",
                measure,
                label=_words(measure),
                marker="o",
            )
        axes.set(xlabel="threshold", title="ssl-hf by threshold, with no budget")

    for axes in figure.axes:
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.yaxis.set_major_locator(MaxNLocator(steps=[1, 2, 5, 10]))
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        if axes.lines:
            axes.legend(
                fontsize="small",
                frameon=False,
                ncols=3,
                loc="upper center",
                bbox_to_anchor=(0.5, -0.16),
            )
    figure.savefig(file, dpi=90)


def _line(axes: Axes, rows: list[dict[str, Any]], x: str, y: str, **style: Any) -> None:
    if points := sorted((row[x], row[y]) for row in rows if row[y] is not None):
        axes.plot(*zip(*points, strict=True), markersize=4, **style)


def _words(measure: str) -> str:
    return measure.replace("_", " ")
