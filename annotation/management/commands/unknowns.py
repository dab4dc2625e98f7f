from typing import Any

from django.core.management.base import CommandParser

from annotation.management.base import PoserCommand, add_device_option, add_json_option
from annotation.services import discovery, projects


class Command(PoserCommand):
    help = "List the images of none of the classes, in clusters, or make a class of a cluster."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("project")
        parser.add_argument(
            "--name",
            nargs=2,
            metavar=("PATH", "CLASS"),
            help=f"label the {discovery.CORE} listed images of which PATH is one",
        )
        add_device_option(parser)
        add_json_option(parser)

    def handle(self, **options: Any) -> None:
        project = projects.named(options["project"])
        if options["name"]:
            path, name = options["name"]
            labelled = discovery.name_cluster(project, path, name)
            result: dict[str, Any] = {"labelled": labelled}
            lines = [f"Labelled '{name}':", *labelled]
        else:
            clusters = discovery.unknown_clusters(project, options["device"])
            result = {"clusters": clusters}
            lines = [
                "\n  ".join([f"{len(paths)} alike; the most typical:", *paths[: discovery.CORE]])
                for paths in clusters
            ]
        if options["json"]:
            self.print_json(result)
        else:
            self.stdout.write("\n".join(lines) or "No image is flagged as unknown.")
