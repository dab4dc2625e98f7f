from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from annotation.management.base import PoserCommand, add_json_option
from annotation.management.options import seconds
from annotation.services import intake, projects, status
from annotation.services.reading.rows import read_labels
from training.errors import PoserError
from training.sources import ImageSource


class Command(PoserCommand):
    help = "Add images and expert labels to a project, which is created if it is new."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("project")
        parser.add_argument("images", nargs="?", help="a folder, a zip or s3://BUCKET/PREFIX")
        parser.add_argument(
            "--labels",
            type=Path,
            metavar="FILE",
            help="a CSV or xlsx with the columns path and label",
        )
        parser.add_argument(
            "--labels-from-folders",
            action="store_true",
            help="take each image's folder as an expert's label for it",
        )
        parser.add_argument(
            "--facts",
            type=Path,
            metavar="FILE",
            help="a table of paths with groups, boxes or your own columns",
        )
        parser.add_argument(
            "--burst-gap",
            type=seconds,
            metavar="SECONDS",
            help="tie together captures in one folder that are this close; 0 unties them",
        )
        add_json_option(parser)

    def handle(self, **options: Any) -> None:
        rows = read_labels(options["labels"]) if options["labels"] else []
        source = ImageSource.typed(options["images"]) if options["images"] else None
        if options["labels_from_folders"]:
            if source is None:
                raise PoserError("--labels-from-folders needs the folder or zip of images.")
            rows += intake.folder_rows(source)
        if options["facts"]:
            rows += read_labels(options["facts"], needs_labels=False)
        if source is None and (rows or options["burst_gap"] is not None):
            projects.named(options["project"])

        report = intake.import_images(options["project"], source, rows, options["burst_gap"])
        totals = status.totals(report.project)
        self.list_skipped(report.skipped)
        if report.facts:
            self.note(report.facts)
        if report.corrected:
            self.note(f"Expert labels changed: {report.corrected}.")
        if options["json"]:
            skipped = [asdict(each) for each in report.skipped]
            self.print_json({**totals, "added": report.added, "skipped": skipped})
        else:
            self.stdout.write(
                f"Added {report.added:,} and skipped {len(report.skipped):,}. "
                f"'{report.project}' has {totals['images']:,} images, "
                f"{totals['labelled']:,} with an expert's label."
            )
