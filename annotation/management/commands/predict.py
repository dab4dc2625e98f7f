from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from annotation.management.base import PoserCommand, add_device_option
from annotation.services import export, projects


class Command(PoserCommand):
    help = "Run a project's classifier on new images."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("project")
        parser.add_argument("images", type=Path, help="a folder or a zip")
        parser.add_argument("--output", type=Path, required=True, metavar="FILE.csv")
        add_device_option(parser)

    def handle(self, **options: Any) -> None:
        project = projects.named(options["project"])
        rows, skipped = export.predict(
            project, options["images"], options["output"], options["device"]
        )
        self.list_skipped(skipped)
        self.note(f"Wrote {rows:,} rows to {options['output']}.")
