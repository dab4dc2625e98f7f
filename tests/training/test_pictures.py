"""The cropping that a GPU does, run here on the CPU and held against Pillow's."""

import numpy as np
import pytest
import torch
from PIL import Image

from tests.support import BACKBONE
from training.features import extraction, views
from training.features.library import Library
from training.features.pictures import DevicePictures, PillowPictures, pack

CPU = torch.device("cpu")


def noise(rng, width, height):
    """Short of black and white: where overshoot is clipped depends on the order of the passes."""
    return Image.fromarray(rng.integers(50, 206, (height, width, 3), np.uint8))


@pytest.mark.parametrize("seed", range(5))
def test_crops_and_thumbnails_are_pillows_whatever_shares_the_sheet(seed):
    rng = np.random.default_rng(seed)
    images = [noise(rng, *rng.integers(1, 160, 2)) for _ in range(7)]
    slots = pack(images[:3], pinned=False) + pack(images[3:], pinned=False)
    boxes = np.hstack([rng.uniform(-0.1, 0.4, (5, 2)), rng.uniform(0.6, 1.1, (5, 2))])

    ours, pillows = DevicePictures(slots[1:6], CPU), PillowPictures(images[1:6])

    difference = ours.crops(boxes, 48).float() - pillows.crops(boxes, 48)
    assert difference.abs().max() <= 2
    assert difference.mean().abs() < 0.05
    assert np.abs(ours.thumbnails - pillows.thumbnails).max() <= 2


def test_a_panorama_is_narrowed_and_keeps_its_shape():
    panorama = noise(np.random.default_rng(0), 20, 4).resize((9000, 40))
    slots = pack([panorama], pinned=False)

    ours, pillows = DevicePictures(slots, CPU), PillowPictures([panorama])

    assert slots[0].sheet.shape[2] <= 2048
    assert ours.sizes.tolist() == [[9000, 40]]
    whole = views.WHOLE[None]
    assert (ours.crops(whole, 32).float() - pillows.crops(whole, 32)).abs().max() <= 2


def test_the_gpus_route_stores_the_same_features(moths, tmp_path, monkeypatch):
    monkeypatch.setattr(extraction, "_crops_on", lambda device: True)
    monkeypatch.setattr(extraction, "_SHEET_IMAGES", 2)
    monkeypatch.setattr(extraction, "_GPU_BATCH", 4)
    keys, library = list(moths.dataset.paths)[:7], Library(tmp_path, [BACKBONE])

    assert library.complete(keys, moths.dataset.read, "cpu")

    found, expected = library.load(keys), moths.features.take(np.arange(7))
    assert (found.embeddings[0] * expected.embeddings[0]).sum(axis=1).min() > 0.99
    assert np.abs(found.boxes[0] - expected.boxes[0]).max() < 0.05
