from dataclasses import replace

import numpy as np
import pytest
from matplotlib.path import Path
from PIL import Image

from tests.support import BACKBONE
from tests.training.conftest import seeded_state
from training.explanations import MASK_SIDE, Explanation, explain, insecurity, separation
from training.features.backbones import load_backbone
from training.features.extraction import _look_twice
from training.features.library import Features
from training.features.pictures import PillowPictures
from training.images import open_image
from training.strategies import STRATEGIES


@pytest.fixture(scope="module")
def head(moths):
    state = seeded_state(moths.features, moths.dataset.truth, seeds=15)
    return STRATEGIES["supervised"].believe(state).head


@pytest.fixture(scope="module")
def pictures(moths):
    return [open_image(moths.dataset.read(key), 448) for key in list(moths.dataset.paths)[:8]]


def explained(head, pictures, classes, rule=insecurity):
    rows = _look_twice(load_backbone(BACKBONE, "cpu"), PillowPictures(pictures))
    features = Features([rows.embeddings], [rows.boxes], rows.thumbnails)
    return explain(head, [BACKBONE], "cpu", pictures, features, classes, rule)


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


def test_a_mask_changes_with_the_rival_class(head, pictures):
    masks = [each.masks for each in explained(head, pictures, [[0, 1, 2, 1]] * 8)]

    assert all(np.array_equal(each[0], each[2]) for each in masks)
    assert np.mean([overlap(each[0], each[1]) for each in masks]) < 0.7


def test_a_mask_changes_with_the_classifier(head, pictures):
    other = replace(head, weights=[np.roll(head.weights[0], 1, axis=0)])

    ours, theirs = (explained(each, pictures, [[0, 1]] * 8) for each in (head, other))

    assert np.mean([overlap(a.masks, b.masks) for a, b in zip(ours, theirs, strict=True)]) < 0.7


def test_there_is_one_mask_for_each_rival(head, pictures):
    explanations = explained(head, pictures[:3], [[0, 1, 2, 3], [2, 0], [1]])

    assert [len(each.masks) for each in explanations] == [3, 1, 0]
    assert explanations[2].outline() == []


@pytest.mark.parametrize("left", [0, 500])
def test_the_outline_follows_the_subject(head, pictures, left):
    scenes = [Image.new("RGB", (948, 448), (100, 110, 90)) for _ in pictures]
    for scene, moth in zip(scenes, pictures, strict=True):
        scene.paste(moth, (left, 0))

    outlines = [each.outline() for each in explained(head, scenes, [[0, 1, 2, 3]] * 8)]

    across = 948 * np.array([x for outline in outlines for polygon in outline for x, _ in polygon])
    assert np.mean((across >= left) & (across <= left + 448)) > 0.8


def test_the_outline_encloses_the_union_of_the_masks():
    masks = np.zeros((2, MASK_SIDE, MASK_SIDE), bool)
    masks[0, :14, :14] = masks[1, 28:42, 42:] = True

    outline = Explanation(masks, np.array([0.5, 0, 1, 0.5])).outline()

    points = [(0.56, 0.06), (0.94, 0.31), (0.75, 0.25)]
    assert [sum(Path(each).contains_point(point) for each in outline) for point in points] == [
        1,
        1,
        0,
    ]


def test_what_separates_two_classes_is_not_what_they_share(head, pictures):
    shared, separating = (
        explained(head, pictures, [[0, 1]] * 8, rule) for rule in (insecurity, separation)
    )

    assert all(each.masks.any() for each in separating)
    assert (
        np.mean([overlap(a.masks, b.masks) for a, b in zip(shared, separating, strict=True)]) < 0.5
    )
