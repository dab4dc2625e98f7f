from dataclasses import replace

import numpy as np
import pytest

from tests.training.conftest import generated_features, seeded_state
from training.loop import take_turn
from training.money import DOLLAR
from training.settings import Settings
from training.simulation.datasets import Split
from training.simulation.experiment import Experiment, Setup
from training.state import AGREE, DISAGREE, Answer, Answers
from training.strategies import STRATEGIES

ADAPTIVE = STRATEGIES["adaptive"]


@pytest.fixture(scope="module")
def problem():
    return generated_features([60] * 10, noises=(0.9, 1.1))


@pytest.fixture(scope="module")
def experiment(problem):
    is_seed = seeded_state(*problem).is_trusted
    split = Split(np.flatnonzero(is_seed), np.flatnonzero(~is_seed), np.zeros(0, int))
    return Experiment(*problem, split, seed=0)


@pytest.fixture(scope="module")
def bought(experiment):
    return experiment.run(Setup(budget=6 * DOLLAR))


def wrong(report):
    return 1 - report["label_accuracy"]


def test_unlabelled_images_help_and_the_crowd_helps_more(experiment, bought):
    seeds_only, paper = (
        experiment.run(Setup(name, budget=6 * DOLLAR)).report for name in ("supervised", "ssl-hf")
    )
    free = bought.report["by_round"][0]

    assert wrong(free) < 0.9 * wrong(seeds_only)
    assert wrong(bought.report) < 0.8 * wrong(free)
    assert wrong(bought.report) < 0.8 * wrong(paper)
    assert (bought.report["answers"], bought.report["stopped"]) == (600, "The budget is spent.")


def test_self_training_does_not_inflate_confidence(bought):
    for report in bought.report["by_round"]:
        assert report["estimated_accuracy"] < report["label_accuracy"] + 0.03


def test_gold_is_paid_for_and_no_worker_gets_one_twice(bought):
    answers = bought.state.answers
    gold = answers.where(bought.state.is_trusted[answers.image])

    assert 10 < len(gold) < 60
    assert len(set(zip(gold.worker, gold.image, strict=True))) == len(gold)
    assert 0.2 < np.mean(gold.proposed == bought.state.trusted[gold.image]) < 0.8


def test_groups_show_expert_labelled_images_only(bought):
    turn = take_turn(ADAPTIVE, replace(bought.state, answers_left=100))

    shown = [row for each in turn.questions + turn.gold for row in each.group_a + each.group_b]
    assert shown
    assert bought.state.is_trusted[shown].all()


def test_a_gold_images_head_has_not_seen_it(problem):
    turn = take_turn(ADAPTIVE, seeded_state(*problem))
    gold, truth = turn.plan.gold, problem[1][turn.plan.gold.images]

    with_them = turn.beliefs.head.probabilities(problem[0].take(gold.images).embeddings)

    rows = np.arange(len(truth))
    assert np.all(gold.probabilities[rows, truth] < with_them[rows, truth])


def test_a_disagree_moves_the_question_to_the_next_likeliest_class(problem):
    state = seeded_state(*problem)
    before = ADAPTIVE.believe(state).probabilities
    ranked = np.sort(before, axis=1)
    image = int(np.argmax(ranked[:, -2] - ranked[:, -3]))
    first, second = np.argsort(-before[image])[:2]
    refused = Answers.of(Answer(image, first, worker, DISAGREE, 1) for worker in range(2))

    others = np.delete(np.arange(len(before)), image)

    turn = take_turn(ADAPTIVE, replace(state, answers=refused, pending=others))

    assert turn.beliefs.labels[image] == second
    assert [(each.image, each.proposed) for each in turn.questions] == [(image, second)]


def test_an_images_own_answers_are_not_counted_again_in_its_prior(problem):
    state = seeded_state(*problem)
    before = ADAPTIVE.believe(state)
    image = int(before.confidence.argmin())
    label = before.labels[image]

    after = ADAPTIVE.believe(
        replace(state, answers=Answers.of(Answer(image, label, w, AGREE, 1) for w in range(5)))
    )

    assert after.prior[image, label] == pytest.approx(before.prior[image, label], abs=0.03)
    assert after.confidence[image] > before.confidence[image] + 0.1


def test_the_doubtful_images_are_asked_about(problem):
    state = seeded_state(*problem)

    turn = take_turn(ADAPTIVE, state)

    asked = turn.beliefs.confidence[[each.image for each in turn.questions]]
    assert asked.mean() < turn.beliefs.confidence[~state.is_trusted].mean() - 0.1


def test_unequal_classes_are_not_evened_out():
    features, truth = generated_features([600, 200, 40, 20, 20], noises=(0.5,))

    labels = ADAPTIVE.believe(seeded_state(features, truth)).labels

    assert np.count_nonzero(labels == 0) == pytest.approx(600, rel=0.15)


def test_it_stops_at_a_target_and_when_answers_no_longer_help(experiment):
    aimed = experiment.run(Setup(crowd="perfect", settings=Settings(target_accuracy=0.9))).report
    exhausted = experiment.run(Setup(crowd="perfect")).report

    assert "target accuracy is reached" in aimed["stopped"]
    assert aimed["label_accuracy"] >= 0.9
    assert "no longer help" in exhausted["stopped"]
    assert exhausted["label_accuracy"] > 0.98
    assert exhausted["answers"] > aimed["answers"]


def test_experts_go_first_only_when_their_dollar_does_more(problem):
    state = replace(seeded_state(*problem), expert_labels_left=20)

    dear, cheap = (
        take_turn(ADAPTIVE, replace(state, expert_price=price)) for price in (DOLLAR, DOLLAR // 50)
    )

    assert (len(dear.for_experts), len(cheap.for_experts)) == (0, 10)
    assert cheap.beliefs.confidence[cheap.for_experts].max() < 0.5
    assert not set(cheap.for_experts) & {each.image for each in cheap.questions}


def test_what_everyone_present_has_judged_is_not_asked_again(problem):
    state = seeded_state(*problem)
    asked = take_turn(ADAPTIVE, state).questions
    answers = Answers.of(Answer(each.image, each.proposed, 7, AGREE, 1) for each in asked)

    def repeats(present):
        turn = take_turn(ADAPTIVE, replace(state, answers=answers, present=np.array(present)))
        return {(q.image, q.proposed) for q in turn.questions} & {
            (q.image, q.proposed) for q in asked
        }

    assert not repeats([7])
    assert repeats([7, 8])
