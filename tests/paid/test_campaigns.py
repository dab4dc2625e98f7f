"""From a quote to a closed ledger. The numbers are those of the known failures of crowd work."""

import logging

import pytest

from annotation.channels.mturk_api import CLOSURE
from annotation.models import Bonus, Campaign, Submission, Worker
from annotation.services import evidence, installation
from annotation.services.paid import bonuses, polling
from tests.channels.support import OPERATIONS
from tests.paid.conftest import REASON, Hired, assert_books_agree, close, let_time_run_out, poll
from tests.site.conftest import Person, poser, run_jobs

only_mturk = pytest.mark.parametrize("name", ["mturk"])
only_prolific = pytest.mark.parametrize("name", ["prolific"])


def counted(researcher):
    return len(evidence.Snapshot(researcher.project).answers)


def paid_task(campaign, stand_in, number=1):
    person = Hired.arrives(campaign, stand_in, number)
    assert person.hand_in()
    poll()
    return Submission.objects.get(remote_id=person.visit.submission)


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


def test_finished_work_is_paid_once_however_often_it_is_seen(campaign, stand_in, researcher):
    """Failures 1 and 9."""
    person = Hired.arrives(campaign, stand_in, 1)
    person.hand_in()
    person.hand_in()
    stand_in.faults.rate, stand_in.faults.kinds = 1, ["duplicate"]

    poll(3)

    assert stand_in.books().paid() == {person.visit.participant: 30}
    assert_books_agree(campaign, stand_in)
    assert researcher.get("budget/")["spent_usd"] == 0
    assert researcher.get("status/")["spent_usd"] == campaign.price / 100
    assert "Task paid" in researcher.page(f"paid/{campaign.pk}/")
    assert "$0.30 for each of 1 task" in researcher.page("report/")


def test_every_page_is_read_and_one_bad_row_stops_no_payday(publish, stand_in, name):
    """Failures 2 and 17."""
    stand_in.page_size, campaign = 2, publish()
    for number in range(5):
        Hired.arrives(campaign, stand_in, number).hand_in()
        run_jobs()
    stand_in.faults.next(OPERATIONS["approve"][name], "error")

    poll()
    assert len(stand_in.books().unpaid) == 1
    poll()

    assert len(stand_in.books().paid()) == 5
    assert_books_agree(campaign, stand_in)


@only_prolific
def test_someone_who_timed_out_is_not_booked_as_paid_and_can_get_a_bonus(
    campaign, stand_in, researcher
):
    """Failure 3."""
    person = Hired.arrives(campaign, stand_in, 1)
    person.work()
    stand_in.abandon(person.visit, timed_out=True)
    poll()

    (listed,) = researcher.get("submissions/")["results"]
    assert (listed["status"], stand_in.books().charged) == ("gone", 0)
    assert "only a bonus can pay them" in researcher.page("paid/")
    researcher.call("patch", f"campaigns/{campaign.pk}/", {"budget": 4})
    researcher.post(f"submissions/{listed['id']}/bonus/", amount=0.3, reason="Your work", key="k")
    poll()

    assert stand_in.books().paid() == {person.visit.participant: 30}
    assert "Needs your attention" not in researcher.page("paid/")
    assert_books_agree(campaign, stand_in)


@pytest.mark.parametrize(("decision", "paid"), [("approve", 30), ("reject", 0)])
def test_an_unfinished_task_waits_for_a_researcher(campaign, stand_in, researcher, decision, paid):
    """Failure 4."""
    person = Hired.arrives(campaign, stand_in, 1)
    person.held()
    stand_in.submit(person.visit)
    poll(2)
    path = f"submissions/{Submission.objects.get().pk}/decide/"

    assert len(stand_in.books().unpaid) == 1
    assert "in the paid crowd needs your attention" in researcher.page()
    assert not researcher.project.questions.filter(state="held").exists()
    assert "reason" in researcher.refused("post", path, decision="reject")
    researcher.post(path, decision=decision, reason=REASON)
    close(campaign, researcher, stand_in)

    assert sum(stand_in.books().paid().values()) == paid
    assert campaign.reserved == 0
    assert_books_agree(campaign, stand_in)


def test_a_returned_task_goes_to_the_next_person_and_is_noticed_once(publish, stand_in, researcher):
    """Failures 5, 6, 7, 8, 10 and 16."""
    campaign = publish(budget=0.6)
    leaver = Hired.arrives(campaign, stand_in, 1)
    leaver.answer(leaver.held()[0])
    stand_in.abandon(leaver.visit)
    poll(3)
    lines = campaign.entries.count()
    poll()
    assert campaign.entries.count() == lines == 1

    second = paid_task(campaign, stand_in, 2)
    researcher.post(f"submissions/{second.pk}/bonus/", amount=0.1, reason="Thanks", key="k")
    poll()

    assert second.visit.worker.participant == stand_in.participant(2)
    assert stand_in.books().paid() == {stand_in.participant(2): 40}
    assert (leaver.screen()["state"], leaver.screen()["finish"]) == ("done", None)


@only_mturk
def test_on_mturk_an_answer_counts_only_once_its_worker_is_confirmed(
    campaign, stand_in, researcher
):
    person = Hired.arrives(campaign, stand_in, 1)
    forger = Hired(campaign, stand_in, person.visit)
    assert forger.enter(workerId="SOMEONEELSE").status_code == 201
    forger.work()
    person.work()
    assert counted(researcher) == 0
    assert len(evidence.Snapshot(researcher.project).state.pending) == 8

    person.hand_in()
    poll()

    assert counted(researcher) == 4
    assert researcher.download("csv").count(b",crowd,") in (3, 4)
    assert researcher.download("answers").count(b"False,True") == 4
    assert stand_in.books().paid() == {person.visit.participant: 30}


@only_mturk
def test_an_abandoned_hit_holds_the_project_up_only_until_its_time_runs_out(
    publish, stand_in, researcher
):
    campaign = publish(budget=0.36)
    leaver = Hired.arrives(campaign, stand_in, 1)
    leaver.work()
    stand_in.abandon(leaver.visit)
    poll(2)
    fits = researcher.project.classifiers.count()
    poll(2)
    assert (researcher.get("")["state"], researcher.project.classifiers.count()) == (
        "running",
        fits,
    )

    let_time_run_out()
    poll(3)
    paid_task(campaign, stand_in, 2)
    poll()

    assert researcher.get("")["state"] == "finished"


@only_prolific
def test_on_prolific_a_forged_id_is_refused(campaign, stand_in):
    person = Hired.arrives(campaign, stand_in, 1)

    assert person.enter(PROLIFIC_PID=stand_in.participant(2)).status_code == 400
    assert Worker.objects.count() == 1


@only_mturk
def test_only_a_hits_page_may_be_framed_and_a_preview_starts_nothing(
    campaign, stand_in, client, researcher
):
    """Failure 19."""
    preview = client.get(stand_in.preview())
    policy = preview["Content-Security-Policy"]

    assert "Accept the task to start" in preview.text
    assert f"frame-ancestors {stand_in.site}" in policy
    assert f"form-action {stand_in.site}" in policy
    assert (
        "frame-ancestors 'none'"
        in client.get(f"/join/{researcher.project.invite}/")["Content-Security-Policy"]
    )
    person = Hired.arrives(campaign, stand_in, 1)
    person.enter(turkSubmitTo="https://elsewhere.example")
    assert person.work()["url"].startswith(stand_in.site)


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


def test_one_person_never_judges_the_same_thing_twice_over_several_tasks(campaign, stand_in):
    """Failure 14."""
    for _ in range(4):
        paid_task(campaign, stand_in)
        poll()

    judged = list(
        Worker.objects.get().assignments.filter(state="answered").values_list("image", "proposed")
    )
    assert len(set(judged)) == len(judged) == 4 * 7 - 3


def test_a_bot_is_paid_for_what_it_finished_and_gets_no_more(campaign, stand_in):
    """Failure 20."""
    for _ in range(3):
        bot = Hired.arrives(campaign, stand_in, 1)
        bot.answer_all("agree", ms=200)
        bot.hand_in()
        poll(2)

    assert stand_in.accept(stand_in.participant(1)) is None
    assert stand_in.accept(stand_in.participant(2))
    assert stand_in.books().paid() == {stand_in.participant(1): 90}


def test_coming_back_resumes_the_same_task(campaign, stand_in):
    """Failure 22."""
    person = Hired.arrives(campaign, stand_in, 1)
    person.answer(person.held()[0])
    again = Hired(campaign, stand_in, person.visit)

    again.enter()

    assert again.held() == person.held()
    assert again.screen()["answered"] == 4


def test_a_bonus_is_paid_once_from_the_budget(campaign, stand_in, researcher):
    path = f"submissions/{paid_task(campaign, stand_in).pk}/bonus/"
    assert "Raise the budget" in researcher.refused(
        "post", path, amount=5, reason="Thanks", key="a"
    )
    close(campaign, researcher, stand_in)

    for _ in range(2):
        researcher.post(path, amount=0.5, reason="Thanks", key="a")
        poll()

    assert sum(stand_in.books().paid(kind="bonus").values()) == 50
    assert_books_agree(campaign, stand_in)
    assert campaign.poll_at is None


@pytest.mark.parametrize(
    ("fault", "was_paid"), [("drop_after", True), ("drop", False), ("death", False)]
)
def test_a_bonus_in_doubt_goes_to_the_researcher_and_is_never_sent_again(
    campaign, stand_in, researcher, name, fault, was_paid
):
    submission = paid_task(campaign, stand_in)
    researcher.call("patch", f"campaigns/{campaign.pk}/", {"budget": 4})
    bonus = researcher.post(
        f"submissions/{submission.pk}/bonus/", amount=0.5, reason="Thanks", key="a"
    )
    if fault == "death":
        Bonus.objects.update(
            state="sending", sent_at=submission.created_at - bonuses.LONGEST_SENDING
        )
    else:
        stand_in.faults.next(OPERATIONS["pay"][name], fault)

    poll(3)

    assert sum(operation == OPERATIONS["pay"][name] for operation, *_ in stand_in.calls) == (
        fault != "death"
    )
    assert "may or may not have been paid" in researcher.page("paid/")
    researcher.post(f"bonuses/{bonus['id']}/resolve/", was_paid=was_paid)
    researcher.refused("post", f"bonuses/{bonus['id']}/resolve/", was_paid=was_paid)
    assert_books_agree(campaign, stand_in)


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
