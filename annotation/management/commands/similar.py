from typing import Any

from django.core.management.base import CommandParser

from annotation.management.base import PoserCommand, add_device_option, add_json_option
from annotation.management.options import whole_number
from annotation.services import discovery, projects


class Command(PoserCommand):
    help = "Print the project's images that look most like a given one, the likest first."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("project")
        parser.add_argument("path", help="of an image in the project")
        parser.add_argument("--count", type=whole_number(1), default=20, metavar="N")
        add_device_option(parser)
        add_json_option(parser)

    def handle(self, **options: Any) -> None:
        project = projects.named(options["project"])
        found = discovery.similar(project, options["path"], options["count"], options["device"])
        if options["json"]:
            self.print_json(
                {"similar": [{"path": path, "similarity": each} for path, each in found]}
            )
        else:
            self.stdout.write("\n".join(path for path, _ in found))
