import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import check_grad

from training.arrays import one_hot
from training.evidence import Evidence
from training.state import AGREE, DISAGREE, DONT_KNOW, Answer, Answers


def log_ratio(values, lure=0.35):
    """Of one proposal, judged by new workers, before anything is learnt of the crowd."""
    answers = Answers.of(Answer(0, 0, worker, value, 1) for worker, value in enumerate(values))
    prior = np.full((1, 2), 0.5)
    return np.log(Evidence(answers, np.full((1, 2), lure)).weigh(prior, 0).likelihood((1, 2))[0, 0])


def test_disagree_says_more_than_agree_and_dont_know_says_nothing():
    assert 0 < log_ratio([AGREE]) < -log_ratio([DISAGREE]) / 2
    assert log_ratio([DONT_KNOW]) == 0
    assert log_ratio([AGREE, DONT_KNOW]) == log_ratio([AGREE])


@pytest.mark.parametrize("value", [AGREE, DISAGREE])
def test_each_repeat_counts_for_less(value):
    added = np.abs(np.diff([log_ratio([value] * count) for count in range(6)]))

    assert np.all(np.diff(added) < 0)


def test_agree_counts_for_less_where_the_image_looks_like_the_class():
    assert log_ratio([AGREE], lure=0.9) < 0.8 * log_ratio([AGREE], lure=0.1)


def crowd_of(rates, images=120):
    """Workers with these (false-alarm, hit) rates, on gold of which half is rightly proposed."""
    rng = np.random.default_rng(0)
    truth = np.arange(images) % 2
    answers = Answers.of(
        Answer(image, 1, worker, AGREE if rng.random() < own[truth[image]] else DISAGREE, 1)
        for worker, own in enumerate(rates)
        for image in rng.choice(images, 60, replace=False)
    )
    return Evidence(answers, np.full((images, 2), 0.35)).weigh(one_hot(truth, 2))


def test_each_workers_rates_are_learnt():
    rates = np.array([(0.4, 0.9)] * 10 + [(1, 1), (0.5, 0.5), (0.05, 0.95)])

    assert np.abs(crowd_of(rates).worker_rates() - rates)[-3:].max() < 0.2


def test_the_pools_rates_are_learnt():
    crowd = crowd_of([(0.1, 0.7)] * 20)

    expected = crowd.next_agreement(np.array([10**6]), np.array([0.35]))[0]

    assert expected == pytest.approx([0.1, 0.7], abs=0.06)


VOTES = st.lists(
    st.tuples(
        st.integers(0, 3),
        st.integers(0, 2),
        st.integers(0, 4),
        st.sampled_from([AGREE, DISAGREE, DONT_KNOW]),
    ),
    max_size=25,
)


@given(VOTES, st.integers(0, 99))
def test_the_order_of_answers_does_not_matter_and_only_judged_pairs_move(votes, seed):
    prior = np.random.default_rng(seed).dirichlet(np.ones(3), 4)

    forwards, backwards = (
        Evidence(Answers.of(Answer(*each, 1) for each in order), prior)
        .weigh(prior)
        .likelihood((4, 3))
        for order in (votes, votes[::-1])
    )

    assert np.allclose(forwards, backwards, rtol=0.02)
    judged = {(image, proposed) for image, proposed, _, value in votes if value != DONT_KNOW}
    assert set(zip(*np.nonzero(forwards != 1), strict=True)) <= judged


def test_the_fit_follows_the_true_gradient():
    rng = np.random.default_rng(0)
    prior = rng.dirichlet(np.ones(3), 9)
    answers = Answers.of(
        Answer(*rng.integers(0, [9, 3, 5]), rng.choice([AGREE, DISAGREE]), 1) for _ in range(60)
    )
    evidence = Evidence(answers, prior)
    chance = prior.ravel()[evidence._pairs]

    cost, slope = (lambda terms, at=at: evidence._cost(terms, chance)[at] for at in (0, 1))

    assert check_grad(cost, slope, rng.normal(size=6)) < 1e-4
