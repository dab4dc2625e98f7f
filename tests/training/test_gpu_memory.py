"""A stand-in for a small GPU: the real model, which refuses more than so many images at once."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from timm.models import ResNet

from tests.support import BACKBONE
from tests.training.conftest import seeded_state
from training.errors import PoserError
from training.explanations import explain
from training.features import views
from training.features.backbones import load_backbone
from training.features.library import Library
from training.features.memory import BatchLimit
from training.fine_tuning import gradients, trainer
from training.strategies import STRATEGIES


@pytest.fixture
def fit_only(monkeypatch):
    load_backbone(BACKBONE, "cpu")
    forward, refused = ResNet.forward_features, []

    def limit(most):
        def limited(model, images):
            if len(images) > most:
                refused.append(len(images))
                raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
            return forward(model, images)

        monkeypatch.setattr(ResNet, "forward_features", limited)
        return refused

    return limit


@pytest.fixture
def jobs(moths, tmp_path_factory, monkeypatch):
    """Each returns one row of numbers for each image or layer."""
    monkeypatch.setattr(trainer, "EPOCHS", 2)
    monkeypatch.setattr(gradients, "fastest_dtype", lambda device: torch.float32)
    keys, read = list(moths.dataset.paths)[:5], moths.dataset.read
    head = STRATEGIES["supervised"].believe(seeded_state(moths.features, moths.dataset.truth)).head

    def features():
        library = Library(tmp_path_factory.mktemp("features"), [BACKBONE])
        library.complete(keys, read, "cpu")
        return library.load(keys).embeddings[0]

    def outlines():
        images, known = [views.decode(read(key)) for key in keys], moths.features.take(np.arange(5))
        classes = [[row % 4, (row + 1) % 4] for row in range(5)]
        explained = explain(head, [BACKBONE], "cpu", images, known, classes)
        return np.array([each.masks.ravel() for each in explained], float)

    def tuning():
        folder = tmp_path_factory.mktemp("tuned")
        lesson = trainer.Lesson(keys, [0, 1, 2, 3, 0], head.centres[0], head.weights[0])
        trainer.train(f"{BACKBONE}@64", lesson, read, folder, "cpu", lambda *_: True)
        base = trainer.load_pretrained(trainer.BackboneName.parse(BACKBONE)).state_dict()
        tuned, name = load_file(folder / "model.safetensors"), "layer4.1.conv2.weight"
        return (tuned[name] - base[name]).reshape(1, -1).numpy()

    return {"features": features, "outlines": outlines, "tuning": tuning}


@pytest.mark.parametrize(
    ("job", "most", "alike"), [("features", 1, 0.99), ("outlines", 2, 0.9), ("tuning", 2, 0.999)]
)
def test_a_smaller_batch_gives_the_same_result(jobs, fit_only, job, most, alike):
    expected = torch.tensor(jobs[job]())
    refused = fit_only(most)

    found = torch.tensor(jobs[job]())

    assert refused
    assert len(refused) == len(set(refused)), "a size that failed was tried again"
    assert torch.cosine_similarity(found, expected).min() > alike


@pytest.mark.parametrize("job", ["features", "outlines", "tuning"])
def test_too_little_for_one_image_is_a_clear_failure(jobs, fit_only, job):
    refused = fit_only(0)

    with pytest.raises(PoserError, match=r"too little free memory .* even one image at a time"):
        jobs[job]()

    assert refused[-1] == 1


def test_a_backbone_that_does_not_fit_is_named(fit_only):
    load_backbone.cache_clear()
    fit_only(0)

    with pytest.raises(PoserError, match=f"too little free memory to load {BACKBONE}"):
        load_backbone(BACKBONE, "cpu")


@given(st.integers(1, 600), st.integers(1, 600), st.integers(1, 600))
def test_every_row_is_done_once_and_in_order(count, start, fits):
    def work(parts):
        rows = [list(range(count))[part] for part in parts]
        if max(map(len, rows)) > fits:
            raise RuntimeError("MPS backend out of memory (MPS allocated: 9 GB)")
        return [row for part in rows for row in part]

    assert BatchLimit(start, "count").attempt(count, work) == list(range(count))


def test_another_error_is_not_taken_for_want_of_memory():
    limit = BatchLimit(8, "multiply")

    with pytest.raises(RuntimeError, match="size"):
        limit.attempt(8, lambda parts: torch.ones(2) @ torch.ones(3))

    assert limit.size == 8
