"""The contract, on each marketplace: offering places, taking them down and counting them."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import pytest

from annotation.channels.errors import InsufficientFunds, NotHeld, Refused, TryLater
from annotation.channels.marketplace import Status
from annotation.channels.registry import MARKETPLACES
from tests.channels.support import LISTING, OPERATIONS, accept, close, hand_in, patiently, work
from tests.standins.base import DAY


def test_places_are_an_absolute_number(market, stand_in):
    """Failure 13: repeating an offer posts nothing more."""
    for asked, total in [(0, 0), (3, 3), (3, 3), (12, 12), (5, 12)]:
        market.offer(LISTING, asked)
        survey, books = market.survey(LISTING), stand_in.books()
        assert (survey.offered, survey.open, books.offered, books.takeable) == (total,) * 4
    assert books.locked == 12 * market.price(LISTING.reward)
    assert market.balance().cents == stand_in.funds - books.locked


@pytest.mark.parametrize("wait", [0, 2 * DAY])
@pytest.mark.parametrize("step", ["anchor", "create", "publish"])
def test_a_lost_reply_posts_nothing_twice(name, market, stand_in, step, wait):
    """Failures 13 and 18: what was made is not listed yet, or its token has been forgotten."""
    stand_in.lag = 60
    stand_in.faults.next(OPERATIONS[step][name], "drop_after")
    for _ in range(100):
        with suppress(TryLater):
            market.offer(LISTING, 3)
        if stand_in.faults.injected:
            break
    assert stand_in.faults.injected == {"drop_after": 1}
    stand_in.advance(wait)
    for _ in range(2):
        patiently(market.offer, LISTING, 3)
        stand_in.advance(60)
    assert stand_in.books().offered == stand_in.books().takeable == 3
    assert market.survey(LISTING).open == 3


@pytest.mark.parametrize("step", ["anchor", "create", "publish", "grow"])
def test_a_second_run_in_the_middle_of_the_first(name, market, stand_in, step):
    """Failure 13."""
    stand_in.before(OPERATIONS[step][name], lambda: market.offer(LISTING, 4))
    patiently(market.offer, LISTING, 3)
    assert stand_in.books().offered == stand_in.books().takeable == 4


def test_many_runs_at_once(market, stand_in):
    """Failure 13."""
    stand_in.lag = 30
    with ThreadPoolExecutor(4) as pool:
        references = set(pool.map(lambda _: patiently(market.offer, LISTING, 5), range(4)))
    assert len(references) == 1
    assert stand_in.books().offered == 5


def test_a_new_process_takes_over_with_or_without_the_reference(name, market, stand_in):
    """Failure 11: work that is live when the server dies is found again."""
    reference = market.offer(LISTING, 2)
    visit = work(market, stand_in, 1)
    for listing in (LISTING, replace(LISTING, reference=reference)):
        reborn = MARKETPLACES[name]()
        assert reborn.offer(listing, 2) == reference
        assert [each.id for each in reborn.survey(listing).submissions] == [visit.submission]
    assert stand_in.books().offered == 2


def test_pausing_lets_starters_finish_and_an_offer_resumes(market, stand_in):
    """Failure 15."""
    market.offer(LISTING, 3)
    finisher, quitter = accept(stand_in, 1), accept(stand_in, 2)
    market.pause(LISTING)
    market.pause(LISTING)
    stand_in.abandon(quitter)
    assert accept(stand_in, 3) is None
    survey = market.survey(LISTING)
    assert (survey.on_sale, survey.closed, survey.open, survey.working) == (False, False, 2, 1)
    assert market.verify(LISTING, finisher.parameters).participant == finisher.participant
    assert hand_in(market, stand_in, finisher)
    market.offer(LISTING, 3)
    assert market.survey(LISTING).on_sale
    assert (stand_in.books().offered, stand_in.books().takeable) == (3, 2)


def test_stopping_frees_only_the_places_that_cannot_cost_money(market, stand_in):
    """Failure 15."""
    market.offer(LISTING, 5)
    done = work(market, stand_in, 1)
    finisher, quitter = accept(stand_in, 2), accept(stand_in, 3)
    assert close(market).outstanding == 3
    assert hand_in(market, stand_in, finisher)
    stand_in.abandon(quitter)
    assert market.survey(LISTING).outstanding == 2
    assert market.approve(done.submission) and market.approve(finisher.submission)
    assert market.survey(LISTING).outstanding == 0
    with pytest.raises(Refused, match="stopped for good"):
        market.offer(LISTING, 9)
    assert (stand_in.books().takeable, stand_in.books().locked) == (0, 0)


def test_a_stop_wins_against_an_offer_under_way(name, market, stand_in):
    market.offer(LISTING, 1)
    stand_in.lag = 60
    stand_in.advance(60)
    stand_in.before(OPERATIONS["grow"][name], lambda: market.stop(LISTING))
    with pytest.raises(Refused, match="stopped for good"):
        market.offer(LISTING, 4)
    assert stand_in.books().takeable == 0


def test_a_listing_can_be_stopped_before_it_is_offered(market, stand_in):
    assert close(market).outstanding == 0
    with pytest.raises(Refused, match="stopped for good"):
        market.offer(LISTING, 1)
    assert stand_in.books().offered == 0


def test_other_listings_are_left_alone(market, stand_in):
    """Failure 12, with a key that begins like ours."""
    other = replace(LISTING, key=LISTING.key + "0")
    market.offer(other, 3)
    visit = accept(stand_in, 1)
    market.offer(LISTING, 4)
    with pytest.raises(NotHeld):
        market.verify(LISTING, visit.parameters)
    assert close(market).outstanding == 0
    assert stand_in.books().takeable == market.survey(other).open == 2


def test_every_page_is_read_and_every_row_counted_once(market, stand_in):
    """Failures 1 and 2."""
    stand_in.page_size = 10
    market.offer(LISTING, 30)
    ids = [work(market, stand_in, number % 7).submission for number in range(30)]
    stand_in.faults.rate, stand_in.faults.kinds = 1, ["duplicate"]
    assert [each.id for each in market.survey(LISTING).submissions] == ids
    assert market.approve(ids[0])
    survey = market.survey(LISTING, settled={ids[0]})
    assert [each.id for each in survey.submissions] == ids[1:]
    assert (survey.offered, survey.outstanding) == (30, 29)


@pytest.mark.parametrize("timed_out", [False, True])
def test_an_abandoned_place_goes_to_someone_else(market, stand_in, timed_out):
    """Failures 5, 6 and 16."""
    market.offer(LISTING, 1)
    first = accept(stand_in, 1)
    assert market.survey(LISTING).working == 1
    stand_in.abandon(first, timed_out)
    survey = market.survey(LISTING)
    assert (survey.working, survey.open) == (0, 1)
    assert {each.status for each in survey.submissions} <= {Status.GONE}
    with pytest.raises(NotHeld):
        market.verify(LISTING, first.parameters)
    second = accept(stand_in, 2)
    assert market.verify(LISTING, second.parameters).participant == second.participant


def test_a_blocked_participant_finishes_but_gets_no_more(market, stand_in):
    market.block(LISTING, stand_in.participant(9))
    market.offer(LISTING, 4)
    visit = accept(stand_in, 1)
    market.block(LISTING, visit.participant)
    market.block(LISTING, visit.participant)
    assert hand_in(market, stand_in, visit)
    assert [bool(accept(stand_in, number)) for number in (1, 9, 2)] == [False, False, True]


def test_an_offer_beyond_the_funds_says_so_and_can_be_lowered(market, stand_in):
    stand_in.funds = 2 * market.price(LISTING.reward)
    with pytest.raises(InsufficientFunds):
        market.offer(LISTING, 5)
    market.offer(LISTING, 2)
    assert stand_in.books().offered == 2
    with pytest.raises(InsufficientFunds):
        market.offer(LISTING, 3)
