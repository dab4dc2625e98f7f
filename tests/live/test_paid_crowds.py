"""The served site on each stand-in: thirty scripted workers under faults, and one in Chromium."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import requests
from playwright.sync_api import expect

from tests.live.conftest import assert_accessible, button, shown
from tests.standins import STAND_INS, Faults
from tests.support import PATIENCE, ScriptedWorker, wait_for

WORKERS, BUDGET = 30, 800


@pytest.fixture(params=STAND_INS)
def market(request, installation):
    with STAND_INS[request.param](lag=60) as stand_in:
        stand_in.name = request.param
        installation.environment |= stand_in.environment | {
            "POSER_POLL_SECONDS": "0.2",
            "POSER_SILENCE_SECONDS": "8",
        }
        yield stand_in


class Hired(ScriptedWorker):
    def __init__(self, site, visit, owner_token):
        invite = visit.url.split("/join/")[1].split("/")[0]
        super().__init__(site.url, invite, owner_token, parameters=visit.parameters)
        self._chance = random.Random(visit.participant)

    def believes(self, is_right):
        """About as people do, so that the labels stay worth asking about."""
        return self._chance.random() < (0.9 if is_right else 0.5)


def test_a_project_runs_to_its_end_through_faults_and_kills(installation, market, moths):
    site, finished, is_over = installation, [], threading.Event()
    site.serve()
    site.begin("moths", moths, "--budget", "0", "--outline", "none")
    site.run(
        "recruit",
        "moths",
        market.name,
        "--budget",
        BUDGET / 100,
        "--minutes",
        1,
        "--at-once",
        6,
        "--yes",
    )
    token, market.faults = site.run("token").stdout.strip(), Faults(seed=1, rate=0.1)

    def take_tasks(number):
        while not is_over.wait(0.3):
            if not (visit := market.accept(market.participant(number))):
                continue
            try:
                worker = Hired(site, visit, token)
            except requests.HTTPError as error:
                assert error.response.status_code == 503
                market.abandon(visit)
                continue
            worker.work()
            finish = worker.next()["finish"]
            assert market.submit(visit, finish["url"], finish["fields"])
            finished.append(visit)
            # Everyone has a turn before anyone has two.
            while len(finished) < WORKERS and not is_over.wait(0.3):
                pass

    def kill_the_payments_worker():
        wait_for(
            lambda: site.sql(
                "SELECT 1 FROM annotation_job WHERE kind = 'payments' AND state = 'running'"
            ),
            "a poll",
        )
        (worker,) = (
            each
            for each in psutil.Process(site.server.pid).children()
            if each.cmdline()[-1] == "default"
        )
        worker.kill()

    with ThreadPoolExecutor(WORKERS) as pool:
        tasks = [pool.submit(take_tasks, number) for number in range(WORKERS)]
        try:
            for count in (4, 16):
                wait_for(lambda least=count: len(finished) >= least, "submissions")
                kill_the_payments_worker()
                time.sleep(5)
            deadline = time.monotonic() + PATIENCE
            while site.sql("SELECT state FROM annotation_campaign") != [("closed",)]:
                books = market.books()
                assert books.charged + books.locked <= BUDGET
                assert time.monotonic() < deadline
                time.sleep(0.2)
        finally:
            is_over.set()
    assert [task.result() for task in tasks] == [None] * WORKERS

    books, status = market.books(), site.json("status", "moths")
    (campaign,) = status["campaigns"]
    assert status["reason"] == "The budget is spent."
    assert len({each.participant for each in finished}) == WORKERS
    assert (campaign["cents"]["spent"], campaign["cents"]["reserved"]) == (books.charged, 0)
    assert books.paid("submission") == {each.submission: 15 for each in finished}
    assert (books.unpaid, books.takeable, books.charged <= BUDGET) == ((), 0, True)
    assert set(market.faults.injected) >= {"throttle", "drop_after", "duplicate"}
    assert (
        Counter(each for (each,) in site.sql("SELECT kind FROM annotation_entry"))["correction"]
        == 0
    )
    assert "Traceback" not in site.log.read_text()


def test_chromium_publishes_a_task_and_completes_it(installation, market, moths, visitor):
    site, owner, tab = installation, visitor(), visitor()
    site.serve()
    site.begin("moths", moths, "--budget", "0", "--outline", "none")
    owner.goto(site.sign_in_link())
    owner.goto(f"{site.url}/projects/1/paid/")
    owner.get_by_role("radio", name=market.name).check()
    owner.get_by_label("Budget").first.fill("2")
    owner.get_by_text("More terms").click()
    owner.get_by_label("Minutes for one task").fill("1")
    assert_accessible(owner)
    button(owner, "See the total").click()
    expect(owner.get_by_text("Hourly pay")).to_be_visible()
    assert_accessible(owner)
    assert market.books().offered == 0
    owner.get_by_role("button", name="Publish, and spend").click()

    visit = wait_for(lambda: market.accept(market.participant(1)), "a task")
    tab.goto(visit.page)
    page = tab.frame_locator("iframe") if market.name == "mturk" else tab
    page.get_by_role("checkbox").check()
    button(page, "Start").click()
    for _ in range(3):
        button(page, "Agree").click()
        button(page, "Continue").click()
    expect(page.locator("#tally")).to_have_text("3 of 4 answered")
    shown(page)
    button(page, "Disagree").click()
    page.get_by_text("Hand in the task").locator("visible=true").click()

    expect(page.get_by_role("heading", name="Submitted")).to_be_visible()
    assert [each for each in tab.context.cookies() if each["name"] != "visit"] == []
    wait_for(lambda: market.books().paid() == {visit.participant: 15}, "the payment")
    owner.get_by_role("link", name="Ledger").click()
    button(owner, "Pay a bonus").click()
    owner.get_by_label("Amount").fill("0.05")
    assert_accessible(owner)
    site.server.terminate()
    assert site.server.wait(60) == 0
    assert market.books().takeable == 0
