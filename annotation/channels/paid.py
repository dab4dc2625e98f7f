"""A campaign as a channel: the marketplace says who comes, and takes them back at the end."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from django.utils import timezone

from annotation.channels.channel import Channel
from annotation.channels.errors import BadCredentials, NotHeld, TryLater
from annotation.channels.marketplace import Visitor
from annotation.channels.registry import MARKETPLACES
from annotation.models import Campaign, Visit, Worker
from annotation.services import tokens, visits, workers
from annotation.services.paid import ledger, standing
from annotation.services.paid.markets import listing_of, market_of

# MTurk does not say who holds a HIT, so its holder could come again under any number of ids.
_MOST_CLAIMS = 5


@contextmanager
def _cause_withheld() -> Iterator[None]:
    """It is for the researcher, whom the poll tells."""
    try:
        yield
    except (BadCredentials, TryLater):
        raise TryLater("Your task could not be checked just now. Please try again.") from None


class Paid(Channel):
    is_paid = True

    def __init__(self, campaign: Campaign) -> None:
        self.campaign, self.project, self.invite = campaign, campaign.project, campaign.invite

    def admit(self, parameters: Mapping[str, str], name: str) -> str:
        """A person is one worker over all their tasks, and coming back resumes the same task."""
        campaign = self.campaign
        with _cause_withheld():
            visitor = market_of(campaign).verify(listing_of(campaign), parameters)
        if visitor is None:
            raise NotHeld("Accept the task first.")
        who = {"channel": campaign.channel, "participant": visitor.participant}
        with ledger.locked(campaign):
            if worker := self.project.workers.filter(**who).first():
                workers.renew_consent(worker)
            worker = worker or workers.admit(self.project, tokens.new(), **who)
            visit = campaign.visits.filter(worker=worker, remote_id=visitor.submission).first()
            if visit is None:
                visit = self._begin(worker, visitor)
            elif visit.is_over and not visit.ended_at:  # it ran out, and they have it again
                visit.is_over, visit.started_at, visit.waiting_since = False, timezone.now(), None
                visit.save()
        return visits.token(visit)

    def _begin(self, worker: Worker, visitor: Visitor) -> Visit:
        """The marketplace's own block comes a poll later, and they could be paid meanwhile."""
        campaign = self.campaign
        claims = visits.at_place(campaign, visitor.submission).filter(is_over=False)
        if standing.unwanted(campaign).contains(worker) or claims.count() >= _MOST_CLAIMS:
            raise NotHeld("There are no more questions for you here. Please return the task.")
        return campaign.visits.create(
            worker=worker,
            remote_id=visitor.submission,
            size=campaign.questions,
            is_confirmed=visitor.confirmed,
        )

    def finish(self, visit: Visit) -> dict[str, Any]:
        with _cause_withheld():
            market = market_of(self.campaign)
        ending = market.finish(listing_of(self.campaign), visit.remote_id, visit.receipt)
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
