from typing import Any

from django.core.management.base import CommandParser

from annotation.management.base import PoserCommand, add_device_option
from annotation.services import projects, referrals


class Command(PoserCommand):
    help = "Print the images that are most worth an expert's label, one path a line."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("project")
        add_device_option(parser)

    def handle(self, **options: Any) -> None:
        project = projects.named(options["project"])
        if paths := referrals.next_for_experts(project, options["device"]):
            self.stdout.write("\n".join(paths))
            self.note(f"Add their labels with 'poser import {project} --labels FILE'.")
        elif project.budget.expert_labels_left:
            self.note("No image is doubtful enough to be worth an expert's time.")
        else:
            self.note(
                f"There is no money for experts: 'poser start {project} --expert-budget USD'."
            )
