"""Bonuses. Sending one twice can pay twice, so one that may have gone is never sent again."""

from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from annotation.channels.errors import (
    BadCredentials,
    BonusUnknown,
    InsufficientFunds,
    MarketplaceError,
    TryLater,
)
from annotation.models import Bonus, Campaign, Submission
from annotation.services.paid import ledger
from annotation.services.paid.markets import market_of
from training.errors import PoserError
from training.money import cash

# Longer than any request can take, so whoever was sending it has died.
LONGEST_SENDING = timedelta(minutes=5)


def of(campaign: Campaign) -> QuerySet[Bonus]:
    return Bonus.objects.filter(submission__campaign=campaign).select_related("submission")


def grant(submission: Submission, amount: int, reason: str, key: str) -> Bonus:
    """Reserves its price, for the next poll to pay. The same key gives the same bonus."""
    campaign = submission.campaign
    price = market_of(campaign).price(amount)
    with ledger.locked(campaign):
        if known := submission.bonuses.filter(key=key).first():
            if known.amount != amount:
                raise PoserError("That key has been used for another bonus.")
            return known
        if not submission.participant:
            raise PoserError("This worker's identity has been erased.")
        if price > campaign.available:
            needed, left = (cash(each, campaign.currency) for each in (price, campaign.available))
            raise PoserError(
                f"It costs {needed} with fees, and {left} is free. Raise the budget first."
            )
        bonus = submission.bonuses.create(key=key, amount=amount, price=price, reason=reason)
        ledger.reserve_bonus(campaign, bonus)
        submission.doubt = (
            submission.doubt if submission.status == Submission.Status.SUBMITTED else ""
        )
        submission.save(update_fields=["doubt"])
        Campaign.objects.filter(pk=campaign.pk).update(poll_at=timezone.now())
    return bonus


def send(campaign: Campaign, bonus: Bonus) -> None:
    market, row = market_of(campaign), Bonus.objects.filter(pk=bonus.pk)
    if not row.filter(state=Bonus.State.WANTED).update(
        state=Bonus.State.SENDING, sent_at=timezone.now()
    ):
        return
    sending, paid = row.filter(state=Bonus.State.SENDING), bonus.submission
    try:
        cost = market.bonus(
            paid.remote_id,
            paid.participant,
            bonus.amount,
            bonus.reason,
            f"{campaign.key}-{bonus.pk}",
        )
    except BonusUnknown as error:
        sending.update(state=Bonus.State.UNKNOWN, error=str(error))
    except (TryLater, BadCredentials, InsufficientFunds):  # it certainly paid nothing
        sending.update(state=Bonus.State.WANTED)
        raise
    except MarketplaceError as error:
        ledger.settle_bonus(campaign, bonus, None, str(error))
    else:
        ledger.settle_bonus(campaign, bonus, cost)


def give_up_on_dead_senders(campaign: Campaign) -> None:
    stuck = of(campaign).filter(
        state=Bonus.State.SENDING, sent_at__lte=timezone.now() - LONGEST_SENDING
    )
    stuck.update(state=Bonus.State.UNKNOWN, error="Poser stopped while it was sending this bonus.")


def resolve(bonus: Bonus, *, was_paid: bool) -> None:
    """A researcher has looked on the marketplace. To pay an unpaid one, they grant it anew."""
    campaign = bonus.submission.campaign
    with ledger.locked(campaign):
        bonus.refresh_from_db()
        if bonus.state != Bonus.State.UNKNOWN:
            raise PoserError("The outcome of this bonus is not in doubt.")
        ledger.settle_bonus(campaign, bonus, bonus.price if was_paid else None)
        Campaign.objects.filter(pk=campaign.pk).update(poll_at=timezone.now())
