from typing import Any

from django.core.management.base import CommandParser

from annotation.channels import link
from annotation.management.base import PoserCommand
from annotation.management.options import add_loop_options, given, given_settings
from annotation.services import installation, projects

_BUDGET_FIELDS = {
    "budget": "limit",
    "expert_budget": "expert_limit",
    "answer_price": "answer_price",
    "expert_price": "expert_price",
}


class Command(PoserCommand):
    help = "Start or resume a project. What you do not give stays as it was."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("project")
        parser.add_argument("--noun", help="what one image shows, such as 'bird' or 'pollen grain'")
        add_loop_options(parser)

    def handle(self, **options: Any) -> None:
        project = projects.named(options["project"])
        if "backbones" in options:
            from training.features.weights import check_backbone

            for name in options["backbones"]:
                check_backbone(name)
        settings = given_settings(options) | given(options, "strategy", "backbones")
        if options["noun"] is not None:
            settings["noun"] = options["noun"].strip()
        money = {
            _BUDGET_FIELDS[name]: each for name, each in given(options, *_BUDGET_FIELDS).items()
        }
        projects.start(project, settings, money)

        self.stdout.write(f"'{project}' is started. Send workers this link:")
        self.stdout.write(f"  {link.invite_url(project)}")
        if not installation.is_served():
            self.note("Nothing happens until 'poser serve' runs.")
