import numpy as np

from training.detectors.boxes import Patch
from training.detectors.evidence import Grid, Response, Round, Tile
from training.detectors.votes import Votes

# Ten patches, of which the even ones match, and then the two checks.
IS_MATCH = np.array([True, False] * 6)
RIGHT = frozenset(np.flatnonzero(~IS_MATCH).tolist())


def grid(number, **clicks):
    known = [None] * 10 + [True, False]
    tiles = [Tile(Patch(str(number), x, 0, 20, 20), known=each) for x, each in enumerate(known)]
    return Grid(tiles, len(clicks), [Response(*each) for each in clicks.items()])


def tally(*grids):
    return Votes([Round([], grids)]).tally()


def test_clicking_nothing_or_everything_counts_for_nothing():
    found = tally(grid(0, idle=frozenset(), eager=frozenset(range(12))), grid(1, good=RIGHT))

    assert not found.support[:10].any()
    assert list(found.support[10:] > 0) == list(IS_MATCH[:10])
    for name in ("idle", "eager"):
        rates = found.workers[name]
        assert (rates.blanket_grids, rates.checks, rates.checks_passed, rates.weight) == (
            1,
            2,
            1,
            0,
        )
    assert found.workers["good"].checks_passed == 2


def test_a_careful_worker_outweighs_one_who_clicks_at_random():
    rng = np.random.default_rng(0)
    guesses = [frozenset(rng.choice(12, 6, replace=False).tolist()) for _ in range(20)]

    found = tally(*(grid(n, good=RIGHT, random=each) for n, each in enumerate(guesses)))

    assert list(found.support > 0) == list(IS_MATCH[:10]) * 20
    assert found.workers["good"].weight > 4 * found.workers["random"].weight


def test_several_workers_outvote_one_slip():
    found = tally(grid(0, first=RIGHT, second=RIGHT, third=RIGHT | {0}))

    assert 0 < found.support[0] < found.support[2]


def test_one_worker_counts_once_however_often_they_see_a_patch():
    twice = tally(grid(0, a=RIGHT), grid(0, a=RIGHT)).support[0]
    two_people = tally(grid(0, a=RIGHT), grid(0, b=RIGHT)).support[0]

    assert two_people > 1.8 * twice


def test_no_answers_give_an_empty_tally():
    found = tally(grid(0))

    assert not len(found.support) and not found.workers
