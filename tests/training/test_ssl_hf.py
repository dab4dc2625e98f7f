from dataclasses import replace

import numpy as np
import pytest

from tests.training.conftest import generated_features, seeded_state
from training.classifier import NO_LABEL, Fit
from training.loop import take_turn
from training.settings import STRATEGY_NAMES
from training.state import AGREE, DISAGREE, DONT_KNOW, Answer, Answers
from training.strategies import STRATEGIES

SSL_HF = STRATEGIES["ssl-hf"]


@pytest.fixture(scope="module")
def problem():
    return generated_features([60] * 10)


def after(state, questions, values):
    answers = [
        Answer(q.image, q.proposed, 0, v, 1) for q, v in zip(questions, values, strict=False)
    ]
    return replace(state, answers=Answers.of(answers), last_round=1, rounds_done=1)


def test_it_asks_about_exactly_the_pseudo_labels_over_the_threshold(problem):
    state = seeded_state(*problem, threshold=0.5)

    turn = take_turn(SSL_HF, state)

    probabilities = turn.beliefs.probabilities
    over = np.flatnonzero((probabilities.max(axis=1) > 0.5) & ~state.is_trusted)
    assert 0 < len(over) < 550
    assert sorted((q.image, q.proposed) for q in turn.questions) == [
        (image, probabilities[image].argmax()) for image in over
    ]


def test_agree_adds_the_label_and_the_others_return_to_the_pool(problem):
    state = seeded_state(*problem, threshold=0)
    asked = take_turn(SSL_HF, state).questions[:3]

    turn = take_turn(SSL_HF, after(state, asked, [AGREE, DISAGREE, DONT_KNOW]))

    assert list(turn.beliefs.exemplars[[q.image for q in asked]]) == [
        asked[0].proposed,
        NO_LABEL,
        NO_LABEL,
    ]
    assert [q.image in {each.image for each in turn.questions} for q in asked] == [
        False,
        True,
        True,
    ]


def test_it_stops_when_the_risk_is_no_lower(problem):
    state = seeded_state(*problem)
    asked = take_turn(SSL_HF, state).questions

    turn = take_turn(SSL_HF, after(state, asked, [DISAGREE] * len(asked)))

    assert turn.questions == []
    assert "risk" in turn.stop


def test_a_short_budget_goes_by_each_strategys_preference(problem):
    state = replace(seeded_state(*problem), answers_left=40)

    confidences = [
        [q.confidence for q in take_turn(STRATEGIES[name], state).questions]
        for name in ("entropy", "random", "ssl-hf")
    ]

    assert [len(each) for each in confidences] == [40, 40, 40]
    assert np.all(np.diff(np.mean(confidences, axis=1)) > 0.1)


@pytest.mark.parametrize("name", STRATEGY_NAMES)
@pytest.mark.parametrize(
    ("sizes", "seeds"), [([20, 20], 5), ([20, 20], 1), ([1, 1, 2], 1), ([1, 30, 30], 5)]
)
def test_every_strategy_copes_with_two_classes_and_with_single_seeds(name, sizes, seeds):
    state = seeded_state(*generated_features(sizes), seeds=seeds)

    turn = take_turn(STRATEGIES[name], state)

    assert np.all((turn.beliefs.confidence > 0) & (turn.beliefs.confidence <= 1))
    assert np.array_equal(turn.beliefs.labels[state.is_trusted], state.trusted[state.is_trusted])
    assert all(q.group_a and q.group_b for q in turn.questions)
    assert bool(turn.questions) != bool(turn.stop)


def test_confidence_is_calibrated_from_the_seeds():
    features, truth = generated_features([100] * 30)
    state = seeded_state(features, truth)

    beliefs = SSL_HF.believe(state)

    pool = ~state.is_trusted
    accuracy = (beliefs.labels == truth)[pool].mean()
    assert 0.2 < accuracy < 0.8
    assert beliefs.confidence[pool].mean() == pytest.approx(accuracy, abs=0.07)


def test_the_better_backbone_counts_for_more_and_the_head_matches_the_fit():
    features, truth = generated_features([40] * 10, noises=(20, 0.7))
    state = seeded_state(features, truth)

    fit = Fit(state.space, state.trusted, 10, calibrate_on=state.is_trusted)

    assert fit.head.shares[1] > 2 * fit.head.shares[0]
    restored = type(fit.head).from_bytes(fit.head.to_bytes()).probabilities(features.embeddings)
    assert np.allclose(restored[~state.is_trusted], fit.probabilities[~state.is_trusted], atol=1e-3)
