import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from annotation.management.simulation import SimulationCommand
from training.features.library import Features, Library
from training.fine_tuning.trial import Trial
from training.simulation.experiment import Experiment, Outcome, Setup
from training.strategies import STRATEGIES

_BY_ROUND = ("round", "answers", "label_accuracy", "precision", "recall", "annotation_accuracy")


class Command(SimulationCommand):
    help = "Run the loop with a simulated crowd, on images whose classes are known."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--fine-tune", action="store_true", help="try fine-tuning at the end")

    def handle(self, **options: Any) -> None:
        setup = self.setup(options)
        self.load(options)
        experiment = self.experiment(options["seed"])
        outcome = experiment.run(setup)
        report = outcome.report
        if options["fine_tune"]:
            report |= self._fine_tune(experiment, setup, outcome, options["device"])
        if options["json"]:
            self.print_json(report)
            return
        self.print_report(f"{setup.strategy}, with the simulated '{setup.crowd}' crowd:", report)
        self.print_table([{name: row[name] for name in _BY_ROUND} for row in report["by_round"]])

    def _fine_tune(
        self, experiment: Experiment, setup: Setup, outcome: Outcome, device: str
    ) -> dict[str, Any]:
        digests, strategy = list(self.dataset.paths), STRATEGIES[setup.strategy]
        own = [digests[row] for row in experiment.rows]

        def features_by(names: list[str]) -> Features:
            return self.dataset.features(Library(settings.POSER_FEATURES, names), device)

        trial = Trial(
            strategy,
            outcome.state,
            own,
            self.backbones,
            self.dataset.read,
            lambda names: features_by(names).take(experiment.rows),
            device,
        )
        with tempfile.TemporaryDirectory() as folder:
            finding = trial.run(Path(folder))
            assert finding is not None
            tuned = experiment.score_with(
                features_by([*self.backbones, finding.backbone]), outcome.state, strategy
            )
        account = {
            "kept": finding.is_better,
            "held_out_before": asdict(finding.before),
            "held_out_after": asdict(finding.after),
            "without": experiment.score(outcome.beliefs),
            "with": tuned,
        }
        return {**(tuned if finding.is_better else {}), "fine_tuning": account}
