"""What the site adds round the adaptive strategy: gold, experts and fine-tuning."""

from datetime import timedelta

import pytest
from django.utils import timezone

from annotation.models import Assignment, Project, Question
from annotation.services import backbones, evidence, gold, jobs, tuning
from tests.site.conftest import Member, Person, poser, run_jobs, settle
from tests.support import BACKBONE, read_csv, true_class
from training.fine_tuning import trainer
from training.fine_tuning.trial import Finding


def run_to_the_end(project):
    person = Person(project)
    for _ in range(30):
        person.answer_all()
        run_jobs()
        if person.next()["state"] == "done":
            return poser("status", "moths", "--json")
    pytest.fail("It never ends")


def test_adaptive_is_the_default_and_a_lone_worker_can_finish_it(draft, start, tmp_path):
    assert draft.strategy == "adaptive"

    status = run_to_the_end(start(strategy="adaptive"))

    assert "no longer help" in status["reason"]
    poser("export", "moths", "--output", tmp_path / "out.csv")
    assert (
        sum(row["label"] == true_class(row["path"]) for row in read_csv(tmp_path / "out.csv")) >= 78
    )


def test_the_next_round_is_planned_while_this_one_is_still_being_answered(start, monkeypatch):
    monkeypatch.setattr(gold, "gold_chance", lambda taken: 0)
    project = start(strategy="adaptive")
    people = [Person(project) for _ in range(5)]

    held = [question for person in people for question in person.held()]
    people[0].answer_truthfully(held[0])
    run_jobs()

    assert project.rounds.count() == 2
    assert project.questions.filter(pk__in=held[1:], state="held").count() == 19


def test_gold_looks_like_any_question_is_charged_and_was_never_seen_before(start, monkeypatch):
    monkeypatch.setattr(gold, "gold_chance", lambda taken: 1)
    project = start("--group-size", "2", strategy="adaptive")
    person = Person(project)

    drawn = person.next()["questions"]
    order = [Question.objects.get(pk=each) for each in person.answer_all()]

    assert order[0].purpose == "gold"
    assert (
        len(
            {
                (*each, len(each["group_a"]), len(each["group_b"]), bool(each["outline"]))
                for each in drawn
            }
        )
        == 1
    )
    for place, question in enumerate(order):
        if question.purpose == "gold":
            assert question.classifier.is_for_gold
            assert all(
                question.image_id not in earlier.shown_image_ids for earlier in order[:place]
            )
    assert poser("status", "moths", "--json")["spent_usd"] == pytest.approx(0.01 * len(order))


def test_experts_are_sent_the_doubtful_images_and_charged_for_those_alone(start, tmp_path):
    project = start(
        "--budget", "0", "--expert-budget", "6", "--expert-price", "2", strategy="adaptive"
    )
    paths = poser("review", "moths").splitlines()
    unasked = project.paths.filter(image__verdicts=None).exclude(path__in=paths).first().path
    table = "".join(f"{path},{true_class(path)}\n" for path in [*paths[:2], unasked])
    (tmp_path / "more.csv").write_text("path,label\n" + table)

    for _ in range(2):
        poser("import", "moths", "--labels", tmp_path / "more.csv")

    assert len(paths) == 3
    status = poser("status", "moths", "--json")
    assert (status["spent_usd"], status["expert_labels"], status["labelled"]) == (4, 2, 15)
    assert poser("review", "moths").splitlines() == paths[2:]


@pytest.mark.parametrize(("is_better", "in_use"), [(True, 2), (False, 1)])
def test_a_tuned_backbone_is_used_only_if_it_was_kept(
    start, monkeypatch, tmp_path, moths, is_better, in_use
):
    monkeypatch.setattr(trainer, "EPOCHS", 1)
    monkeypatch.setattr(Finding, "is_better", is_better)
    project = start("--budget", "0.4")
    run_to_the_end(project)

    poser("fine_tune", "moths")
    run_jobs()

    assert "On 12 expert labels" in poser("status", "moths", "--json")["fine_tuning"]
    assert backbones.tuning_folder(project.tunings.get()).exists() == is_better
    poser("predict", "moths", moths.folder, "--output", tmp_path / "out.csv")
    assert len(project.classifiers.last().backbones) == in_use
    assert len(read_csv(tmp_path / "out.csv")) == 80


def test_it_tunes_by_itself_before_finishing_on_a_gpu_and_a_failure_does_not_fail_it(
    start, monkeypatch
):
    project = start("--budget", "0.04")
    assert not tuning.is_worth_trying(project)
    monkeypatch.setattr(tuning, "ENOUGH_JUDGES", 12)
    assert not tuning.is_worth_trying(project)
    monkeypatch.setattr(tuning, "has_accelerator", lambda: True)
    monkeypatch.setattr(trainer, "train", lambda *_: 1 / 0)

    status = run_to_the_end(project)

    assert (status["state"], project.tunings.get().result) == ("finished", "failed")


def test_a_projects_answers_give_the_paper_crowd_its_rates(start, moths):
    project = start("--threshold", "0")
    Person(project).answer_all()
    arguments = ["simulate", moths.folder, "--backbone", *project.backbones, "--strategy", "ssl-hf"]

    report = poser(*arguments, "--crowd", "paper", "--confusion-from", "moths", "--json")

    assert report["by_round"][1]["annotation_accuracy"] > 0.9


def test_one_careless_worker_does_not_end_it_for_the_next(start):
    project = start("--budget", "5", strategy="adaptive")
    careless = Person(project)
    for _ in range(30):
        careless.answer_all("idk")
        run_jobs()
    assert careless.next()["state"] == "done"

    newcomer = Person(project)
    newcomer.next()
    run_jobs()

    assert newcomer.next()["state"] == "open"


def test_experts_need_not_wait_for_the_crowd(start):
    start(strategy="adaptive")

    start("--expert-budget", "3", strategy="adaptive")

    assert len(poser("review", "moths").splitlines()) == 3


def test_a_tuning_that_kills_its_worker_does_not_fail_the_project(start):
    project = start("--budget", "0")
    poser("fine_tune", "moths")

    jobs.fail(project.jobs.filter(kind="tuning"), "It died.")

    status = poser("status", "moths", "--json")
    assert (status["state"], status["fine_tuning"]) == ("finished", "failed. It died.")


def test_a_lone_worker_who_took_a_break_can_finish_it_and_counts_once(start):
    project = start("--outline", "none", strategy="adaptive")
    person = Person(project)
    while project.rounds.count() < 2:
        person.answer_truthfully(person.held()[0])
        left_open = person.held()
        settle()
    Assignment.objects.filter(state="held").update(expires_at=timezone.now())
    settle()

    for _ in range(30):
        person.answer_all()
        settle()
    for question in left_open:
        person.answer_truthfully(question)

    assert person.next()["state"] == "done"
    judged = project.answers.values("assignment__image", "assignment__proposed").distinct()
    assert len(evidence.Snapshot(project).answers) == judged.count() < project.answers.count()
    assert Member(project, "owner").get("report/")["rounds"] == (
        project.answers.values("assignment__question__round").distinct().count()
    )


def test_a_volunteer_who_was_away_when_it_ran_out_of_people_gets_questions(start):
    project = start("--outline", "none", strategy="adaptive")
    away = Person(project)
    project.workers.update(seen_at=timezone.now() - timedelta(minutes=2))
    assert run_to_the_end(project)["state"] == "finished"

    assert away.next()["state"] == "wait"
    settle()

    assert away.held()


def test_one_species_and_empty_frames_are_enough(moths):
    poser("import", "moths", moths.folder)
    owner = Member(project := Project.objects.get(), "owner")
    for label, folder in zip(("moth", "empty"), sorted(moths.folder.iterdir()), strict=False):
        seeds = project.paths.filter(path__startswith=f"{folder.name}/")[:5]
        owner.post("verdicts/", images=[each.image_id for each in seeds], label=label)

    poser("start", "moths", "--backbone", BACKBONE)
    settle()

    assert not project.jobs.filter(state="failed").exists()
    assert Person(project).held()
