"""Whole projects, while requests fail, polls are killed and people do as they please.

`pytest tests/paid/test_faults.py --fault-seeds 50` is the long run.
"""

import random
from collections import Counter
from datetime import timedelta

from django.utils import timezone

from annotation.channels.registry import marketplace
from annotation.models import Bonus, Job, Submission
from annotation.services import recovery
from annotation.services.paid import bonuses
from tests.paid.conftest import REASON, Hired, assert_books_agree, let_time_run_out, poll
from tests.standins import Faults

BUDGET = 300


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(metafunc.config.getoption("fault_seeds")))


class Killed(BaseException):
    """Like kill -9, nothing in the job catches it."""


class Run:
    def __init__(self, campaign, stand_in, researcher, seed):
        self.campaign, self.stand_in, self.researcher = campaign, stand_in, researcher
        self.random, self.at_work, self.finishers = random.Random(seed), [], []
        self.is_polling = False

    def mortal(self, send):
        def send_then_die(*arguments, **options):
            reply = send(*arguments, **options)
            if self.is_polling and self.random.random() < 0.02:
                raise Killed
            return reply

        return send_then_die

    def poll(self):
        self.is_polling = True
        try:
            poll()
        except Killed:
            Job.objects.filter(state="running").update(
                heartbeat_at=timezone.now() - 2 * recovery.SILENCE
            )
        self.is_polling = False

    def arrive(self):
        if visit := self.stand_in.accept(self.stand_in.participant(self.random.randrange(12))):
            person = Hired(self.campaign, self.stand_in, visit)
            if any(person.enter().status_code == 201 for _ in range(9)):
                self.at_work.append(person)
            else:
                self.stand_in.abandon(visit)

    def work(self):
        for person in self.random.sample(self.at_work, min(2, len(self.at_work))):
            screen, fate = person.next(), self.random.random()
            if screen["state"] != "done" and fate > 0.12:
                for question in screen["questions"][:3]:
                    person.answer_truthfully(question["id"], ms=9000)
                continue
            self.at_work.remove(person)
            if screen["finish"] and fate > 0.05:
                assert self.stand_in.submit(
                    person.visit, screen["finish"]["url"], screen["finish"]["fields"]
                )
                self.finishers.append(person.visit)
            elif self.random.random() < 0.5:
                self.stand_in.submit(person.visit)
            else:
                self.stand_in.abandon(person.visit, timed_out=fate < 0.03)
        if not self.at_work:
            let_time_run_out()

    def steer(self):
        """The researcher's replies are ignored: any of these may meet a fault or a refusal."""
        api, post, chance = (
            f"/api/v1/projects/{self.campaign.project_id}/",
            self.researcher.client.post,
            self.random.random(),
        )
        if self.researcher.get("")["state"] == "paused" and chance < 0.5:
            post(f"{api}start/")
        elif chance < 0.05:
            post(f"{api}pause/")
        for each in Submission.objects.filter(status="submitted", decision=""):
            post(
                f"{api}submissions/{each.pk}/decide/",
                {"decision": self.random.choice(["approve", "reject"]), "reason": REASON},
            )
        for each in Submission.objects.filter(status="approved", bonuses=None)[: int(chance > 0.7)]:
            post(
                f"{api}submissions/{each.pk}/bonus/",
                {"amount": 0.15, "reason": "Thanks", "key": "k"},
            )
        for each in Bonus.objects.filter(state="unknown"):
            paid = self.stand_in.books().paid("submission", "bonus")
            post(
                f"{api}bonuses/{each.pk}/resolve/", {"was_paid": each.submission.remote_id in paid}
            )

    @property
    def is_over(self):
        self.campaign.refresh_from_db()
        return self.campaign.state == "closed" and not self.campaign.reserved


def test_the_ledger_equals_the_books_whatever_happens(
    publish, stand_in, researcher, name, seed, monkeypatch
):
    monkeypatch.setattr(bonuses, "LONGEST_SENDING", timedelta())
    stand_in.lag, stand_in.page_size = 60, 5
    run = Run(publish(budget=BUDGET / 100, at_once=3), stand_in, researcher, seed)
    stand_in.faults = Faults(seed, rate=0.25)
    monkeypatch.setattr(api := marketplace(name).api, "send", run.mortal(api.send))

    for _ in range(400):
        for step in (run.arrive, run.work, run.poll, run.steer):
            step()
            books = stand_in.books()
            run.campaign.refresh_from_db()
            assert (
                books.charged + books.locked <= run.campaign.spent + run.campaign.reserved <= BUDGET
            )
        if run.is_over:
            break

    books = stand_in.books()
    assert run.is_over
    assert researcher.get("")["state"] == "finished"
    assert_books_agree(run.campaign, stand_in)
    assert (books.unpaid, books.takeable, books.locked) == ((), 0, 0)
    assert max(Counter((each.kind, each.submission) for each in books.payments).values()) == 1
    rewarded = {
        (each.submission, each.participant) for each in books.payments if each.kind == "reward"
    }
    assert run.finishers
    assert {(each.submission, each.participant) for each in run.finishers} <= rewarded
    assert sum(stand_in.faults.injected.values()) > 10
