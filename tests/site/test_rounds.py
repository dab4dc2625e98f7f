"""When rounds turn, and what happens to jobs that die."""

from datetime import timedelta

import pytest
from django.utils import timezone

from annotation.models import Assignment, Job
from annotation.services import jobs, recovery, rounds
from tests.site.conftest import Person, poser, run_jobs
from tests.support import BACKBONE


def state():
    return poser("status", "moths", "--json")["state"]


def fall_silent():
    Job.objects.update(heartbeat_at=timezone.now() - recovery.SILENCE - timedelta(seconds=1))
    recovery.sweep()


def test_it_stops_after_the_set_number_of_rounds(start):
    project = start("--rounds", "2")
    for _ in range(2):
        assert state() == "running"
        person = Person(project)
        person.answer(person.held()[0], "agree")
        person.answer_all("disagree")
        run_jobs()

    assert (state(), project.rounds.count()) == ("finished", 2)
    assert person.next()["state"] == "done"


def test_a_lone_worker_never_judges_the_same_thing_twice_and_the_project_still_ends(start):
    project = start()
    person = Person(project)
    person.answer(person.held()[0], "agree")
    for _ in range(5):
        person.answer_all("idk")
        run_jobs()

    judged = list(project.answers.values_list("assignment__image", "assignment__proposed"))
    assert len(judged) == len(set(judged))
    assert project.questions.filter(state="withdrawn").exists()
    assert state() == "finished"


def test_one_absent_worker_does_not_hold_up_the_next_round(start):
    project = start()
    absent, present = Person(project), Person(project)
    held = absent.held()

    present.answer_all()
    run_jobs()

    assert project.rounds.count() == 2
    still_out = project.questions.filter(pk__in=held).values("image")
    assert not project.questions.filter(round__number=2, image__in=still_out).exists()
    assert absent.held()[:4] == held


def test_it_does_not_finish_while_a_question_is_out(start):
    project = start("--rounds", "1")
    slow = Person(project)
    slow.held()
    Person(project).answer_all()
    run_jobs()
    assert state() == "running"

    slow.answer_all()
    run_jobs()

    assert state() == "finished"


def test_more_budget_resumes_a_finished_project(start):
    person = Person(start("--budget", "0.05"))
    person.answer_all()
    run_jobs()
    assert state() == "finished"

    start("--budget", "0.08")

    assert len(person.answer_all()) == 3


def test_a_new_setting_replaces_the_questions_that_nobody_holds(start):
    start()

    person = Person(start("--group-size", "2"))

    assert {len(each["group_a"]) for each in person.next()["questions"]} == {2}


def test_a_run_that_was_given_up_for_dead_cannot_publish(draft):
    poser("start", "moths", "--backbone", BACKBONE)

    def stall_then_retrain(run):
        fall_silent()
        rounds.retrain(run)

    jobs.run(Job.objects.get().pk, {"retrain": stall_then_retrain})
    assert not draft.rounds.exists()

    run_jobs()
    assert (state(), draft.rounds.count()) == ("running", 1)


def test_a_message_delivered_twice_runs_once(start):
    start()

    jobs.run(
        Job.objects.filter(kind="retrain").get().pk, {"retrain": lambda run: pytest.fail("ran")}
    )

    assert state() == "running"


def test_a_job_that_keeps_killing_its_worker_fails_the_project_until_it_is_started_again(draft):
    poser("start", "moths", "--backbone", BACKBONE)
    for _ in range(recovery.MOST_DEATHS):
        assert state() == "preparing"
        Job.objects.update(state="running")
        fall_silent()

    assert "died 3 times" in poser("status", "moths", "--json")["reason"]
    poser("start", "moths")
    run_jobs()
    assert state() == "running"


def test_a_new_class_replans_the_round_and_does_not_end_it(start, tmp_path):
    project = start()
    (tmp_path / "new.csv").write_text("path,label\nbarred-011.jpg,newcomer\n")

    poser("import", "moths", "--labels", tmp_path / "new.csv")
    recovery.sweep()
    run_jobs()

    assert state() == "running"
    assert {
        len(each.classifier.category_ids) for each in project.questions.filter(state="open")
    } == {5}


def test_a_project_that_has_decided_to_stop_does_not_wait_for_an_absent_workers_questions(start):
    project = start("--rounds", "1")
    Person(project).held()
    Person(project).answer_all()
    run_jobs()

    Assignment.objects.update(expires_at=timezone.now())
    recovery.sweep()
    run_jobs()

    assert state() == "finished"
