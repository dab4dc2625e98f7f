from typing import Any

from django.core.management.base import CommandParser

from annotation.management.base import PoserCommand, add_json_option
from annotation.management.wording import audit_sentence, campaign_sentence
from annotation.models import Project
from annotation.services import projects, status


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
        if project.state in Project.ACTIVE_STATES:
            self.note_if_not_served()


def _lines(summary: dict[str, Any]) -> dict[str, str]:
    features, budget = summary["features"], summary["budget_usd"]
    estimate, waiting = summary["estimated_accuracy"], summary["waiting_for_experts"]
    on_experts, for_experts = summary["expert_spent_usd"], summary["expert_budget_usd"]
    return {
        "State": "{state} ({strategy}). {reason}".format(**summary).strip(),
        "Images": "{images:,}, of which experts labelled {labelled:,} in {classes} classes".format(
            **summary
        ),
        "Features": features and features["total"] and "{done:,} of {total:,}".format(**features),
        "Round": summary["round"]
        and "{round}, with {questions_left:,} questions left".format(**summary),
        "Answers": "{answers:,}; workers: {workers:,}".format(**summary),
        "Spent": f"${summary['link_spent_usd']:,.2f} through the link"
        + ("" if budget is None else f" of ${budget:,.2f}")
        + (f"; ${on_experts:,.2f} on experts of ${for_experts:,.2f}" if for_experts else ""),
        "Paid": " ".join(map(campaign_sentence, summary["campaigns"])),
        "Accuracy": estimate and f"{estimate:.1%} by the model's own estimate, which is no audit",
        "Audit": summary["audit"] and audit_sentence(summary["audit"]),
        "Unknown": summary["unknown"]
        and "{unknown:,}; 'poser unknowns' lists them".format(**summary),
        "Experts": waiting and f"{waiting:,} images wait for a label; 'poser review' lists them",
        "Detectors": "; ".join(
            "{name}: {state} {warning}".format(**each).strip() for each in summary["attributes"]
        ),
        "Tuning": summary["fine_tuning"],
        "Invite": summary["invite_url"],
    }
