from typing import Any

from django.core.management.base import CommandParser

from annotation.management.base import PoserCommand
from annotation.services import projects


class Command(PoserCommand):
    help = "Stop handing out questions. 'poser start' resumes."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("project")

    def handle(self, **options: Any) -> None:
        project = projects.named(options["project"])
        projects.pause(project)
        self.stdout.write(f"'{project}' is paused.")
