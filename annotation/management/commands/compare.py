from functools import partial
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from annotation.management.options import share, whole_number
from annotation.management.simulation import SimulationCommand
from annotation.services import tables
from training.errors import PoserError
from training.settings import STRATEGY_NAMES
from training.simulation.comparison import compare
from training.simulation.plots import FORMATS, draw_comparison

_BUDGET_SHARES = (0, 1 / 8, 1 / 4, 1 / 2, 1)
_DEFAULT_ANSWERS_AN_IMAGE = 2


class Command(SimulationCommand):
    help = "Simulate every strategy at budgets up to --budget, and plot accuracy against dollars."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--output", type=Path, metavar="PLOT.png", help="or .svg, or .pdf")
        parser.add_argument("--splits", type=whole_number(1), default=3, metavar="N")
        parser.add_argument(
            "--thresholds", type=share, nargs="+", default=[], help="also run ssl-hf at each"
        )

    def handle(self, **options: Any) -> None:
        if plot := options["output"]:
            tables.check_writable(plot)
            if plot.suffix.lower() not in FORMATS:
                raise PoserError(f"The plot's name must end in {', '.join(FORMATS)}.")
        setup = self.setup(options)
        self.load(options)
        most = setup.budget
        if most is None:
            most = _DEFAULT_ANSWERS_AN_IMAGE * len(self.dataset.truth) * setup.answer_price
        comparison = compare(
            [partial(self.experiment, options["seed"] + each) for each in range(options["splits"])],
            setup,
            sorted({round(most * each) for each in _BUDGET_SHARES}),
            options["thresholds"],
            [setup.strategy] if "strategy" in options else STRATEGY_NAMES,
        )
        if plot:
            draw_comparison(comparison, plot)
        if options["json"]:
            self.print_json(comparison)
            return
        self.stdout.write(
            f"The simulated '{setup.crowd}' crowd; mean of {options['splits']} splits."
        )
        self.print_table(comparison["by_dollars"])
        self.print_table([{"strategy": "all labels", **comparison["upper_bound"]}])
        self.print_table(comparison["by_round"])
        self.print_table(comparison["by_threshold"])
