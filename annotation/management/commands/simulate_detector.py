from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from annotation.management.base import add_device_option, add_json_option
from annotation.management.options import add_backbone_option, whole_number
from annotation.management.simulation import SimulationCommand
from annotation.services.reading.rows import plain_name, read_labels
from training.detectors.library import PatchLibrary
from training.detectors.settings import DEFAULT_RULE, RULES, Backbones, DetectorSettings
from training.errors import PoserError
from training.simulation import detection
from training.simulation.datasets import Dataset
from training.simulation.grid_crowds import GRID_CROWDS
from training.sources import Skipped

_COLUMNS = ("x", "y", "width", "height")


class Command(SimulationCommand):
    help = "Train a part detector with a simulated crowd, on images whose boxes are known."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "images", type=Path, help="a folder or zip with a folder for each class"
        )
        parser.add_argument(
            "--boxes",
            type=Path,
            required=True,
            metavar="FILE",
            help="the part's boxes, with the columns path, x, y, width and height, in pixels",
        )
        parser.add_argument(
            "--class", required=True, metavar="NAME", help="the class whose part is looked for"
        )
        parser.add_argument("--crowd", choices=list(GRID_CROWDS), default="perfect")
        parser.add_argument("--rule", choices=RULES, default=DEFAULT_RULE)
        for name, least, default, text in (
            ("--exemplars", 1, detection.DEFAULT_EXEMPLARS, "boxes that the expert draws"),
            ("--patches", 0, detection.DEFAULT_PATCHES, "the most shown, checks and repeats too"),
            ("--seed", 0, 0, "of the split, the exemplars and the crowd"),
        ):
            parser.add_argument(
                name,
                type=whole_number(least),
                default=default,
                metavar="N",
                help=f"{text} (default: {default})",
            )
        add_backbone_option(parser)
        add_device_option(parser)
        add_json_option(parser)

    def handle(self, **options: Any) -> None:
        boxes, seed = read_boxes(options["boxes"]), options["seed"]
        dataset = Dataset.from_folders(options["images"])
        self.list_skipped(dataset.skipped)
        truth = detection.Truth.of_class(dataset, boxes, options["class"])
        halves = detection.halves(dataset, seed)
        exemplars = detection.draw_exemplars(truth, *halves, options["exemplars"], seed)

        library = PatchLibrary(settings.POSER_FEATURES, Backbones.of(options["backbones"]))
        library.complete(list(dataset.paths), dataset.read, options["device"])
        loaded = [library.load(half) for half in halves]
        for half in loaded:
            small = (digest for digest, x in zip(half.digests, half.too_small, strict=True) if x)
            self.list_skipped(Skipped(dataset.paths[x], "smaller than a patch") for x in small)
        pool, held_out = (half.searchable() for half in loaded)
        chosen = DetectorSettings(options["rule"], seed=seed)
        report = detection.simulate(
            pool, held_out, truth, exemplars, options["crowd"], chosen, options["patches"]
        )
        if options["json"]:
            self.print_json(report)
            return
        title = f"{options['class']}, with the simulated '{options['crowd']}' crowd:"
        self.print_report(title, report)
        self.print_table(report["by_round"])


def read_boxes(file: Path) -> list[detection.BoxRow]:
    boxes = []
    for row in read_labels(file, needs_labels=False):
        cells = {plain_name(name): cell for name, cell in row.others.items()}
        try:
            boxes.append(detection.BoxRow(row.where, row.path, [float(cells[x]) for x in _COLUMNS]))
        except KeyError as error:
            raise PoserError(f"{file} needs the columns path, {', '.join(_COLUMNS)}.") from error
        except ValueError as error:
            raise PoserError(f"{row.where}: x, y, width and height must be numbers.") from error
    return boxes
