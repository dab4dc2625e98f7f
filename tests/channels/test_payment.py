"""The contract, on each marketplace: who did the work, and paying them once."""

import random
from contextlib import suppress

import pytest

from annotation.channels.errors import BonusUnknown, InsufficientFunds, NotHeld, Refused, TryLater
from annotation.channels.marketplace import Status, Submission
from tests.channels.support import (
    LISTING,
    OPERATIONS,
    REASON,
    accept,
    close,
    hand_in,
    patiently,
)
from tests.standins import Faults
from tests.standins.base import DAY


@pytest.fixture
def visit(market, stand_in):
    market.offer(LISTING, 3)
    return accept(stand_in, 1)


@pytest.fixture
def done(market, stand_in, visit):
    assert hand_in(market, stand_in, visit)
    return visit


def test_a_visit_is_matched_to_its_submission(market, stand_in, visit):
    """Failure 22: coming back gives the same identity."""
    visitor = market.verify(LISTING, visit.parameters)
    assert market.verify(LISTING, visit.parameters) == visitor
    finish = market.finish(LISTING, visitor.submission, "a<b&c")
    assert finish.url.startswith(market.form_actions)
    assert stand_in.submit(visit, finish.url, finish.fields)
    expected = Submission(visitor.submission, visit.participant, Status.SUBMITTED, finish.receipt)
    assert market.survey(LISTING).submissions == (expected,)
    with pytest.raises(NotHeld):
        market.verify(LISTING, visit.parameters)


@pytest.mark.parametrize("value", ["", "0" * 24, "../../users/me", "A" * 999, "é\n"])
def test_made_up_parameters_hold_no_place(market, visit, value):
    with pytest.raises(NotHeld):
        market.verify(LISTING, dict.fromkeys(visit.parameters, value))


def test_a_submission_without_a_code_is_seen(market, stand_in, visit):
    """Failure 4."""
    stand_in.submit(visit)
    survey = market.survey(LISTING)
    assert [(each.status, each.receipt) for each in survey.submissions] == [(Status.SUBMITTED, "")]
    assert survey.working == 0


def test_approving_again_pays_once(name, market, stand_in, done):
    """Failures 1 and 9."""
    stand_in.faults.next(OPERATIONS["approve"][name], "drop_after")
    with pytest.raises(TryLater) as caught:
        market.approve(done.submission)
    assert caught.value.uncertain
    assert market.approve(done.submission) is True
    assert market.reject(done.submission, REASON) is False
    assert stand_in.books().paid() == {done.participant: LISTING.reward}
    assert stand_in.books().charged == market.price(LISTING.reward) == market.charged(LISTING)


def test_unsubmitted_work_is_not_called_approved(market, stand_in, visit):
    """Failures 3 and 17: the answer is no, and not an error that would halt payday."""
    assert market.approve(visit.submission) is False
    stand_in.abandon(visit, timed_out=True)
    assert market.approve(visit.submission) is False
    assert stand_in.books().charged == 0


def test_forgotten_work_is_approved_by_the_marketplace(market, stand_in, done):
    stand_in.advance(22 * DAY)
    assert market.survey(LISTING).submissions[0].status is Status.APPROVED
    assert market.approve(done.submission)
    assert stand_in.books().paid() == {done.participant: LISTING.reward}


def test_a_rejection_needs_a_reason_and_pays_nothing(market, stand_in, done):
    with pytest.raises(Refused, match="needs a reason"):
        market.reject(done.submission, " " * 200)
    assert market.reject(done.submission, REASON) and market.reject(done.submission, REASON)
    assert market.approve(done.submission) is False
    assert market.survey(LISTING).submissions[0].status is Status.REJECTED
    assert stand_in.books().charged == 0


@pytest.mark.parametrize("cents", [1, 7, 150, 1005])
def test_a_bonus_is_paid_in_cents_and_costs_its_price(market, stand_in, done, cents):
    cost = market.bonus(done.submission, done.participant, cents, "Thank you.", "one")
    assert cost == market.price(cents) == stand_in.books().charged == market.charged(LISTING)
    assert stand_in.books().paid("submission") == {done.submission: cents}
    assert market.bonuses(done.submission) == [cents]


@pytest.mark.parametrize(
    ("step", "fault", "error", "payments"),
    [
        ("look up", "drop_after", TryLater, 0),
        ("pay", "throttle", TryLater, 0),
        ("pay", "drop", BonusUnknown, 0),
        ("pay", "error", BonusUnknown, 0),
        ("pay", "drop_after", BonusUnknown, 1),
        ("pay", "error_after", BonusUnknown, 1),
    ],
)
def test_a_failed_bonus_says_whether_it_may_be_paid(
    name, market, stand_in, done, step, fault, error, payments
):
    """Failure 1: the payment is never sent again behind the caller's back."""
    stand_in.faults.next(OPERATIONS[step][name], fault, fault, fault)
    with pytest.raises(error):
        market.bonus(done.submission, done.participant, 50, "Thank you.", "one")
    assert len(stand_in.books().payments) == payments
    assert [call[0] for call in stand_in.calls].count(OPERATIONS["pay"][name]) == (step == "pay")


def test_a_bonus_can_be_refused(market, stand_in, done):
    with pytest.raises(InsufficientFunds):
        market.bonus(done.submission, done.participant, stand_in.funds, "Thank you.", "one")
    with pytest.raises(Refused, match="another participant"):
        market.bonus(done.submission, stand_in.participant(2), 50, "Thank you.", "two")
    with pytest.raises(Refused, match="at least a cent"):
        market.bonus(done.submission, done.participant, -5, "Thank you.", "three")
    assert stand_in.books().charged == 0


@pytest.mark.parametrize("seed", range(5))
def test_a_ledger_kept_through_faults_equals_the_books(market, stand_in, seed):
    chance, price = random.Random(seed), market.price(LISTING.reward)
    stand_in.lag, stand_in.faults = 40, Faults(seed, rate=0.25)
    asked, held, finished, approved = 0, [], [], set()

    def reconcile():
        survey = market.survey(LISTING, approved)
        for each in survey.submissions:
            if each.status in (Status.SUBMITTED, Status.APPROVED) and market.approve(each.id):
                approved.add(each.id)

    def end(visit):
        if chance.random() < 0.25:
            stand_in.abandon(visit, timed_out=chance.random() < 0.5)
        else:
            assert hand_in(market, stand_in, visit)
            finished.append(visit.submission)

    for turn in range(16):
        asked += chance.randrange(2)
        with suppress(TryLater):
            market.pause(LISTING) if turn % 5 == 4 else market.offer(LISTING, asked)
        held += filter(None, [accept(stand_in, chance.randrange(6)) for _ in range(2)])
        if held and chance.random() < 0.7:
            end(held.pop(0))
        with suppress(TryLater):
            reconcile()
        assert stand_in.books().offered <= asked

    survey = close(market, meanwhile=reconcile)
    paid = sum(each.status is Status.APPROVED for each in survey.submissions)
    assert stand_in.books().takeable == 0
    for visit in held:
        end(visit)
    for _ in range(5):
        patiently(reconcile)
    books = stand_in.books()
    assert finished and stand_in.faults.injected
    assert books.paid("submission") == dict.fromkeys(finished, LISTING.reward)
    assert books.charged == len(approved) * price == patiently(market.charged, LISTING)
    assert books.charged <= (paid + survey.outstanding) * price
    assert books.locked == 0
