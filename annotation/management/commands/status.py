from typing import Any

from django.core.management.base import CommandParser

from annotation.management.base import PoserCommand, add_json_option
from annotation.models import Project
from annotation.services import installation, projects, status


class Command(PoserCommand):
    help = "Show a project's state and its invite link."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("project")
        add_json_option(parser)

    def handle(self, **options: Any) -> None:
        project = projects.named(options["project"])
        summary = status.summary(project)
        if options["json"]:
            self.print_json(summary)
            return
        for title, text in _lines(summary).items():
            if text:
                self.stdout.write(f"{title:<9} {text}")
        if project.state in Project.ACTIVE_STATES and not installation.is_served():
            self.note("Nothing happens until 'poser serve' runs.")


def _lines(summary: dict[str, Any]) -> dict[str, str]:
    features, budget = summary["features"], summary["budget_usd"]
    return {
        "State": "{state} ({strategy}). {reason}".format(**summary).strip(),
        "Images": "{images:,}, of which experts labelled {labelled:,} in {classes} classes".format(
            **summary
        ),
        "Features": features and features["total"] and "{done:,} of {total:,}".format(**features),
        "Round": summary["round"]
        and "{round}, with {questions_left:,} questions left".format(**summary),
        "Answers": "{answers:,}; workers: {workers:,}".format(**summary),
        "Spent": f"${summary['spent_usd']:,.2f}"
        + ("" if budget is None else f" (budget ${budget:,.2f})"),
        "Invite": summary["invite_url"],
    }
