import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from tests.support import BACKBONE
from tests.training.conftest import generated_features, seeded_state
from tests.training.test_features import save_untrained
from training.arrays import one_hot
from training.features.backbones import load_backbone
from training.features.library import Library
from training.fine_tuning import trainer
from training.fine_tuning.trial import Finding, Score, Trial
from training.strategies import STRATEGIES


def test_a_trial_resumes_trains_on_no_judge_and_changes_only_the_later_layers(
    moths, tmp_path, monkeypatch
):
    monkeypatch.setattr(trainer, "EPOCHS", 2)
    state, digests = seeded_state(moths.features, moths.dataset.truth, 8), list(moths.dataset.paths)

    def features_by(names):
        return moths.dataset.features(Library(moths.cache, names), "cpu")

    trial = Trial(
        STRATEGIES["adaptive"], state, digests, [BACKBONE], moths.dataset.read, features_by, "cpu"
    )
    epochs = []

    assert trial.run(tmp_path, lambda done, total: epochs.append(done)) is None
    finding = trial.run(tmp_path, lambda done, total: epochs.append(done))

    assert epochs == [1, 2]
    taught = json.loads((tmp_path / "lesson.json").read_text())["digests"]
    assert not state.is_trusted[np.isin(digests, taught)].any()
    assert finding.judges == 32
    tuned, base = (
        load_file(tmp_path / "model.safetensors"),
        trainer.load_pretrained(trainer.BackboneName.parse(BACKBONE)).state_dict(),
    )
    changed = {name.split(".")[0] for name in base if not torch.equal(base[name], tuned[name])}
    assert "layer4" in changed
    assert not changed & {"conv1", "layer1"}


def test_a_transformer_tuned_at_another_size_loads_again(moths, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "EPOCHS", 1)
    base = save_untrained("test_vit", tmp_path / "base") + "@96"
    weights = np.random.default_rng(0).normal(size=(64, 2)).astype(np.float32)
    lesson = trainer.Lesson(
        list(moths.dataset.paths)[:4], [0, 1, 0, 1], np.zeros(64, np.float32), weights
    )

    assert trainer.train(
        base, lesson, moths.dataset.read, tmp_path / "tuned", "cpu", lambda *_: True
    )

    assert load_backbone(f"{tmp_path / 'tuned'}@96", "cpu").pixels == 96


@pytest.mark.parametrize("name", ["adaptive", "supervised"])
def test_a_backbone_that_memorised_wrong_labels_does_not_pass_them_on(name):
    features, truth = generated_features([60] * 4, noises=(0.6, 0.6))
    taught = (np.arange(240) % 3 == 0) & ~seeded_state(features, truth).is_trusted
    lookalikes = one_hot((truth + 1) % 4, 4) @ np.array(
        [features.embeddings[1][truth == c].mean(0) for c in range(4)]
    )
    features.embeddings[1][taught] = 3 * lookalikes[taught]

    labels = STRATEGIES[name].believe(seeded_state(replace(features, taught=taught), truth)).labels

    assert (labels == truth)[taught].mean() > 0.75


def test_only_a_real_improvement_is_kept():
    kept = [
        Finding("", 9, Score(0.8, 0.5), Score(*after)).is_better
        for after in [(0.85, 0.4), (0.75, 0.4), (0.8, 0.5)]
    ]

    assert kept == [True, False, False]
