"""A campaign as a channel: the marketplace says who comes, and takes them back at the end."""

from collections.abc import Mapping
from typing import Any

from annotation.channels.channel import Channel
from annotation.channels.errors import BadCredentials, NotHeld, TryLater
from annotation.channels.registry import MARKETPLACES
from annotation.models import Campaign, Visit
from annotation.services import tokens, visits, workers
from annotation.services.paid import ledger
from annotation.services.paid.markets import listing_of, market_of


class Paid(Channel):
    is_paid = True

    def __init__(self, campaign: Campaign) -> None:
        self.campaign, self.project, self.invite = campaign, campaign.project, campaign.invite

    def admit(self, parameters: Mapping[str, str], name: str) -> str:
        """A person is one worker over all their tasks, and coming back resumes the same task."""
        campaign = self.campaign
        try:
            visitor = market_of(campaign).verify(listing_of(campaign), parameters)
        except (BadCredentials, TryLater):  # the cause is for the researcher, whom the poll tells
            raise TryLater("Your task could not be checked just now. Please try again.") from None
        if visitor is None:
            raise NotHeld("Accept the task first.")
        who = {"channel": campaign.channel, "participant": visitor.participant}
        with ledger.locked(campaign):
            if worker := self.project.workers.filter(**who).first():
                workers.renew_consent(worker)
            worker = worker or workers.admit(self.project, tokens.new(), **who)
            visit, _ = campaign.visits.get_or_create(
                worker=worker,
                remote_id=visitor.submission,
                defaults={"size": campaign.questions, "is_confirmed": visitor.confirmed},
            )
        return visits.token(visit)

    def finish(self, visit: Visit) -> dict[str, Any]:
        ending = market_of(self.campaign).finish(
            listing_of(self.campaign), visit.remote_id, visit.receipt
        )
        return {"code": "", "url": ending.url, "fields": dict(ending.fields)}

    def is_preview(self, parameters: Mapping[str, str]) -> bool:
        return MARKETPLACES[self.campaign.channel].is_preview(parameters)

    def policy(self) -> dict[str, list[str]]:
        try:
            market = market_of(self.campaign)
        except BadCredentials:
            return {}
        origins = {"frame-ancestors": market.frame_ancestors, "form-action": market.form_actions}
        return {name: list(sites) for name, sites in origins.items() if sites}
