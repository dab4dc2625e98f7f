"""A fit is written in many short transactions, and anything may happen between two of them."""

from datetime import timedelta

import pytest
from django.utils import timezone

from annotation.models import Job, Label, Verdict
from annotation.services import (
    classes,
    evidence,
    findings,
    freshness,
    guesses,
    labels,
    recovery,
    schedule,
    verdicts,
)
from annotation.services.publishing import Publisher
from annotation.tasks import run_job
from tests.site.conftest import Member, Person, poser, run_jobs, settle
from tests.site.test_rounds import fall_silent
from tests.support import BACKBONE
from training import streaming
from training.strategies import STRATEGIES


class Killed(BaseException):
    pass


def die(*_):
    raise Killed


def fit(snapshot):
    beliefs = STRATEGIES[snapshot.project.strategy].believe(snapshot.state)
    return labels.publish(Publisher(snapshot), beliefs)


def label_one_more(project, name=None):
    guess = project.labels.filter(source="model").exclude(category=None).first()
    category = classes.called(project, name) if name else guess.category
    verdicts.give(project, {guess.image_id: category}, None)


def test_a_retrain_that_always_dies_while_it_writes_fails_the_project(draft, monkeypatch):
    poser("start", "moths", "--backbone", BACKBONE)
    monkeypatch.setattr(findings, "record", die)

    for _ in range(recovery.MOST_DEATHS):
        with pytest.raises(Killed):
            run_job(Job.objects.get(kind="retrain").pk)
        fall_silent()

    draft.refresh_from_db()
    assert draft.state == "failed"


@pytest.mark.parametrize("is_waiting", [False, True])
def test_a_slow_fit_that_writes_over_a_newer_one_is_not_taken_for_current(analysed, is_waiting):
    slow = evidence.Snapshot(analysed)
    label_one_more(analysed)
    asked_at = timezone.now() if is_waiting else None
    schedule.request_analysis(analysed)
    run_jobs()
    assert freshness.labels_cover(analysed, asked_at)

    fit(slow)

    assert not freshness.labels_cover(analysed, asked_at)
    run_jobs()
    assert freshness.labels_cover(analysed, asked_at)


def test_a_download_waits_only_for_the_evidence_that_came_before_it(analysed):
    label_one_more(analysed)
    asked_at = timezone.now()
    assert not freshness.labels_cover(analysed, asked_at)

    fit(evidence.Snapshot(analysed))
    label_one_more(analysed)

    assert freshness.labels_cover(analysed, asked_at)


def test_labels_can_be_downloaded_if_the_seeds_went_while_a_fit_was_written(analysed, monkeypatch):
    monkeypatch.setattr(findings, "record", die)
    with pytest.raises(Killed):
        fit(evidence.Snapshot(analysed))
    verdicts.withdraw(analysed, list(Verdict.objects.values_list("pk", flat=True)[1:]))
    assert not freshness.labels_cover(analysed, None)

    settle()

    assert freshness.labels_cover(analysed, None)
    assert analysed.labels.count() == 1


def test_the_sweep_keeps_a_helper_that_has_been_at_work_for_hours(draft):
    now = timezone.now()
    for part, state in enumerate(["done", "running", "queued"]):
        draft.jobs.create(kind=Job.Kind.HELP, part=part, state=state, heartbeat_at=now)
    draft.jobs.update(created_at=now - timedelta(hours=2))

    recovery.sweep()

    helpers = draft.jobs.filter(kind=Job.Kind.HELP)
    assert set(helpers.values_list("state", flat=True)) == {"running", "queued"}


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(streaming, "MOST_ROWS", 40)


def test_a_large_project_runs_and_rewrites_only_the_labels_that_moved(large, start, monkeypatch):
    project = start("--outline", "none", strategy="adaptive")
    label_one_more(project, "empty")
    settle()
    answered = Person(project).answer_all()
    settle()
    labels.current_classifier(project, "cpu")
    assert answered
    assert project.labels.filter(source="crowd").count() == len(answered)
    assert project.labels.count() == project.images.count()
    written = []
    monkeypatch.setattr(guesses, "save", written.extend)
    lost = project.labels.filter(source="model").first().image_id
    project.labels.filter(image=lost).delete()

    fit(evidence.Snapshot(project))

    assert [row[1] for row in written] == [lost]


def test_a_large_projects_labels_stop_naming_a_class_that_was_merged(large, analysed):
    gone, kept = analysed.categories.all()[:2]

    classes.merge(gone, kept)
    settle()

    listed = analysed.labels.values_list("candidates", flat=True)
    assert gone.pk not in {category for each in listed for category, _ in each}


def test_deleting_a_class_that_was_undone_leaves_no_image_without_a_label(analysed):
    expert, image = Member(analysed, "expert"), Label.guessed_in(analysed).first().pk
    expert.post("classes/", names=["a slip"])
    given = expert.post("verdicts/", images=[image], label="a slip")
    expert.post("verdicts/withdraw/", **given)

    slip = f"classes/{analysed.categories.get(name='a slip').pk}/"
    assert "has been used" in Member(analysed, "researcher").refused("delete", slip)

    expert.call("delete", slip)

    assert not freshness.labels_cover(analysed, None)
    settle()
    assert analysed.labels.count() == 80
