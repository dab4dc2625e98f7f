from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from annotation.management.base import PoserCommand, add_device_option
from annotation.services import facts, prediction, projects
from annotation.services.reading.rows import read_labels
from training.sources import ImageSource


class Command(PoserCommand):
    help = "Run a project's classifier on new images."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("project")
        parser.add_argument("images", help="a folder, a zip or s3://BUCKET/PREFIX")
        parser.add_argument("--output", type=Path, required=True, metavar="FILE.csv")
        parser.add_argument("--boxes", type=Path, metavar="FILE", help="path, x, y, width, height")
        add_device_option(parser)

    def handle(self, **options: Any) -> None:
        project = projects.named(options["project"])
        boxes = read_labels(options["boxes"], needs_labels=False) if options["boxes"] else []
        facts.check_box_columns(boxes)
        if not boxes and project.images.filter(box__isnull=False).exists():
            self.note("This project was taught on boxes. Give --boxes for the new images too.")
        rows, skipped = prediction.predict(
            project,
            ImageSource.typed(options["images"]),
            boxes,
            options["output"],
            options["device"],
        )
        self.list_skipped(skipped)
        self.note(f"Wrote {rows:,} rows to {options['output']}.")
