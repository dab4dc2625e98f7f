from typing import Any

from django.core.management.base import CommandParser

from annotation.management.base import PoserCommand
from annotation.services import projects, tuning


class Command(PoserCommand):
    help = "Have a backbone retrained on the project's labels. It is kept only if it does better."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("project")

    def handle(self, **options: Any) -> None:
        project = projects.named(options["project"])
        tuning.request(project)
        self.stdout.write(f"Fine-tuning is queued. 'poser status {project}' shows how it went.")
        self.note_if_not_served()
