from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from annotation.management.options import add_backbone_option
from annotation.services import demo
from poser_site.management.commands import serve


class Command(serve.Command):
    help = "Serve a project that is ready to answer: drawn moths, or your own photographs."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "images",
            nargs="?",
            type=Path,
            help="a folder or zip with a folder for each class; five of each become the seeds",
        )
        parser.add_argument("--noun", help="what one image shows, such as 'bird'")
        add_backbone_option(parser)
        super().add_arguments(parser)

    def handle(self, **options: Any) -> None:
        with self.site(options) as site:
            report = demo.create(
                options["images"], noun=options["noun"], backbones=options["backbones"]
            )
            project = report.project
            self.list_skipped(report.skipped)
            self.note("Getting the first questions ready. A first run downloads the model.")
            if site.run(until=lambda: demo.is_ready(project)):
                self.stdout.write(f"\nThe project '{project}' is ready.")
                self.print_links([project])
                site.run()
