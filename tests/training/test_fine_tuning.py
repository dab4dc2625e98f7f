import io
import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from torchvision.transforms.v2 import functional

from tests.support import BACKBONE
from tests.training.conftest import generated_features, seeded_state
from tests.training.test_features import save_untrained
from training.arrays import one_hot
from training.features.backbones import load_backbone
from training.features.library import Library
from training.fine_tuning import trainer
from training.fine_tuning.examples import Batch, Examples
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


def test_a_resumed_run_ends_where_an_unbroken_one_does(moths, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "EPOCHS", 3)
    weights = np.random.default_rng(0).normal(size=(512, 2)).astype(np.float32)
    lesson = trainer.Lesson(
        list(moths.dataset.paths)[:18], [0, 1] * 9, np.zeros(512, np.float32), weights
    )

    def train(name, carry_on):
        arguments = f"{BACKBONE}@64", lesson, moths.dataset.read, tmp_path / name, "cpu"
        return trainer.train(*arguments, carry_on)

    assert train("unbroken", lambda *_: True)
    assert not train("resumed", lambda *_: False)
    monkeypatch.setattr(trainer, "_CHECKPOINT_SECONDS", 0)
    epochs = []
    with pytest.raises(ZeroDivisionError):
        train("resumed", lambda done, total: 1 / (total - done))
    assert train("resumed", lambda done, total: epochs.append(done))

    assert epochs == [3]
    unbroken, resumed = (
        load_file(tmp_path / name / "model.safetensors") for name in ("unbroken", "resumed")
    )
    torch.testing.assert_close(resumed, unbroken, rtol=0, atol=1e-6)


def test_images_are_altered_as_torchvision_would():
    crops = torch.randint(256, (1, 3, 32, 32), generator=torch.Generator().manual_seed(0))
    mirror, jitter = torch.tensor([[[-1.0, 0, 0], [0, 1, 0]]]), torch.tensor([[1.2, 0.8, 1.1]])

    altered = Batch(crops.byte(), mirror, jitter, torch.zeros(1)).altered()

    expected = functional.adjust_brightness(crops.flip(3) / 255, 1.2)
    expected = functional.adjust_saturation(functional.adjust_contrast(expected, 0.8), 1.1)
    torch.testing.assert_close(altered, expected, rtol=0, atol=1e-3)


def test_each_epoch_shows_every_image_once_with_its_own_label():
    def read(digest):
        Image.new("L", (60, 20), int(digest)).save(saved := io.BytesIO(), "PNG")
        return saved.getvalue()

    examples = Examples([str(each) for each in range(20)], range(20), read, 8)

    batches = list(examples.batches(range(2), pinned=False))

    labels = torch.cat([each.labels for each in batches]).view(2, 20)
    assert all(torch.equal(each.crops[:, 0, 4, 4].long(), each.labels) for each in batches)
    assert labels.sort().values.tolist() == [list(range(20))] * 2
    assert not torch.equal(*labels)
