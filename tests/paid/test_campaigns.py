"""A campaign, from its quote to its end."""

import logging

import pytest

from annotation.channels.mturk_api import CLOSURE
from annotation.models import Campaign, Worker
from annotation.services import evidence, installation, labels
from annotation.services.paid import polling
from tests.paid.conftest import (
    Hired,
    close,
    only_mturk,
    only_prolific,
    paid_task,
    poll,
)
from tests.site.conftest import Person, poser, run_jobs


def test_a_quote_shows_fees_and_hourly_pay_and_publishes_nothing(researcher, stand_in, name):
    quote = researcher.post("campaigns/", channel=name, budget=50)
    poll()

    price = {"mturk": 90, "prolific": 100}[name]
    assert (quote["questions"], quote["tasks"]) == (18, 5000 // price)
    assert [quote["cents"][each] for each in ("reward", "hourly", "price")] == [75, 900, price]
    assert quote["cents"]["total"] == quote["tasks"] * 75 + quote["cents"]["fees"] <= 5000
    assert "Publish, and spend up to $" in researcher.page("paid/")
    assert stand_in.books().offered == 0
    assert "budget" in researcher.refused("post", "campaigns/", channel=name)
    assert "more than the budget" in researcher.refused(
        "post", "campaigns/", channel=name, budget=0.5
    )


def test_the_command_publishes_only_when_told_to(researcher, stand_in, name):
    assert poser("recruit", "moths", name, "--budget", "3", "--json")["state"] == "quoted"
    assert poser("recruit", "moths", name, "--budget", "3", "--yes", "--json")["state"] == "live"
    poll(2)
    assert stand_in.books().takeable > 0
    assert "is live: $0.00 of $3.00" in poser("status", "moths")

    poser("recruit", "moths", name, "--stop")
    poll()

    assert stand_in.books().takeable == 0


@pytest.mark.parametrize(
    "url", ["http://lab.example.org", "https://192.168.1.20", "https://lab.local"]
)
def test_an_address_that_workers_cannot_use_is_caught_before_any_request(
    researcher, stand_in, name, url
):
    installation.remember_site_url(url)

    assert "public HTTPS address" in researcher.refused(
        "post", "campaigns/", channel=name, budget=5
    )
    assert stand_in.calls == []


def test_the_pay_follows_the_measured_time_and_the_strategy_the_real_price(researcher, publish):
    researcher.post("start/", budget_usd=0.24)
    run_jobs()
    Person(researcher.project).answer_all(ms=8000)

    campaign = publish()

    state = evidence.Snapshot(researcher.project).state
    assert campaign.questions == 15
    assert state.answer_price == campaign.price * 10_000 // 15
    assert state.answers_left == 300 // campaign.price * 15


def test_tasks_come_down_with_a_pause_or_the_site_and_go_up_again(campaign, stand_in, researcher):
    """Failures 11, 13 and 18."""
    offered = stand_in.books().offered
    seen = []
    for step in (
        lambda: (researcher.post("pause/"), poll()),
        lambda: (researcher.post("start/"), poll(2)),
        polling.take_all_down,
        lambda: (Campaign.objects.update(reference=""), poll()),
        lambda: (installation.remember_site_url("http://127.0.0.1:9"), poll()),
    ):
        step()
        seen.append(stand_in.books().takeable)

    assert seen == [0, offered, 0, offered, 0]
    assert stand_in.books().offered == offered
    assert "another address now" in researcher.page("paid/")


def test_stopping_one_campaign_leaves_a_later_one_on_sale(
    campaign, publish, stand_in, researcher, name
):
    """Failure 12."""
    second = researcher.post("campaigns/", channel=name, budget=3)
    assert "already" in researcher.refused("post", f"campaigns/{second['id']}/publish/")
    researcher.post(f"campaigns/{campaign.pk}/stop/")

    later = publish()
    poll()

    assert stand_in.books().takeable == later.places > 0


def test_an_empty_account_is_shown_and_a_top_up_mends_it(publish, stand_in, researcher):
    stand_in.funds = 50

    publish()
    assert "Poser keeps trying" in researcher.page("paid/")
    stand_in.funds = 1000
    poll(2)

    (listed,) = researcher.get("campaigns/")
    assert (listed["problem"], listed["on_sale"] > 1) == ("", True)
    assert listed["cents"]["balance"] == stand_in.books().available


@only_mturk
def test_a_dead_endpoint_says_that_mturk_has_closed(campaign, stand_in, researcher):
    stand_in.stop()

    poll(3)

    assert CLOSURE in researcher.get("campaigns/")[0]["problem"]
    reply = researcher.call("post", "campaigns/", {"channel": "mturk", "budget": 5}, status=503)
    assert CLOSURE in reply.json()["detail"]


@only_mturk
def test_a_campaign_never_moves_to_another_endpoint(campaign, stand_in, researcher, monkeypatch):
    calls = len(stand_in.calls)
    monkeypatch.setenv("POSER_MTURK_ENDPOINT", stand_in.site)

    poll()

    assert len(stand_in.calls) == calls
    assert "Put the setting back" in researcher.get("campaigns/")[0]["problem"]


def test_no_credential_reaches_a_page_a_log_or_an_export(
    campaign, stand_in, researcher, monkeypatch, caplog
):
    caplog.set_level(logging.DEBUG)
    paid_task(campaign, stand_in)
    names = [each for each in stand_in.environment if "KEY" in each or "TOKEN" in each]
    secrets = [stand_in.environment[each] for each in names] + ["a-wrong-secret"]
    for each in names:
        monkeypatch.setenv(each, secrets[-1])

    poll()

    told = researcher.page("paid/") + researcher.page("report/") + str(researcher.get("status/"))
    assert "does not accept" in told
    told += caplog.text + researcher.download("answers").decode()
    assert [each for each in secrets if each in told] == []


def test_neither_a_project_nor_an_identity_goes_while_money_is_owed(campaign, stand_in, researcher):
    person = Hired.arrives(campaign, stand_in, 1)
    erase = f"workers/{Worker.objects.get().pk}/erase/"

    assert "needed to pay" in researcher.refused("post", erase)
    assert "owed money" in researcher.refused("delete", "?name=moths")
    person.hand_in()
    close(campaign, researcher, stand_in)
    researcher.post(erase)

    told = (
        researcher.page("workers/")
        + researcher.page(f"paid/{campaign.pk}/")
        + str(researcher.get("submissions/"))
    )
    assert person.visit.participant not in told
    researcher.call("delete", "?name=moths")
    run_jobs()
    assert not Campaign.objects.exists()


@only_prolific
def test_pounds_are_never_counted_as_dollars(publish, stand_in, researcher):
    stand_in.currency = "GBP"
    paid_task(publish(), stand_in)

    labels.current_classifier(researcher.project, "cpu")

    last = researcher.get("progress/")[-1]
    assert (last["spent_usd"], last["spent_pence"]) == (0, 40)
    assert researcher.get("status/")["spent_usd"] == 0
    assert "£0.40" in researcher.page().partition('id="charts"')[2]
