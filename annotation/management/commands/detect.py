from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from annotation.management.base import PoserCommand, add_device_option
from annotation.management.options import add_score_option
from annotation.services import projects, tables
from annotation.services.detectors import attributes, fitting, results, searches
from annotation.services.export import boxes
from training.detectors.detector import Detector
from training.sources import ImageSource


class Command(PoserCommand):
    help = "Run a part detector on new images."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "detector", help="a downloaded detector, or with --project an attribute"
        )
        parser.add_argument("images", help="a folder, a zip or s3://BUCKET/PREFIX")
        parser.add_argument("--project")
        parser.add_argument(
            "--output",
            type=Path,
            required=True,
            metavar="FILE",
            help="COCO if it ends in .json, else CSV",
        )
        add_score_option(parser)
        add_device_option(parser)

    def handle(self, **options: Any) -> None:
        output, name, source = (
            options["output"],
            options["detector"],
            ImageSource.typed(options["images"]),
        )
        tables.check_writable(output)
        if options["project"]:
            project = projects.named(options["project"])
            attributes.named(project, name)
            fitting.bring_up_to_date(project, options["device"])
            detector = results.detector(attributes.named(project, name))
        else:
            detector, name = Detector.load(Path(name)), Path(name).stem
        found, skipped = searches.search(
            detector, source, settings.POSER_FEATURES, options["device"]
        )
        write = boxes.coco if output.suffix.lower() == ".json" else boxes.table
        tables.write_file(output, write({name: found}, options["min_score"]))
        self.list_skipped(skipped)
        self.note(f"Wrote {len(found.above(options['min_score'])):,} boxes to {output}.")
