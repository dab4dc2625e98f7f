import json
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from annotation.channels.errors import NotHeld, Refused, TryLater
from annotation.channels.marketplace import Balance, Status
from annotation.channels.registry import marketplace
from tests.channels.support import LISTING, REASON, accept, close, patiently, work
from tests.standins.prolific import ROUTES

DESCRIPTION = Path(__file__).parents[3] / "shared" / "data" / "prolific-openapi.yaml"


@pytest.fixture
def name():
    return "prolific"


@pytest.mark.parametrize("parameter", ["PROLIFIC_PID", "STUDY_ID", "SESSION_ID"])
def test_each_parameter_is_verified(market, stand_in, parameter):
    market.offer(LISTING, 2)
    visit, other = accept(stand_in, 1), accept(stand_in, 2)
    assert market.verify(LISTING, visit.parameters).confirmed
    swapped = (other.parameters | {"STUDY_ID": "c" * 24})[parameter]
    with pytest.raises(NotHeld):
        market.verify(LISTING, visit.parameters | {parameter: swapped})


def test_returns_and_time_outs_are_reported_as_gone(market, stand_in):
    """Failures 5 and 6."""
    market.offer(LISTING, 3)
    visits = [accept(stand_in, number) for number in range(3)]
    stand_in.abandon(visits[0])
    stand_in.abandon(visits[1], timed_out=True)
    statuses = [each.status for each in market.survey(LISTING).submissions]
    assert statuses == [Status.GONE, Status.GONE, Status.WORKING]


def test_pages_are_followed_without_links_too(market, stand_in, monkeypatch):
    """Failure 2: the end is then a 404."""
    market.offer(LISTING, 5)
    ids = [work(market, stand_in, 1).submission for _ in range(5)]
    stand_in.page_size, page = 2, stand_in._page
    monkeypatch.setattr(stand_in, "_page", lambda *a, **k: {"results": page(*a, **k)["results"]})
    assert [each.id for each in market.survey(LISTING).submissions] == ids
    assert stand_in.calls[-1][2].status == 404


def test_more_places_reopen_a_full_study(market, stand_in):
    market.offer(LISTING, 1)
    market.approve(work(market, stand_in, 1).submission)
    assert not market.survey(LISTING).closed
    market.offer(LISTING, 2)
    assert work(market, stand_in, 1) and len(stand_in.studies) == 1


def test_a_rejection_needs_100_characters_and_frees_the_place(market, stand_in):
    market.offer(LISTING, 1)
    visit = work(market, stand_in, 1)
    with pytest.raises(Refused, match=r"100 or more characters.*has 99"):
        market.reject(visit.submission, "x" * 99)
    assert market.reject(visit.submission, "x" * 100)
    assert market.survey(LISTING).open == 1


def test_a_full_study_is_not_closed_while_a_rejection_could_reopen_it(market, stand_in):
    market.offer(LISTING, 1)
    visit = work(market, stand_in, 1)
    market.stop(LISTING)
    assert not market.survey(LISTING).closed
    market.reject(visit.submission, REASON)
    assert market.survey(LISTING).outstanding == 1
    assert close(market).outstanding == stand_in.books().takeable == 0


def test_paying_a_bonus_again_pays_again(market, stand_in):
    """Failure 1 stays possible here, so the caller must record its intent first."""
    market.offer(LISTING, 1)
    visit = work(market, stand_in, 1)
    for _ in range(2):
        market.bonus(visit.submission, visit.participant, 50, "Thank you.", "one")
    assert market.bonuses(visit.submission) == [50, 50]


@pytest.mark.parametrize("round_totals", [False, True])
@pytest.mark.parametrize("reward", [1, 75, 101, 103])
def test_the_price_is_never_passed_however_fees_are_rounded(start, reward, round_totals):
    stand_in = start(fee="42.8", vat="20", currency="GBP", round_totals=round_totals)
    market, listing = marketplace("prolific"), replace(LISTING, reward=reward)
    assert market.balance() == Balance(stand_in.funds, "GBP")
    price = market.price(reward)
    market.offer(listing, 6)
    for count in range(1, 7):
        market.approve(work(market, stand_in, 1).submission)
        assert count * (price - 2) <= stand_in.books().charged <= count * price
    assert market.charged(listing) == stand_in.books().charged


@pytest.mark.skipif(not DESCRIPTION.exists(), reason="Prolific's API description is not here")
def test_requests_and_replies_fit_prolifics_own_description(market, stand_in):
    stand_in.faults.next("POST studies/", "drop_after")
    stand_in.lag = 30
    with pytest.raises(TryLater):
        market.offer(LISTING, 4)
    patiently(market.offer, LISTING, 4)
    good, bad = work(market, stand_in, 1), work(market, stand_in, 2)
    quitter = accept(stand_in, 3)
    market.verify(LISTING, quitter.parameters)
    stand_in.abandon(quitter, timed_out=True)
    market.approve(good.submission)
    market.approve(quitter.submission)
    market.reject(bad.submission, REASON)
    market.bonus(good.submission, good.participant, 150, "Thank you.", "one")
    market.block(LISTING, bad.participant)
    market.pause(LISTING)
    market.offer(LISTING, 5)
    close(market)
    assert market.charged(LISTING) == market.price(LISTING.reward) + market.price(150)
    assert market.balance().cents == stand_in.books().available
    assert {operation for operation, _, _ in stand_in.calls} == set(ROUTES)

    api = yaml.load(DESCRIPTION.read_text(), yaml.CSafeLoader)
    paths = {
        path.replace("{project_id}", "{id}").replace("{workspace_id}", "{id}"): methods
        for path, methods in api["paths"].items()
    }

    def check(value, schema, **more):
        Draft202012Validator({**schema, **more, "components": api["components"]}).validate(value)

    for operation, request, reply in stand_in.calls:
        method, path = operation.split()
        described = paths[f"/api/v1/{path}"][method.lower()]
        allowed = {each["name"]: each for each in described["parameters"] if each["in"] == "query"}
        query = {key: int(text) if "page" in key else text for key, text in request.query.items()}
        if "filter" in allowed:
            # An object, which OpenAPI spreads over the query by default.
            query["filter"] = {"workspace_id": query.pop("workspace_id")}
        assert {key for key in allowed if allowed[key]["required"]} <= set(query) <= set(allowed)
        for key, value in query.items():
            check(value, allowed[key]["schema"])
        assert bool(request.body) == ("requestBody" in described)
        if request.body:
            schema = described["requestBody"]["content"]["application/json"]["schema"]
            check(json.loads(request.body), schema, unevaluatedProperties=False)
        content = described["responses"][str(reply.status)]["content"]
        check(reply.body, content["application/json"]["schema"])
