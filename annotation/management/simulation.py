"""What `simulate` and `compare` share: the images, their splits and the simulated crowd."""

from argparse import ArgumentTypeError
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from annotation.management.base import PoserCommand, add_device_option, add_json_option
from annotation.management.options import (
    add_loop_options,
    given,
    given_settings,
    share,
    whole_number,
)
from annotation.services import crowd, projects
from training.errors import PoserError
from training.features.library import Library
from training.features.names import DEFAULT_BACKBONES
from training.settings import Settings
from training.simulation.crowds import CROWDS, Confusion
from training.simulation.datasets import Dataset
from training.simulation.experiment import Experiment, Setup
from training.simulation.split_lists import read_split_lists


class SimulationCommand(PoserCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "images", type=Path, help="a folder or zip with a folder for each class"
        )
        parser.add_argument("--seeds-per-class", type=whole_number(1), default=5, metavar="N")
        parser.add_argument(
            "--lists",
            type=Path,
            nargs=3,
            metavar=("SEEDS", "POOL", "TEST"),
            help="split by these files, with 'path class_index' a line, and not by folders",
        )
        parser.add_argument(
            "--seed", type=whole_number(0), default=0, help="of the split and the crowd"
        )
        parser.add_argument(
            "--long-tail", action="store_true", help="thin the pool to a ratio of 30 to 1"
        )
        parser.add_argument(
            "--outsiders",
            type=share,
            default=0,
            metavar="SHARE",
            help="of the pool, from unseeded classes",
        )
        parser.add_argument("--crowd", choices=list(CROWDS), default="measured")
        rates = parser.add_mutually_exclusive_group()
        rates.add_argument(
            "--confusion", type=_confusion, metavar="TP,FP,FN,TN", help="for the 'paper' crowd"
        )
        rates.add_argument(
            "--confusion-from", metavar="PROJECT", help="estimate it from a project's answers"
        )
        add_loop_options(parser)
        add_device_option(parser)
        add_json_option(parser)

    def setup(self, options: dict[str, Any]) -> Setup:
        confusion = options["confusion"]
        if options["confusion_from"]:
            confusion = crowd.estimate_confusion(projects.named(options["confusion_from"]))
        if confusion and options["crowd"] != "paper":
            raise PoserError("A confusion matrix describes the 'paper' crowd: add --crowd paper.")
        money = given(options, "budget", "expert_budget", "answer_price", "expert_price")
        return Setup(
            **given(options, "strategy", "crowd"),
            **money,
            confusion=confusion,
            settings=Settings(**given_settings(options)),
        )

    def load(self, options: dict[str, Any]) -> None:
        self._options, self._fixed_split = options, None
        if options["lists"]:
            self.dataset, self._fixed_split = read_split_lists(options["images"], *options["lists"])
        else:
            self.dataset = Dataset.from_folders(options["images"])
            self.dataset.split(options["seeds_per_class"], 0)  # any fault, before the slow part
        self.list_skipped(self.dataset.skipped)
        self.backbones = options.get("backbones", DEFAULT_BACKBONES)
        self._features = self.dataset.features(
            Library(settings.POSER_FEATURES, self.backbones), options["device"]
        )

    def experiment(self, seed: int) -> Experiment:
        split = self._fixed_split or self.dataset.split(self._options["seeds_per_class"], seed)
        if self._options["long_tail"]:
            split = split.with_long_tail(self.dataset.truth, seed)
        if self._options["outsiders"]:
            split = split.with_outsiders(self.dataset.truth, self._options["outsiders"], seed)
        return Experiment(self._features, self.dataset.truth, split, seed)

    def print_report(self, title: str, report: dict[str, Any]) -> None:
        self.stdout.write(title)
        for name, value in report.items():
            if name != "by_round":
                self.stdout.write(f"  {name.replace('_', ' '):<24} {shown(value)}")

    def print_table(self, rows: list[dict[str, Any]]) -> None:
        if not rows:
            return
        lines = [
            [name.replace("_", " ") for name in rows[0]],
            *([shown(v) for v in row.values()] for row in rows),
        ]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        for line in ["", *("  ".join(map(str.rjust, cells, widths)) for cells in lines)]:
            self.stdout.write(line)


def shown(value: object) -> str:
    return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


def _confusion(text: str) -> Confusion:
    try:
        hits, false_alarms, misses, rejections = counts = [float(each) for each in text.split(",")]
        if all(0 <= each < 1e12 for each in counts) and hits + misses and false_alarms + rejections:
            return Confusion(*counts)
    except ValueError:
        pass
    raise ArgumentTypeError(
        "give four counts, with some right and some wrong proposals: 900,580,100,420"
    )
