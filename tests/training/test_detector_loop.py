from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.training.scenes import KINDS, scenes
from training.detectors import progress
from training.detectors.boxes import Patch, iou, overlap
from training.detectors.detector import Detector
from training.detectors.evidence import Evidence, Exemplar, Response, Round
from training.detectors.loop import advance
from training.detectors.settings import PAPER_RULE, RULES, Backbones, DetectorSettings
from training.errors import PoserError
from training.simulation.detection import HIT, Truth, play

POOL, NEW = (scenes(list(range(KINDS)) * 40, seed) for seed in (1, 2))
EXEMPLARS = POOL.exemplars(0)
DEFAULT = DetectorSettings()


def run(crowd="perfect", chosen=DEFAULT, truth=None, exemplars=EXEMPLARS, pool=POOL, most=600):
    return list(play(pool.patches, truth or pool.truth(0), exemplars, crowd, chosen, most))


def precision(step, images=NEW, kinds=(0,)):
    found = step.detector.detect(images.patches)
    return images.truth(*kinds).average_precision(found, images.patches.digests, HIT)


@pytest.fixture(scope="module")
def flawless():
    return run()


def test_the_crowd_improves_the_detector_on_new_images(flawless):
    first, last = precision(flawless[0][0]), precision(flawless[-1][0])

    assert last > max(first + 0.03, 0.9)
    assert precision(run("harsh")[-1][0]) > first


def test_verdicts_follow_a_flawless_crowd_and_rejected_patches_leave_the_top(flawless):
    step, truth = flawless[-1][0], POOL.truth(0)

    assert len(step.confirmed) > 25 and all(map(truth.is_match, step.confirmed))
    assert step.hard_negatives and not any(map(truth.is_match, step.hard_negatives))
    assert not set(step.hard_negatives) & {each.patch for each in step.top}
    assert step.warning is None


def test_scores_are_calibrated_on_new_images(flawless):
    found = flawless[-1][0].detector.detect(NEW.patches)
    scores = np.array([each.score for each in found])
    hits = np.array([NEW.truth(0).is_match(each.patch) for each in found])

    assert scores.sum() == pytest.approx(hits.sum(), rel=0.25)
    assert hits[scores > 0.8].mean() > 0.85 and hits[scores < 0.2].mean() < 0.1


def test_grids_hide_a_true_match_and_a_true_non_match(flawless):
    grids = [grid for step, _ in flawless for grid in step.grids]
    truth = POOL.truth(0)

    for grid in grids:
        checks = [tile for tile in grid.tiles if tile.known is not None]
        assert sorted(tile.known for tile in checks) == [False, True]
        assert all(truth.is_match(tile.patch) == tile.known for tile in checks)
        assert len(set(grid.tiles)) == len(grid.tiles) <= DEFAULT.grid_size
    assert len({[tile.known for tile in grid.tiles].index(True) for grid in grids}) > 1


def test_a_reliable_crowd_is_asked_less(flawless):
    noisy = run("noisy")

    assert [steps[1][0].grids[0].workers for steps in (flawless, noisy)] == [1, 2]
    assert flawless[-1][0].stop in (progress.NOTHING_TO_ASK, progress.CONVERGED)


def test_the_same_evidence_gives_the_same_step(flawless):
    step, rounds = flawless[1]

    again = advance(POOL.patches, Evidence(EXEMPLARS, rounds), DEFAULT, 480)

    assert again.detector.to_bytes() == step.detector.to_bytes()
    assert replace(again, detector=None) == replace(step, detector=None)


def test_images_can_be_added_between_rounds():
    half = replace(POOL, patches=POOL.patches.take(np.arange(80)))
    before, rounds = run(pool=half, chosen=DetectorSettings(max_rounds=1))[-1]

    after = advance(POOL.patches, Evidence(EXEMPLARS, rounds), DEFAULT)

    assert before.stop == progress.LAST_ROUND
    assert {each.patch for each in before.top[:10]} <= {each.patch for each in after.top}
    asked = {tile.patch.digest for grid in after.grids for tile in grid.tiles}
    assert asked - set(half.patches.digests)


def test_a_detector_that_is_started_again_has_all_its_rounds_anew(flawless):
    rounds = flawless[1][1]
    again = DetectorSettings(max_rounds=len(rounds), earlier_rounds=len(rounds))

    assert advance(POOL.patches, Evidence(EXEMPLARS, rounds), again, 600).grids


@settings(max_examples=15)
@given(st.integers(0, 150), st.sampled_from(RULES), st.integers(4, 30), st.sampled_from([None, 3]))
def test_grids_never_cost_more_than_is_left(left, rule, size, workers):
    chosen = DetectorSettings(rule, grid_size=size, workers=workers)

    step = advance(POOL.patches, Evidence(EXEMPLARS), chosen, left)

    assert sum(grid.cost for grid in step.grids) <= left
    assert all(len(grid.tiles) <= size for grid in step.grids)
    assert bool(step.grids) == (step.stop is None) == (left >= 4)


def test_the_papers_rule_shows_the_whole_top_and_learns_from_clicks_alone():
    paper = DetectorSettings(PAPER_RULE, top=30)
    (first, _), (second, rounds), *_ = run(chosen=paper)

    assert {tile.patch for tile in rounds[0].asked()} == {each.patch for each in first.top}
    assert second.hard_negatives and not any(map(POOL.truth(0).is_match, second.hard_negatives))
    # Had the crowd left every real patch unclicked, only the default rule would learn of it.
    kept = [
        replace(grid, responses=[Response("a", frozenset({known.index(False)}))])
        for grid in first.grids
        for known in [[tile.known for tile in grid.tiles]]
    ]
    weights = {
        rule: advance(POOL.patches, Evidence(EXEMPLARS, [Round(first.top, kept)]), chosen)
        .detector.poses[0]
        .weights
        for rule in RULES
        for chosen in [replace(paper, rule=rule)]
    }
    start = first.detector.poses[0].weights
    likeness = [np.corrcoef(start, weights[rule])[0, 1] for rule in RULES]
    assert likeness[0] < likeness[1] - 0.02


@pytest.mark.parametrize("responses", [[], [Response("idle", frozenset())]])
def test_a_round_without_earnest_answers_is_not_convergence(responses):
    first = advance(POOL.patches, Evidence(EXEMPLARS), DEFAULT)
    grids = [replace(grid, responses=responses) for grid in first.grids]

    step = advance(POOL.patches, Evidence(EXEMPLARS, [Round(first.top, grids)]), DEFAULT)

    assert step.stop is None
    assert not step.confirmed and not step.hard_negatives


def test_patches_that_only_a_careless_worker_saw_are_asked_again(flawless):
    step, rounds = flawless[1]
    careless = [replace(grid, responses=[Response("idle", frozenset())]) for grid in step.grids]
    last = Round(step.top, careless)
    unheard = {tile.patch for tile in last.asked()} - {tile.patch for tile in rounds[0].asked()}

    after = advance(POOL.patches, Evidence(EXEMPLARS, [*rounds, last]), DEFAULT)

    assert not unheard & {*after.confirmed, *after.hard_negatives}
    assert unheard & {tile.patch for grid in after.grids for tile in grid.tiles}


def test_the_loop_stops_when_the_top_detections_stay():
    everything = POOL.truth(*range(KINDS))

    step, rounds = run(chosen=DetectorSettings(top=160), truth=everything)[-1]

    tops = [{found.patch for found in each.top} for each in (*rounds, step)]
    *earlier, last = (len(after - before) for before, after in pairwise(tops))
    assert step.stop == progress.CONVERGED
    assert last <= 4 < min(earlier)


def test_each_pose_has_its_own_classifier_and_detections_do_not_overlap():
    pool, new = (scenes([0, KINDS, (0, KINDS), (), ()] * 15, seed) for seed in (3, 4))
    exemplars = pool.exemplars(0, pose="side") + pool.exemplars(KINDS, pose="front")
    step, _ = run(truth=pool.truth(0, KINDS), exemplars=exemplars, pool=pool)[-1]

    found = step.detector.detect(new.patches, least_score=0.5)

    for kind, pose in ((0, "side"), (KINDS, "front")):
        hits = [new.truth(kind).is_match(each.patch) for each in found if each.pose == pose]
        assert sum(hits) >= 27 and np.mean(hits) > 0.9
    for one, other in combinations(step.top, 2):
        if one.patch.digest == other.patch.digest:
            assert not overlap(np.array(one.patch.box), np.array(other.patch.box))


def test_a_part_is_found_twice_in_one_image(flawless):
    pairs = scenes([(0, 0)] * 10, seed=5)

    found = flawless[-1][0].detector.detect(pairs.patches)

    best = [
        max(iou(np.array(x.patch.box), np.array(part.box)) for x in found if x.patch[0] == part[0])
        for _, part in pairs.parts
    ]
    assert np.mean(np.array(best) > 0.5) >= 0.9


def test_background_images_teach_and_are_never_searched():
    backgrounds = [patch.digest for kind, patch in POOL.parts[:80] if kind]

    plain, step = (
        advance(POOL.patches, Evidence(EXEMPLARS, (), x), DEFAULT) for x in ([], backgrounds)
    )

    tiles = [tile for grid in step.grids for tile in grid.tiles]
    assert all((tile.patch.digest in backgrounds) == (tile.known is False) for tile in tiles)
    assert not {each.patch.digest for each in step.top} & set(backgrounds)
    assert precision(step) > precision(plain)


def test_a_detector_that_finds_nothing_has_stalled():
    only = Truth({each.patch.digest: [each.patch] for each in EXEMPLARS})

    assert run(truth=only)[-1][0].warning == progress.STALLED


def test_a_crowd_that_confirms_something_else_is_drift():
    mistaken = Truth({**POOL.truth(1).boxes, **{x.patch.digest: [x.patch] for x in EXEMPLARS}})

    assert run(truth=mistaken)[-1][0].warning == progress.DRIFTED


def test_a_saved_detector_finds_the_same(flawless, tmp_path):
    detector, file = flawless[-1][0].detector, tmp_path / "detector.safetensors"
    file.write_bytes(detector.to_bytes())

    assert Detector.load(file).detect(NEW.patches) == detector.detect(NEW.patches)
    with pytest.raises(PoserError, match="not from the backbones"):
        detector.detect(replace(NEW.patches, backbones=Backbones.of(["resnet18.a1_in1k"])))
    file.write_bytes(detector.to_bytes()[:-9])
    with pytest.raises(PoserError, match="not a detector"):
        Detector.load(file)
    with pytest.raises(PoserError, match="Cannot read"):
        Detector.load(tmp_path / "absent")


@pytest.mark.parametrize(
    ("box", "message"),
    [
        (None, "no exemplar"),
        ((200, 0, 41, 30), "reaches outside image .* 240 × 240"),
        ((-1, 0, 30, 30), "reaches outside"),
        ((0, 0, 0, 30), "is empty"),
    ],
)
def test_bad_exemplars_are_refused(box, message):
    exemplars = [Exemplar(Patch(POOL.patches.digests[0], *box))] if box else []

    with pytest.raises(PoserError, match=message):
        advance(POOL.patches, Evidence(exemplars), DEFAULT)


def test_an_image_smaller_than_a_patch_is_passed_over_or_refused():
    sizes = POOL.patches.sizes.copy()
    sizes[1] = 10, 300
    patches = replace(POOL.patches, sizes=sizes)

    step = advance(patches, Evidence(EXEMPLARS), DEFAULT)

    assert patches.digests[1] not in {each.patch.digest for each in step.top}
    with pytest.raises(PoserError, match="10 × 300 pixels, smaller than a patch"):
        step.detector.detect(patches)
    with pytest.raises(PoserError, match="smaller than a patch"):
        advance(patches, Evidence([Exemplar(Patch(patches.digests[1], 0, 0, 5, 5))]), DEFAULT)


@pytest.mark.parametrize("images", [1, 2, 5])
@pytest.mark.parametrize("box", [(0, 0, 240, 240), (5, 5, 1, 1), (0, 20, 240, 30)])
def test_one_odd_exemplar_among_few_images_still_ends(images, box):
    few = scenes([0] * images)
    exemplar = Exemplar(Patch(few.patches.digests[0], *box))

    step, _ = run(exemplars=[exemplar], pool=few)[-1]

    assert step.stop and all(0 <= each.score <= 1 for each in step.top)
