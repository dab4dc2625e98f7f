"""Long tails, outsiders and bursts."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from tests.training.conftest import generated_features, seeded_state
from training.classifier import NO_LABEL
from training.clusters import cluster
from training.groups import Groups
from training.simulation.datasets import Split
from training.strategies import STRATEGIES

ADAPTIVE = STRATEGIES["adaptive"]


def test_equal_care_loses_fewer_rare_images_to_the_common_classes_at_a_price_overall():
    features, truth = generated_features([150] * 6 + [20] * 6, noises=(0.7,))

    overall, balanced = (
        ADAPTIVE.believe(seeded_state(features, truth, balanced=each)).labels
        for each in (False, True)
    )

    assert np.sum(balanced[truth >= 6] < 6) < np.sum(overall[truth >= 6] < 6)
    assert np.mean(overall == truth) > np.mean(balanced == truth)


@pytest.fixture(scope="module")
def with_outsiders():
    features, truth = generated_features([50] * 16, noises=(0.35,))
    state = seeded_state(features, truth)
    return replace(state, classes=12, trusted=np.where(truth < 12, state.trusted, NO_LABEL)), truth


def test_outsiders_are_flagged_and_clustered_with_their_like(with_outsiders):
    state, truth = with_outsiders

    beliefs = ADAPTIVE.believe(state)

    flagged = beliefs.labels == NO_LABEL
    assert roc_auc_score(truth >= 12, beliefs.outside) > 0.99
    assert flagged[truth >= 12].mean() > 0.9
    assert flagged[truth < 12].mean() < 0.01
    lesson, rows = beliefs.model.lesson, np.flatnonzero(flagged)
    assert lesson.room.teaching_labels(lesson.posterior(rows), rows).sum(axis=1).max() < 0.2
    largest = cluster(state, np.flatnonzero(flagged))[:4]
    assert sorted(tuple(set(truth[rows[:5]])) for rows in largest) == [(12,), (13,), (14,), (15,)]


def test_flagging_can_be_turned_off(with_outsiders):
    state = with_outsiders[0]

    beliefs = ADAPTIVE.believe(
        replace(state, settings=replace(state.settings, flag_unknowns=False))
    )

    assert NO_LABEL not in beliefs.labels


@pytest.mark.parametrize("noise", [0.35, 0.7, 1.5])
def test_a_clean_pool_is_left_alone(noise):
    state = seeded_state(*generated_features([50] * 12, noises=(noise,)))

    assert np.mean(ADAPTIVE.believe(state).labels == NO_LABEL) <= 0.01


@pytest.mark.parametrize("seed", range(3))
def test_a_class_that_fills_most_of_the_pool_is_not_taken_for_outsiders(seed):
    state = seeded_state(*generated_features([600] + [20] * 15, noises=(0.5,), seed=seed))

    assert np.mean(ADAPTIVE.believe(state).labels == NO_LABEL) <= 0.01


def test_the_simulators_long_tail_and_outsiders():
    truth = np.repeat(np.arange(20), 70)
    place = np.arange(len(truth)) % 70
    split = Split(
        *(np.flatnonzero(each) for each in (place < 5, place >= 10, (place >= 5) & (place < 10)))
    )

    sizes = np.bincount(truth[split.with_long_tail(truth, 0).pool])
    mixed = split.with_outsiders(truth, 0.3, 0)

    assert (sizes.max(), sizes.min()) == (60, 2)
    assert np.mean(~np.isin(truth[mixed.pool], truth[mixed.seeds])) == pytest.approx(0.3, abs=0.005)
    assert set(truth[mixed.test]) == set(truth[mixed.seeds])


def test_a_group_is_one_row_shown_by_its_labelled_or_else_its_most_typical_frame():
    features, _ = generated_features([6])
    features.embeddings[0][:] = np.eye(32)[[0, 1, 1, 2, 2, 3]]

    groups = Groups.of(features, np.array([0, 0, 0, 1, 1, 1]), np.arange(6) == 5)

    assert groups.shown.tolist() == [1, 5]
    assert groups.sizes.tolist() == [3, 3]
    assert groups.features.embeddings[0][0, :2] == pytest.approx(np.array([1, 2]) / 5**0.5)


@pytest.mark.parametrize("name", ["adaptive", "supervised"])
def test_seeds_from_undeclared_bursts_do_not_inflate_confidence_or_flag_the_rest(name):
    features, truth = generated_features([30] * 10, noises=(0.8,))
    frames = np.repeat(np.arange(300), 4)
    bursts = features.take(frames)
    bursts.embeddings[0] += np.random.default_rng(0).normal(0, 0.03, bursts.embeddings[0].shape)
    state = seeded_state(bursts, truth[frames], seeds=20)

    beliefs = STRATEGIES[name].believe(state)

    pool = ~state.is_trusted
    assert np.mean(beliefs.labels == NO_LABEL) <= 0.01
    assert beliefs.confidence[pool].mean() < (beliefs.labels == truth[frames])[pool].mean() + 0.1
    assert np.array_equal(beliefs.labels[~pool], state.trusted[~pool])
