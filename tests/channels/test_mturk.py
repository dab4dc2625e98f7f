from dataclasses import replace

import pytest

from annotation.channels.errors import BadCredentials, Refused
from annotation.channels.registry import marketplace
from tests.channels.support import LISTING, accept, close, hand_in, work
from tests.standins.base import DAY


@pytest.fixture
def name():
    return "mturk"


def test_a_preview_is_nobody(market, stand_in):
    market.offer(LISTING, 1)
    assert stand_in.preview().startswith(LISTING.url + "&")
    preview = dict(pair.split("=") for pair in stand_in.preview().split("?")[1].split("&"))
    assert market.verify(LISTING, preview) is None


def test_an_assignment_that_changes_hands_is_credited_to_its_finisher(market, stand_in):
    """Failures 7, 8 and 10."""
    market.offer(LISTING, 1)
    first = accept(stand_in, 1)
    earlier = market.verify(LISTING, first.parameters)
    stand_in.abandon(first, timed_out=True)
    second = accept(stand_in, 2)
    later = market.verify(LISTING, second.parameters)
    assert earlier.submission == later.submission and not later.confirmed

    assert not hand_in(market, stand_in, first, "first")
    assert hand_in(market, stand_in, second, "second")
    (submission,) = market.survey(LISTING).submissions
    assert (submission.participant, submission.receipt) == (second.participant, "second")
    with pytest.raises(Refused, match="another participant"):
        market.bonus(submission.id, first.participant, 50, "Thank you.", "one")
    market.bonus(submission.id, second.participant, 50, "Thank you.", "two")
    assert stand_in.books().paid() == {second.participant: 50}


def test_an_unlisted_hit_keeps_a_stopped_listing_from_closing(market, stand_in):
    """Failure 18."""
    listing = replace(LISTING, reference=market.offer(LISTING, 0))
    stand_in.lag, stand_in.tick = 60, 1
    market.offer(listing, 2)
    market.stop(listing)
    assert accept(stand_in, 1) and not market.survey(listing).closed
    stand_in.tick = 5
    assert close(market, listing).outstanding == 1
    assert stand_in.books().takeable == 0


def test_hits_that_expire_untaken_are_put_back(market, stand_in):
    market.offer(LISTING, 3)
    market.approve(work(market, stand_in, 1).submission)
    stand_in.advance(2 * DAY)
    survey = market.survey(LISTING)
    assert (survey.open, survey.on_sale) == (2, False)
    market.offer(LISTING, 3)
    assert (stand_in.books().offered, stand_in.books().takeable) == (3, 2)


def test_expired_hits_are_freed_even_if_none_counts_as_available(market, stand_in, monkeypatch):
    market.offer(LISTING, 2)
    market.stop(LISTING)
    shown = stand_in._hit
    monkeypatch.setattr(stand_in, "_hit", lambda h: shown(h) | {"NumberOfAssignmentsAvailable": 0})
    assert market.survey(LISTING).outstanding == 2
    stand_in.advance(3600)
    assert market.survey(LISTING).outstanding == 0


def test_hits_that_mturk_has_deleted_are_not_posted_again(market, stand_in):
    market.offer(LISTING, 2)
    stand_in.advance(121 * DAY)
    with pytest.raises(Refused, match="120 days"):
        market.offer(LISTING, 2)
    assert stand_in.books().offered == 2


def test_two_pauses_in_one_second(market, stand_in):
    market.offer(LISTING, 2)
    stand_in.tick = 0
    stand_in.before("UpdateExpirationForHIT", lambda: market.pause(LISTING))
    market.pause(LISTING)
    assert stand_in.books().takeable == 0


def test_a_throttled_survey_keeps_what_it_read(market, stand_in):
    """Failure 17."""
    market.offer(LISTING, 3)
    ids = [work(market, stand_in, 1).submission for _ in range(3)]
    stand_in.faults.next("ListAssignmentsForHIT", None, *["throttle"] * 3)
    survey = market.survey(LISTING)
    assert [each.id for each in survey.submissions] == ids[:1]
    assert (survey.complete, survey.outstanding) == (False, 3)


def test_a_bonus_key_pays_once_however_late_it_is_repeated(market, stand_in):
    """Failure 1."""
    market.offer(LISTING, 1)
    visit = work(market, stand_in, 1)
    stand_in.lag = 60
    for wait in (0, 2 * DAY, 0):
        assert market.bonus(visit.submission, visit.participant, 50, "Thank you.", "one") == 60
        stand_in.advance(wait)
    assert stand_in.books().paid() == {visit.participant: 50}


def test_qualifications_keep_others_out_and_a_block_is_silent(market, stand_in):
    market.offer(replace(LISTING, approval_rate=95, approved_count=100, locales=("GB", "US-MN")), 5)
    rate, count, locale = "000000000000000000L0", "00000000000000000040", "00000000000000000071"
    profiles = [{locale: "GB", rate: 94}, {locale: "GB", count: 99}, {}, {locale: "US-MN"}]
    stand_in.profiles = {stand_in.participant(n): each for n, each in enumerate(profiles)}
    assert [bool(accept(stand_in, n)) for n in range(4)] == [False, False, False, True]
    market.block(LISTING, stand_in.participant(3))
    assert stand_in.notified == []


@pytest.mark.parametrize(
    ("endpoint", "api", "site"),
    [("", "mturk-requester-sandbox.", "workersandbox"), ("live", "mturk-requester.", "www")],
)
def test_the_form_goes_to_a_known_host(stand_in, monkeypatch, endpoint, api, site):
    # Neither making an adapter nor `finish` sends a request.
    monkeypatch.setenv("POSER_MTURK_ENDPOINT", endpoint)
    market = marketplace("mturk")
    assert market.endpoint.startswith(f"https://{api}")
    assert (
        market.finish(LISTING, "H:A", "r").url == f"https://{site}.mturk.com/mturk/externalSubmit"
    )


def test_a_configured_endpoint_needs_its_worker_site(stand_in, monkeypatch):
    monkeypatch.delenv("POSER_MTURK_WORKER_SITE")
    with pytest.raises(BadCredentials, match="POSER_MTURK_WORKER_SITE"):
        marketplace("mturk")
