from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from annotation.management.base import PoserCommand, add_device_option, add_json_option
from annotation.management.options import add_loop_options, given, given_settings, whole_number
from training.features.library import Library
from training.features.names import DEFAULT_BACKBONES
from training.settings import Settings
from training.simulation.crowds import CROWDS
from training.simulation.datasets import Dataset
from training.simulation.experiment import Experiment, Setup


class Command(PoserCommand):
    help = "Run the loop with a simulated crowd, on images in a folder for each class."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("images", type=Path)
        parser.add_argument("--seeds-per-class", type=whole_number(1), default=5, metavar="N")
        parser.add_argument("--crowd", choices=list(CROWDS), default="measured")
        parser.add_argument(
            "--seed", type=whole_number(0), default=0, help="of the split and the crowd"
        )
        add_loop_options(parser)
        add_device_option(parser)
        add_json_option(parser)

    def handle(self, **options: Any) -> None:
        setup = Setup(
            **given(
                options,
                "strategy",
                "crowd",
                "budget",
                "expert_budget",
                "answer_price",
                "expert_price",
            ),
            settings=Settings(**given_settings(options)),
        )
        dataset = Dataset.from_folders(options["images"])
        self.list_skipped(dataset.skipped)
        split = dataset.split(options["seeds_per_class"], options["seed"])
        library = Library(settings.POSER_FEATURES, options.get("backbones", DEFAULT_BACKBONES))
        features = dataset.features(library, options["device"])
        result = Experiment(features, dataset.truth, split, options["seed"]).run(setup)
        if options["json"]:
            self.print_json(result)
            return
        self.stdout.write(f"{setup.strategy}, with the simulated '{setup.crowd}' crowd:")
        for name, value in result.items():
            shown = round(value, 4) if isinstance(value, float) else value
            self.stdout.write(f"  {name.replace('_', ' '):<18} {shown}")
