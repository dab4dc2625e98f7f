import numpy as np

from training.arrays import unit_rows
from training.classifier import NO_LABEL
from training.features.library import Features
from training.settings import Settings
from training.space import Space
from training.state import Answers, State


def generated_features(sizes, noises=(1.0,), seed=0):
    """Gaussian classes of these sizes, as seen by one backbone for each level of noise."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    embeddings = [
        unit_rows(
            0.4 * rng.normal(size=(len(sizes), 32))[truth]
            + noise * rng.normal(size=(len(truth), 32))
        ).astype(np.float32)
        for noise in noises
    ]
    boxes = [np.tile([0.0, 0, 1, 1], (len(truth), 1))] * len(noises)
    return Features(embeddings, boxes, rng.random((len(truth), 256))), truth


def seeded_state(features, truth, seeds=5, **settings):
    trusted = np.full_like(truth, NO_LABEL)
    for category in np.unique(truth):
        trusted[np.flatnonzero(truth == category)[:seeds]] = category
    return State(Space(features), truth.max() + 1, trusted, Answers.of([]), Settings(**settings), 0)
