import hashlib
import io
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.support import BACKBONE
from tests.training.scenes import CELL, scenes
from training.arrays import unit_rows
from training.detectors.boxes import SMALLEST_PATCH, Detection, Patch, iou, whole_box
from training.detectors.library import PatchLibrary
from training.detectors.settings import Backbones
from training.detectors.windows import windows
from training.simulation.detection import Truth

sides = st.integers(SMALLEST_PATCH, 6000)


@given(sides, sides, st.floats(0.1, 10))
def test_windows_lie_inside_their_image(width, height, aspect):
    (boxes,) = windows(np.array([[width, height]]), aspect)

    assert boxes[:, :2].min() == 0 and boxes[:, 2:].min() >= SMALLEST_PATCH
    assert list((boxes[:, :2] + boxes[:, 2:]).max(axis=0)) == [width, height]


@given(st.integers(35, 300), st.floats(0, 1), st.floats(0, 1))
def test_some_window_is_near_any_square(side, across, down):
    box = np.array([across * (400 - side), down * (300 - side), side, side])

    assert iou(windows(np.array([[400, 300]]), 1)[0], box).max() > 0.5


def test_a_drawn_box_is_rounded_to_pixels():
    assert whole_box((-0.2, 1.5, 100.4, 10), (100, 50), "it") == (0, 2, 100, 10)
    assert whole_box((11, 0, 90, 10), (100, 50), "it", slack=1.5) == (11, 0, 89, 10)


def test_a_patch_is_the_mean_of_its_cells_by_area():
    patches = scenes([0]).patches
    box = np.array([[2 * CELL, CELL, 1.5 * CELL, CELL]], int)

    expected = patches.cells[0, 1, 2] + 0.5 * patches.cells[0, 1, 3]
    assert patches.inside(np.array([0]), box)[0] == pytest.approx(unit_rows(expected), abs=1e-5)


def test_average_precision_judges_each_image_by_its_best_patch():
    truth = Truth({name: [Patch(name, 0, 0, 10, 10)] for name in "abc"})
    found = [("a", 0), ("x", 0), ("b", 50), ("b", 0), ("c", 4)]
    detections = [Detection(Patch(name, x, 0, 10, 10), 0.5, "") for name, x in found]

    assert truth.average_precision(detections, "abcx", 0.3) == pytest.approx((1 + 2 / 4) / 3)
    assert truth.average_precision(detections, "abcx", 0.5) == pytest.approx(1 / 3)


def test_patches_are_computed_once_resumably_and_upright(tmp_path):
    files = {}
    for number in range(5):
        stream, exif = io.BytesIO(), Image.Exif()
        exif[0x0112] = 6  # stored on its side
        Image.linear_gradient("L").resize((1000 + number, 900)).save(stream, "JPEG", exif=exif)
        files[hashlib.sha256(stream.getvalue()).hexdigest()] = stream.getvalue()
    keys, reads, reports = list(files), [], []
    library = PatchLibrary(tmp_path, Backbones.of([f"{BACKBONE}@96"]))

    def read(key):
        reads.append(key)
        return files[key]

    def stop(done, total):
        reports.append((done, total))
        return False

    library.complete(keys[:1], read, "cpu")
    first = library.load(keys[:1])
    while not library.complete(keys, read, "cpu", stop):
        assert library.missing(keys) and len(reports) < 10

    patches = library.load(keys)
    assert len(reports) > 1 and reports == sorted(set(reports)) and reports[-1] == (10, 10)
    assert reads.count(keys[0]) == 2  # for its context and for its cells
    assert patches.sizes.tolist() == [[900, 1000 + number] for number in range(5)]
    assert patches.cells.dtype == np.int8 and (patches.cells[0] == first.cells[0]).all()


def test_the_loop_imports_neither_torch_nor_the_truth():
    code = "import sys, training.detectors.loop, training.detectors.library; print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert "training.detectors.loop" in loaded
    assert not {"torch", "training.simulation"} & set(loaded)
