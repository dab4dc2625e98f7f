from argparse import SUPPRESS, BooleanOptionalAction
from typing import Any

from django.core.management.base import CommandParser

from annotation.channels import link
from annotation.management.base import PoserCommand
from annotation.management.options import add_loop_options, given, given_settings
from annotation.models import Project
from annotation.services import projects
from training.features.names import DEFAULT_BACKBONES
from training.settings import FAST_BACKBONE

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
        add_loop_options(parser)
        page = parser.add_argument_group("the worker's page", argument_default=SUPPRESS)
        page.add_argument("--noun", type=str.strip, help="what one image shows, such as 'bird'")
        page.add_argument(
            "--class-names",
            dest="show_class_names",
            action=BooleanOptionalAction,
            help="default: hidden",
        )
        page.add_argument(
            "--group-b", dest="show_group_b", action=BooleanOptionalAction, help="default: shown"
        )
        page.add_argument("--outline", choices=Project.Outline.values, help="default: shared")

    def handle(self, **options: Any) -> None:
        project = projects.named(options["project"])
        for name in options.get("backbones", ()):
            if name not in (*DEFAULT_BACKBONES, FAST_BACKBONE):
                from training.features.weights import check_backbone  # timm takes seconds

                check_backbone(name)
        settings = given_settings(options) | given(options, "strategy", "backbones")
        settings |= given(options, "noun", "show_class_names", "show_group_b", "outline")
        money = {
            _BUDGET_FIELDS[name]: each for name, each in given(options, *_BUDGET_FIELDS).items()
        }
        projects.start(project, settings, money)

        self.stdout.write(f"'{project}' is started. Send workers this link:")
        self.stdout.write(f"  {link.invite_url(project)}")
        self.note_if_not_served()
