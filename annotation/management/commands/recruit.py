import sys
from argparse import SUPPRESS
from typing import Any

from django.core.management.base import CommandParser

from annotation.channels.registry import MARKETPLACES
from annotation.management.base import PoserCommand, add_json_option
from annotation.management.options import cents, given, whole_number
from annotation.management.wording import quote_sentences
from annotation.models import Campaign
from annotation.services import projects
from annotation.services.paid import accounts, campaigns
from training.errors import PoserError


class Command(PoserCommand):
    help = "Pay for answers on a marketplace: show the total and the hourly pay, then ask."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("project")
        parser.add_argument("channel", choices=MARKETPLACES)
        step = parser.add_mutually_exclusive_group(required=True)
        step.add_argument(
            "--budget", type=cents, help="a hard cap with fees, in the account's currency"
        )
        step.add_argument("--stop", action="store_true", help="take the tasks down for good")
        terms = parser.add_argument_group("terms", argument_default=SUPPRESS)
        terms.add_argument(
            "--hourly", type=cents, help="what a worker earns in an hour (default: 9)"
        )
        terms.add_argument("--minutes", type=whole_number(1, 30), help="for one task (default: 5)")
        terms.add_argument(
            "--at-once", type=whole_number(1, 500), help="the most tasks out (default: 20)"
        )
        parser.add_argument("--yes", action="store_true", help="publish without asking")
        add_json_option(parser)

    def handle(self, **options: Any) -> None:
        project = projects.named(options["project"])
        if options["stop"]:
            campaign = project.campaigns.filter(
                channel=options["channel"], state=Campaign.State.LIVE
            ).first()
            if campaign is None:
                raise PoserError(f"'{project}' has no tasks on {options['channel']}.")
            campaigns.stop(campaign)
            self.note("The tasks are being taken down. Whoever has begun is still paid.")
        else:
            terms = campaigns.Terms(
                **given(options, "channel", "budget", "hourly", "minutes", "at_once")
            )
            campaign = campaigns.quote(project, terms)
            self.note(quote_sentences(accounts.summary(campaign)))
            if options["yes"] or self._is_confirmed():
                campaigns.publish(campaign, None)
                self.note("Published. The project's Paid crowd page shows the ledger.")
            else:
                self.note("Nothing was published. --yes confirms.")
        if campaign.state != Campaign.State.QUOTED:
            self.note_if_not_served()
        if options["json"]:
            self.print_json(accounts.summary(campaign))

    def _is_confirmed(self) -> bool:
        if not sys.stdin.isatty():
            return False
        self.note("Type yes to publish:")
        return sys.stdin.readline().strip().lower() == "yes"
