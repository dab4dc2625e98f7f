"""Who does a paid task, and when their answers count."""

from annotation.models import Worker
from annotation.services import evidence
from tests.paid.conftest import (
    Hired,
    counted,
    let_time_run_out,
    only_mturk,
    only_prolific,
    paid_task,
    poll,
)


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
