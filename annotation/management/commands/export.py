from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from annotation.management.base import PoserCommand, add_device_option
from annotation.services import export, projects


class Command(PoserCommand):
    help = "Write a label for every image, from all the evidence so far."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("project")
        parser.add_argument("--output", type=Path, required=True, metavar="FILE.csv")
        parser.add_argument("--gps", action="store_true", help="add each photograph's position")
        add_device_option(parser)

    def handle(self, **options: Any) -> None:
        project = projects.named(options["project"])
        rows = export.export_labels(
            project, options["output"], options["device"], with_gps=options["gps"]
        )
        if missing := projects.missing_seeds(project):
            self.note(f"There is no classifier yet. {missing}")
        self.note(f"Wrote {rows:,} rows to {options['output']}.")
