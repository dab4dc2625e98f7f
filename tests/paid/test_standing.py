"""Who may have another task."""

import pytest

from annotation.models import Project, Visit, Worker
from annotation.services import workers
from annotation.services.paid import supply
from tests.paid.conftest import (
    Hired,
    close,
    let_time_run_out,
    only_mturk,
    paid_task,
    poll,
    take_minutes,
)
from training.settings import NEEDS_NEW_WORKERS


def is_wanted(stand_in, number):
    if visit := stand_in.accept(stand_in.participant(number)):
        stand_in.abandon(visit)
    return bool(visit)


def test_an_excluded_worker_is_turned_away_before_the_marketplace_knows(
    campaign, stand_in, researcher
):
    paid_task(campaign, stand_in)
    researcher.call("patch", f"workers/{Worker.objects.get().pk}/", {"is_excluded": True})

    reply = Hired(campaign, stand_in, stand_in.accept(stand_in.participant(1))).enter()

    assert (reply.status_code, Visit.objects.count()) == (400, 1)
    assert "return the task" in reply.json()["detail"]


def test_a_script_that_reports_slow_answers_is_timed_by_the_server(campaign, stand_in):
    for _ in range(3):
        script = Hired(campaign, stand_in, stand_in.accept(stand_in.participant(1)))
        script.enter()
        finish = script.work()
        Visit.objects.filter(is_over=False).update(started_at=Visit.objects.latest("pk").ended_at)
        stand_in.submit(script.visit, finish["url"], finish["fields"])
        poll(2)

    assert [is_wanted(stand_in, each) for each in (1, 2)] == [False, True]


def test_nobody_takes_more_than_their_share_of_the_tasks(campaign, stand_in):
    for _ in range(5):
        paid_task(campaign, stand_in)
        poll()

    assert [is_wanted(stand_in, each) for each in (1, 2)] == [False, True]
    assert not Worker.objects.get().is_barred


def test_a_project_that_needs_new_workers_keeps_a_place_on_sale_for_one(campaign, stand_in):
    paid_task(campaign, stand_in)
    Project.objects.update(state="finished", is_labelling=False, reason=NEEDS_NEW_WORKERS)

    poll(2)

    assert not is_wanted(stand_in, 1)
    assert Hired.arrives(campaign, stand_in, 2).held()
    assert Project.objects.get().state == "running"


def test_someone_from_an_earlier_campaign_is_not_new(publish, stand_in, researcher):
    paid_task(first := publish(), stand_in)
    close(first, researcher, stand_in)
    second = publish()
    Project.objects.update(state="finished", is_labelling=False, reason=NEEDS_NEW_WORKERS)

    reply = Hired(second, stand_in, stand_in.accept(stand_in.participant(1))).enter()

    assert (reply.status_code, second.visits.count()) == (400, 0)


@only_mturk
def test_one_hit_cannot_be_claimed_without_end_nor_set_the_pace(campaign, stand_in):
    holder, project = Hired.arrives(campaign, stand_in, 1), campaign.project
    left, replies = supply.answers_left(project, project.budget), []

    for number in range(6):
        forger = Hired(campaign, stand_in, holder.visit)
        replies.append(forger.enter(workerId=f"W{number}", assignmentId=f"A{number}").status_code)
        if replies[-1] == 201:
            forger.answer_all("agree", ms=100)
    holder.answer_all(ms=100)

    assert replies == [201] * 4 + [400] * 2
    assert supply.answers_left(project, project.budget) == left - campaign.questions
    assert workers.measured_seconds(project) is None


@only_mturk
@pytest.mark.parametrize("is_at_work", [True, False])
def test_a_hit_accepted_again_can_be_finished_and_is_paid(publish, stand_in, is_at_work):
    campaign = publish(budget=0.36)
    person = Hired.arrives(campaign, stand_in, 1)
    person.answer(person.held()[0])
    stand_in.abandon(person.visit, timed_out=True)
    take_minutes(0 if is_at_work else 60, Visit.objects.all())
    let_time_run_out()
    poll(2)
    assert Visit.objects.get().is_over != is_at_work

    paid_task(campaign, stand_in)

    assert stand_in.books().paid() == {stand_in.participant(1): 30}
