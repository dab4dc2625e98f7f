"""One contract for every channel: the invite link with a completion code, MTurk and Prolific."""

from types import SimpleNamespace

import pytest
from rest_framework.test import APIClient

from annotation.models import Worker
from annotation.services import evidence
from tests.paid.conftest import Hired, poll
from tests.site.conftest import run_jobs

SIZE = 7


@pytest.fixture(params=["link", "mturk", "prolific"])
def channel(request):
    return request.param


@pytest.fixture
def name(channel):
    return "prolific" if channel == "link" else channel


@pytest.fixture
def arrive(channel, researcher, publish, stand_in):
    if channel != "link":
        campaign = publish()
        return lambda number: Hired.arrives(campaign, stand_in, number)
    ending = {"completion_code": "C0DE", "completion_url": "https://panel.example/end?who={id}"}
    researcher.call(
        "patch", "", {"participant_parameter": "pid", "questions_per_visit": SIZE, **ending}
    )
    researcher.post("start/", budget_usd=1)
    run_jobs()

    def by_link(number):
        door = SimpleNamespace(project=researcher.project, invite=researcher.project.invite)
        person = Hired(
            door,
            None,
            SimpleNamespace(parameters={"pid": f"a&{number}"}, participant=f"a&{number}"),
        )
        assert person.enter().status_code == 201
        return person

    return by_link


def test_a_visit_is_consent_practice_a_batch_and_a_way_out(arrive, researcher, client):
    person = arrive(1)
    page = client.get(f"/join/{person.campaign.invite}/", person.visit.parameters)

    first = person.screen()
    finish = person.work()

    assert "I agree to these terms" in page.text
    assert not page.cookies
    assert (first["of"], first["finish"], len(first["questions"])) == (SIZE, None, 3)
    assert researcher.get("status/")["answers"] == SIZE - 3
    assert finish["url"]
    (listed,) = researcher.get("workers/")["results"]
    assert (listed["participant"], listed["consent_text"]) == (
        person.visit.participant,
        researcher.project.consent_text,
    )
    assert person.visit.participant.encode() not in researcher.download("answers")


def test_nobody_gets_in_without_their_id(arrive):
    person = arrive(1)

    reply = person.enter(**dict.fromkeys(person.visit.parameters, ""))

    assert reply.status_code == 400
    assert Worker.objects.count() == 1


def test_whoever_has_begun_can_finish_when_the_project_pauses(arrive, researcher):
    """Failure 15."""
    person = arrive(1)
    person.answer(person.held()[0])

    researcher.post("pause/")
    poll()

    assert person.work()["url"]


def test_whoever_has_begun_can_finish_when_the_questions_run_out(arrive, researcher):
    person = arrive(1)
    person.answer(person.held()[0])
    researcher.project.questions.filter(state="open").update(state="planned")
    researcher.project.questions.filter(state="held").update(state="withdrawn")
    researcher.project.workers.get().assignments.filter(state="held").update(state="released")

    waiting, ended = person.screen(), person.screen()

    assert (waiting["state"], waiting["finish"]) == ("wait", None)
    assert ended["state"] == "done"
    assert ended["finish"]["url"]


def test_two_people_never_hold_one_question_and_a_token_cannot_be_bent(arrive):
    """Failure 21."""
    first, second = arrive(1), arrive(2)
    own, other = (each.client._credentials["HTTP_AUTHORIZATION"] for each in (first, second))
    bent = f"{other.split('.')[0]}.{own.split('.')[1]}"

    assert not set(first.held()) & set(second.held())
    assert APIClient().post("/api/v1/work/next/", HTTP_AUTHORIZATION=bent).status_code == 401


@pytest.mark.parametrize("channel", ["link"])
def test_an_id_on_the_link_is_passed_back_and_resumes_nobody(arrive, researcher):
    first, again = arrive(1), arrive(1)

    assert first.work() == {
        "code": "C0DE",
        "url": "https://panel.example/end?who=a%261",
        "fields": {},
    }
    assert again.screen()["answered"] == 0
    assert len(evidence.Snapshot(researcher.project).answers) == SIZE - 3
    researcher.refused("patch", "", completion_url="javascript:alert(1)")
