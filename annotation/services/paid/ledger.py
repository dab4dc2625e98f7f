"""Every change of a campaign's money: reserved before it is offered, and settled once."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from annotation.models import Bonus, Campaign, Entry, Submission
from training.money import cash


@contextmanager
def locked(campaign: Campaign) -> Iterator[None]:
    """A transaction in which `campaign` is current, and stays so."""
    with transaction.atomic():
        campaign.refresh_from_db(from_queryset=Campaign.objects.select_for_update())
        yield


def add_places(campaign: Campaign, count: int) -> None:
    """As many of them as the budget allows."""
    with locked(campaign):
        count = min(count, campaign.available // campaign.price)
        if campaign.state == Campaign.State.LIVE and count > 0:
            campaign.places += count
            campaign.places_held += count
            _post(campaign, Entry.Kind.RESERVE, reserved=count * campaign.price)


def hold_for_returns(campaign: Campaign, taken: int) -> int:
    """Where places pass on, a task can come back after its own has gone to someone else.

    Reserves for each of the `taken` and unpaid tasks, and returns how many the budget cannot cover.
    """
    with locked(campaign):
        lacking = max(0, taken - campaign.places_held)
        count = min(lacking, campaign.available // campaign.price)
        campaign.places_held += count
        paid = campaign.entries.filter(kind=Entry.Kind.REWARD).count()
        campaign.places = max(campaign.places, paid + campaign.places_held)
        campaign.save(update_fields=["places"])
        if count:
            _post(campaign, Entry.Kind.RESERVE, reserved=count * campaign.price)
        return lacking - count


def release_places(campaign: Campaign, kept: int) -> None:
    """For all but these, which can still cost money."""
    with locked(campaign):
        if (count := campaign.places_held - kept) > 0:
            campaign.places_held = kept
            _post(campaign, Entry.Kind.RELEASE, reserved=-count * campaign.price)


def pay_task(campaign: Campaign, submission: Submission, *, has_place: bool) -> None:
    with locked(campaign):
        if not submission.entries.filter(kind=Entry.Kind.REWARD).exists():
            held = min(int(has_place), campaign.places_held)
            campaign.places_held -= held
            _post(campaign, Entry.Kind.REWARD, -held * campaign.price, campaign.price, submission)


def reserve_bonus(campaign: Campaign, bonus: Bonus) -> None:
    _post(campaign, Entry.Kind.RESERVE, bonus.price, 0, bonus.submission, bonus)


def settle_bonus(campaign: Campaign, bonus: Bonus, cost: int | None, error: str = "") -> None:
    """`cost` is None if it was certainly not paid."""
    with locked(campaign):
        bonus.refresh_from_db()
        held = bonus.price if bonus.state in Bonus.UNSETTLED else 0
        if bonus.state == Bonus.State.PAID or (cost is None and not held):
            return
        bonus.state, bonus.error = Bonus.State.FAILED if cost is None else Bonus.State.PAID, error
        bonus.save()
        if cost is None:
            unpaid = f"Their bonus of {cash(bonus.amount, campaign.currency)} was not paid. {error}"
            campaign.submissions.filter(pk=bonus.submission_id, doubt="").update(doubt=unpaid)
        kind = Entry.Kind.RELEASE if cost is None else Entry.Kind.BONUS
        _post(campaign, kind, -held, cost or 0, bonus.submission, bonus)


def correct(campaign: Campaign, charged: int) -> None:
    """Fees may be rounded on the total, and someone may have paid on the marketplace's own site."""
    if charged != campaign.spent:
        _post(campaign, Entry.Kind.CORRECTION, spent=charged - campaign.spent)


def _post(
    campaign: Campaign,
    kind: Entry.Kind,
    reserved: int = 0,
    spent: int = 0,
    submission: Submission | None = None,
    bonus: Bonus | None = None,
) -> None:
    """The caller holds the lock. What has been charged is always booked; a reserve has to fit."""
    campaign.reserved += reserved
    campaign.spent += spent
    if kind != Entry.Kind.RESERVE:
        campaign.overrun = max(0, campaign.reserved + campaign.spent - campaign.budget)
    campaign.save(update_fields=["reserved", "spent", "overrun", "places", "places_held"])
    campaign.entries.create(
        kind=kind, reserved=reserved, spent=spent, submission=submission, bonus=bonus
    )
