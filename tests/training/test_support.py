import io

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from training.features.views import thumbnail
from training.images import open_image
from training.support import SupportSets


@given(
    st.lists(st.integers(-1, 5), min_size=2, max_size=40),
    st.integers(0, 5),
    st.integers(1, 6),
    st.integers(0, 999),
)
def test_groups_follow_the_paper(labels, proposed, size, seed):
    rng = np.random.default_rng(seed)
    labels, probabilities = np.array(labels), rng.dirichlet(np.ones(6))
    support = SupportSets(labels, 6, rng.random((len(labels), 256)), size, rng)

    question = support.question(0, proposed, probabilities)

    others = labels[1:]
    if proposed not in others:
        assert question is None
        return
    assert len(set(question.group_a)) == min(size, np.count_nonzero(others == proposed))
    assert set(labels[question.group_a]) == {proposed}
    likeliest = [each for each in np.argsort(-probabilities) if each != proposed and each in others]
    assert list(labels[question.group_b]) == question.rivals == likeliest[:size]
    assert 0 not in question.group_a + question.group_b


def test_examples_are_drawn_at_random():
    rng = np.random.default_rng(0)
    support = SupportSets(np.array([-1] + [0, 1] * 30), 2, rng.random((61, 256)), 3, rng)

    questions = [support.question(0, 0, np.array([0.6, 0.4])) for _ in range(300)]

    assert {row for q in questions for row in q.group_a + q.group_b} == set(range(1, 61))


def test_a_resized_copy_of_the_query_is_never_an_example(moths):
    query = open_image(moths.dataset.read(next(iter(moths.dataset.paths))), 448)
    saved = io.BytesIO()
    query.resize((150, 150)).save(saved, "JPEG", quality=60)
    thumbnails = np.vstack(
        [moths.features.thumbnails[:4], thumbnail(open_image(saved.getvalue(), 448))]
    )
    support = SupportSets(np.array([-1, 0, 0, 1, 0]), 2, thumbnails, 3, np.random.default_rng(0))

    assert sorted(support.question(0, 0, np.array([0.6, 0.4])).group_a) == [1, 2]
