"""A collection too large to hold is streamed, and must come out much as it would in memory."""

from dataclasses import replace

import numpy as np
import pytest

from tests.training.conftest import generated_features, seeded_state
from training import clusters, inspection, seed_check, streaming
from training.classifier import NO_LABEL
from training.groups import Groups
from training.loop import take_turn
from training.state import AGREE, DISAGREE, Answer, Answers
from training.strategies import STRATEGIES
from training.strategies.adaptive import self_training

CLASSES, OUTSIDERS = 12, 4


@pytest.fixture
def stream(monkeypatch):
    def lower_the_limits():
        monkeypatch.setattr(streaming, "MOST_ROWS", 400)
        monkeypatch.setattr(streaming, "_ROWS_AT_ONCE", 128)
        monkeypatch.setattr(self_training, "WORKING_PER_CLASS", 10)

    return lower_the_limits


def field_collection():
    """With bursts, images of no class, and answers."""
    features, truth = generated_features([50] * (CLASSES + OUTSIDERS), noises=(0.35, 0.45))
    frames = np.arange(len(truth))
    burst_of = frames.copy()
    for category in range(CLASSES):
        burst = np.flatnonzero(truth == category)[-3:]
        burst_of[burst] = burst[0]
    groups = Groups.of(features.view(frames).held_if_small(), burst_of, frames < 0)
    truth = truth[groups.shown]
    state = seeded_state(groups.features, truth)
    trusted = np.where(truth < CLASSES, state.trusted, NO_LABEL)
    answers = []
    for image in np.flatnonzero((trusted == NO_LABEL) & (truth < CLASSES))[::10]:
        proposed = (truth[image] + image % 2) % CLASSES
        value = AGREE if proposed == truth[image] else DISAGREE
        answers.append(Answer(image, proposed, image % 5, value, 1))
    known = {"classes": CLASSES, "trusted": trusted, "answers": Answers.of(answers)}
    return replace(state, **known, sizes=groups.sizes, last_round=1, rounds_done=1), truth


@pytest.mark.parametrize("name", STRATEGIES)
def test_every_strategy_labels_and_asks_as_it_does_in_memory(name, stream):
    held_state, truth = field_collection()
    held = take_turn(STRATEGIES[name], held_state)
    stream()
    state, streamed_truth = field_collection()

    turn = take_turn(STRATEGIES[name], state)

    beliefs, is_member = turn.beliefs, truth < CLASSES
    assert isinstance(beliefs.probabilities, streaming.Streamed)
    assert np.array_equal(truth, streamed_truth)
    assert np.mean(beliefs.labels[is_member] == held.beliefs.labels[is_member]) > 0.98
    assert np.abs(beliefs.confidence - held.beliefs.confidence)[is_member].mean() < 0.03
    assert len(turn.questions) == pytest.approx(len(held.questions), rel=0.2)
    assert turn.stop == held.stop
    assert (len(turn.gold), len(turn.practice)) == (len(held.gold), len(held.practice))
    rates, held_rates = map(inspection.worker_rates, (state, held_state), (beliefs, held.beliefs))
    assert np.allclose([*rates.values()], [*held_rates.values()], atol=0.05)


def test_outsiders_and_a_wrong_seed_are_found_in_a_streamed_collection(stream):
    stream()
    state, truth = field_collection()
    slip = np.flatnonzero(state.trusted == 0)[0]
    state.trusted[slip] = 1

    beliefs = STRATEGIES["adaptive"].believe(state)

    flagged = beliefs.labels == NO_LABEL
    assert flagged[truth >= CLASSES].mean() > 0.9
    assert flagged[truth < CLASSES].mean() < 0.01
    largest = clusters.cluster(state, np.flatnonzero(flagged))[:OUTSIDERS]
    assert sorted(truth[rows[0]] for rows in largest) == list(range(CLASSES, CLASSES + OUTSIDERS))
    assert [each[:3] for each in seed_check.suspects(state, beliefs.prior)] == [(slip, 1, 0)]
    assert seed_check.duplicates(state) == []


@pytest.mark.parametrize("name", STRATEGIES)
def test_a_streamed_collection_may_have_one_seed_a_class_and_no_answers(name, stream):
    stream()
    features, truth = generated_features([210, 210], noises=(0.35,))
    state = seeded_state(features.view(np.arange(len(truth))), truth, seeds=1)

    beliefs = take_turn(STRATEGIES[name], state).beliefs

    assert np.mean(beliefs.labels == truth) > 0.95
    assert seed_check.suspects(state, beliefs.prior) == []
    assert inspection.worker_rates(state, beliefs) == {}
