"""A project in this process, on a marketplace's stand-in. Polls are run by hand."""

import os
from datetime import timedelta

import pytest
from django.db.models import F, Sum
from django.utils import timezone
from rest_framework.test import APIClient

from annotation.channels.registry import VARIABLES
from annotation.models import Campaign, Submission, Visit
from annotation.services import evidence, visits
from tests.site.conftest import Member, Person, _database, draft, run_jobs, settle, start  # noqa: F401
from tests.standins import STAND_INS

REASON = "You handed the task in without answering its questions. " * 2
only_mturk = pytest.mark.parametrize("name", ["mturk"])
only_prolific = pytest.mark.parametrize("name", ["prolific"])


@pytest.fixture(params=STAND_INS)
def name(request):
    return request.param


@pytest.fixture
def stand_in(name, monkeypatch):
    """It leaves the adapter no other address or credential."""
    for variable in [each for each in os.environ if each.startswith(VARIABLES)]:
        monkeypatch.delenv(variable)
    monkeypatch.setattr(visits, "LONGEST_WAIT", timedelta())
    with STAND_INS[name]() as running:
        for variable, value in running.environment.items():
            monkeypatch.setenv(variable, value)
        yield running


@pytest.fixture
def researcher(start):  # noqa: F811
    """Of a project with no budget for volunteers."""
    return Member(start("--budget", "0", "--outline", "none", strategy="adaptive"), "owner")


@pytest.fixture
def publish(researcher, stand_in, name):
    def published(**terms):
        quote = researcher.post(
            "campaigns/", **{"channel": name, "budget": 3, "minutes": 2, **terms}
        )
        researcher.post(f"campaigns/{quote['id']}/publish/")
        run_jobs()
        poll()
        return Campaign.objects.get(pk=quote["id"])

    return published


@pytest.fixture
def campaign(publish):
    """Tasks of seven questions for 30 cents, and three dollars in all."""
    return publish()


def poll(times=1):
    for _ in range(times):
        Campaign.objects.exclude(poll_at=None).update(poll_at=timezone.now())
        settle()


def close(campaign, researcher, stand_in):
    researcher.post(f"campaigns/{campaign.pk}/stop/")
    for _ in range(3):
        poll()
        stand_in.advance(300)
    campaign.refresh_from_db()
    assert campaign.state == "closed"


def take_minutes(minutes, some_visits):
    some_visits.update(started_at=F("started_at") - timedelta(minutes=minutes))


def let_time_run_out():
    take_minutes(60, Visit.objects.all())


def assert_books_agree(campaign, stand_in):
    campaign.refresh_from_db()
    lines = campaign.entries.aggregate(
        reserved=Sum("reserved", default=0), spent=Sum("spent", default=0)
    )
    assert lines == {"reserved": campaign.reserved, "spent": campaign.spent}
    assert campaign.spent == stand_in.books().charged
    assert not campaign.entries.filter(kind="correction").exists()


class Hired(Person):
    """Someone who has accepted a task on the stand-in."""

    def __init__(self, campaign, stand_in, visit):
        self.project, self.campaign, self.stand_in, self.visit = (
            campaign.project,
            campaign,
            stand_in,
            visit,
        )
        self.client = APIClient()

    @classmethod
    def arrives(cls, campaign, stand_in, number):
        visit = stand_in.accept(stand_in.participant(number))
        assert visit, "No task is on sale"
        person = cls(campaign, stand_in, visit)
        assert person.enter().status_code == 201
        take_minutes(2, Visit.objects.filter(remote_id=visit.submission))
        return person

    def enter(self, **forged):
        body = {
            "invite": self.campaign.invite,
            "consent": True,
            "parameters": self.visit.parameters | forged,
        }
        reply = APIClient().post("/api/v1/work/sessions/", body)
        if reply.status_code == 201:
            self.client.credentials(HTTP_AUTHORIZATION=f"Bearer {reply.json()['token']}")
        return reply

    def work(self):
        """To the end of the task, and returns how to hand it in."""
        for _ in range(20):
            self.answer_all(ms=9000)
            if (screen := self.screen())["state"] == "done":
                return screen["finish"]
            run_jobs()
        pytest.fail("The task never ends")

    def hand_in(self):
        finish = self.work()
        return self.stand_in.submit(self.visit, finish["url"], finish["fields"])


def counted(researcher):
    return len(evidence.Snapshot(researcher.project).answers)


def paid_task(campaign, stand_in, number=1):
    person = Hired.arrives(campaign, stand_in, number)
    assert person.hand_in()
    poll()
    return Submission.objects.get(remote_id=person.visit.submission)
