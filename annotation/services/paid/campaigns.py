"""A campaign's life, as a researcher steers it: quoted, published, and stopped."""

import math
import os
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from annotation.channels import link
from annotation.channels.registry import marketplace
from annotation.models import Bonus, Campaign, Project
from annotation.services import projects, schedule, workers
from annotation.services.detectors import pace
from annotation.services.paid import bonuses, ledger, submissions
from annotation.services.paid.markets import market_of
from training.errors import PoserError
from training.money import cash

_QUOTE_LASTS = timedelta(hours=1)
# A crowd that has rushed must not set the pace for those who come after it.
_FEWEST_SECONDS = 5
# Three may be practice.
_FEWEST_QUESTIONS = 4
_PRACTICE_GRIDS, _GRIDS_A_ROUND = 2, 3
# Fees on such rewards come to whole cents.
_REWARD_STEP = 5


@dataclass(frozen=True)
class Terms:
    """`budget` and `hourly` are in cents."""

    channel: str
    budget: int
    hourly: int = 900
    minutes: int = 5
    at_once: int = 20
    title: str = ""
    qualifications: dict[str, Any] = field(default_factory=dict)


def quote(project: Project, terms: Terms) -> Campaign:
    """Works out the pay and the total. Nothing is published."""
    market, campaign = marketplace(terms.channel), Campaign(project=project, channel=terms.channel)
    campaign.url = link.invite_url(campaign)
    market.check_url(campaign.url)
    if missing := [name for name in market.needs if not os.environ.get(name)]:
        raise PoserError(f"{market.title} needs {' and '.join(missing)} in Poser's environment.")
    balance = market.balance()
    if terms.hourly < (least := market.least_hourly.get(balance.currency, 1)):
        raise PoserError(f"{market.title} needs at least {cash(least, balance.currency)} an hour.")
    questions, minutes = _task_size(project, terms.minutes)
    reward = _REWARD_STEP * math.ceil(terms.hourly * minutes / 60 / _REWARD_STEP)
    price = market.price(reward)
    if price > terms.budget:
        raise PoserError(
            f"One task costs {cash(price, balance.currency)} with fees: more than the budget."
        )
    vars(campaign).update(
        endpoint=market.endpoint,
        title=terms.title or f"Compare pictures: is it the same kind of {project.noun}?",
        description=(
            f"You compare a picture with examples, {questions} times, and say whether "
            "they match. No special knowledge is needed. You may take part again."
        ),
        minutes=minutes,
        questions=questions,
        currency=balance.currency,
        reward=reward,
        price=price,
        at_once=terms.at_once,
        qualifications=terms.qualifications,
        budget=terms.budget,
        balance=balance.cents,
        polled_at=timezone.now(),
    )
    with transaction.atomic():
        project.campaigns.filter(state=Campaign.State.QUOTED).delete()
        campaign.save()
    return campaign


def _task_size(project: Project, minutes: int) -> tuple[int, int]:
    """Its questions and minutes. Detectors have few grids at a time, and nobody is paid to wait."""
    seconds = max(_FEWEST_SECONDS, workers.measured_seconds(project) or workers.TYPICAL_SECONDS)
    if not project.is_labelling and (detectors := pace.running(project).count()):
        grids = _PRACTICE_GRIDS + _GRIDS_A_ROUND * detectors
        minutes = min(minutes, max(1, round(grids * seconds / 60)))
    return max(_FEWEST_QUESTIONS, int(minutes * 60 / seconds)), minutes


def publish(campaign: Campaign, user: User | None) -> None:
    """Confirms a quote, and starts the project if it is not running. Twice is the same as once."""
    with ledger.locked(campaign):
        if campaign.state != Campaign.State.QUOTED:
            return
        market, project = market_of(campaign), campaign.project
        is_old = campaign.polled_at and timezone.now() - campaign.polled_at > _QUOTE_LASTS
        if is_old or campaign.url != link.invite_url(campaign):
            raise PoserError("This quote is out of date. Ask for a new one.")
        if (campaign.balance or 0) < campaign.price:
            raise PoserError(
                f"The {market.title} account cannot pay for one task. Top it up, and ask again."
            )
        if project.campaigns.filter(channel=campaign.channel, state=Campaign.State.LIVE).exists():
            raise PoserError(
                f"The project is on {market.title} already. Raise that budget, or stop it first."
            )
        campaign.state, campaign.confirmed_by = Campaign.State.LIVE, user
        campaign.confirmed_at = campaign.poll_at = timezone.now()
        campaign.save()
        if project.state in Project.ACTIVE_STATES:
            schedule.reconsider(project)
        else:
            projects.start(project, {}, {})


def set_budget(campaign: Campaign, budget: int) -> None:
    """It pays for more tasks while the campaign is live, and for bonuses at any time."""
    with ledger.locked(campaign):
        if campaign.state == Campaign.State.QUOTED:
            raise PoserError("Ask for a new quote with that budget.")
        if budget < (used := campaign.reserved + campaign.spent):
            raise PoserError(
                f"The budget is a total, and {cash(used, campaign.currency)} of it "
                "is spent or promised already."
            )
        campaign.budget, campaign.overrun, campaign.poll_at = budget, 0, timezone.now()
        campaign.save()
        schedule.reconsider(campaign.project)


def stop(campaign: Campaign) -> None:
    """For good. Whoever has begun can finish, and is paid."""
    with ledger.locked(campaign):
        if campaign.state == Campaign.State.QUOTED:
            campaign.delete()
        elif campaign.state == Campaign.State.LIVE:
            campaign.state, campaign.poll_at = Campaign.State.STOPPING, timezone.now()
            campaign.save()


def abandon(campaign: Campaign) -> None:
    """For a marketplace that is gone, or an account that is lost. Poser pays nothing more."""
    with ledger.locked(campaign):
        if campaign.state == Campaign.State.LIVE or not campaign.problem:
            raise PoserError("Only a stopped campaign that keeps failing can be closed this way.")
        for bonus in bonuses.of(campaign).filter(state=Bonus.State.WANTED):
            ledger.settle_bonus(campaign, bonus, None, "The campaign was closed by hand.")
        submissions.end_visits(campaign, campaign.visits.all())
        ledger.release_places(campaign, kept=0)
        campaign.submissions.update(doubt="")
        campaign.state, campaign.problem, campaign.poll_at = Campaign.State.CLOSED, "", None
        campaign.on_sale = campaign.working = 0
        campaign.save()
