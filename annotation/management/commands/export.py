from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from annotation.management.base import PoserCommand, add_device_option
from annotation.management.options import add_score_option, share
from annotation.models import Label, Status
from annotation.services import export, labels, projects, tables
from annotation.services.detectors import fitting


class Command(PoserCommand):
    help = "Write a label for every image, from all the evidence so far."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("project")
        parser.add_argument("--output", type=Path, required=True, metavar="FILE")
        parser.add_argument("--format", choices=export.FORMATS, default="csv", help="default: csv")
        parser.add_argument("--min-confidence", type=share, default=0, metavar="SHARE")
        parser.add_argument("--source", choices=Label.Source.values, default="")
        parser.add_argument("--status", choices=Status.values, default="")
        parser.add_argument("--gps", action="store_true", help="add each photograph's position")
        parser.add_argument(
            "--attribute", default="", help="whose boxes or detector (default: all)"
        )
        add_score_option(parser)
        add_device_option(parser)

    def handle(self, **options: Any) -> None:
        project, chosen = projects.named(options["project"]), export.FORMATS[options["format"]]
        selection = export.Selection(**{name: options[name] for name in vars(export.Selection())})
        tables.check_writable(options["output"])
        if chosen.needs:
            (labels if chosen.needs == "labels" else fitting).bring_up_to_date(
                project, options["device"]
            )
        tables.write_file(options["output"], chosen.write(project, selection))
        if chosen.needs == "labels" and (missing := projects.missing_seeds(project)):
            self.note(f"There is no classifier yet. {missing}")
        self.note(f"Wrote {options['output']}.")
