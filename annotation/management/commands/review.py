from typing import Any

from django.core.management.base import CommandParser

from annotation.management.base import PoserCommand
from annotation.services import projects, review


class Command(PoserCommand):
    help = "Print the images that are most worth an expert's label, one path a line."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("project")

    def handle(self, **options: Any) -> None:
        project = projects.named(options["project"])
        if paths := review.waiting_paths(project):
            self.stdout.write("\n".join(paths))
            self.note(f"Add their labels with 'poser import {project} --labels FILE'.")
        elif project.budget.expert_labels_left:
            self.note(
                "No image waits for an expert. A finished project looks again at 'poser start'."
            )
        else:
            self.note(
                f"There is no money for experts: 'poser start {project} --expert-budget USD'."
            )
