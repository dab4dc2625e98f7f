"""Gradient descent on a backbone, with checkpoints between epochs."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save
from timm.models import group_parameters
from timm.models._hub import save_config_for_hf
from torch import Tensor, nn
from torch.nn.functional import normalize
from tqdm import tqdm

from training.arrays import Floats
from training.disk import write_whole
from training.features.backbones import set_input_size
from training.features.devices import pick_device
from training.features.memory import needing_memory
from training.features.names import WEIGHTS_FILE, BackboneName
from training.features.weights import load_pretrained
from training.fine_tuning.examples import BATCH, Examples
from training.fine_tuning.gradients import Gradients

EPOCHS = 6
_BACKBONE_RATE, _HEAD_RATE = 5e-5, 1e-3
# Early layers see edges and textures, which a few hundred noisy labels can only make worse.
_FROZEN_SHARE = 0.5
# On a GPU, a checkpoint can take longer than the epoch that it would save.
_CHECKPOINT_SECONDS = 20
_MOMENTS = ("exp_avg", "exp_avg_sq")


@dataclass(frozen=True)
class Lesson:
    digests: Sequence[str]
    labels: Sequence[int]
    # The classifier so far, on this backbone. A random head's first steps would wreck it.
    centre: Floats
    weights: Floats


class _Network(nn.Module):
    def __init__(self, backbone: Any, lesson: Lesson) -> None:
        super().__init__()
        self.backbone = backbone
        self.mean, self.std = (
            nn.Buffer(torch.tensor(backbone.pretrained_cfg[key])[:, None, None])
            for key in ("mean", "std")
        )
        self.centre = nn.Parameter(torch.tensor(lesson.centre), requires_grad=False)
        self.weights = nn.Parameter(torch.tensor(lesson.weights))

    def forward(self, images: Tensor) -> Tensor:
        images = ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
        return normalize(normalize(self.backbone(images).float()) - self.centre) @ self.weights


@needing_memory("fine-tune this backbone")
def train(
    base: str,
    lesson: Lesson,
    read: Callable[[str], bytes],
    folder: Path,
    device_name: str,
    carry_on: Callable[[int, int], bool],
) -> bool:
    """Leaves a timm weights folder. Returns False if it stopped early; a second call resumes."""
    device, name = pick_device(device_name), BackboneName.parse(base)
    backbone = load_pretrained(name)
    pixels = set_input_size(backbone, name.pixels)
    _freeze_early_layers(backbone)
    # eval(): small batches of noisy labels must not move the batch statistics.
    network = _Network(backbone, lesson).to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
    # The head comes first, as a module's own parameters do.
    trained = {key: each for key, each in network.named_parameters() if each.requires_grad}
    head, *layers = parameters = list(trained.values())
    optimiser = torch.optim.AdamW([{"params": [head]}, {"params": layers}], fused=True)
    checkpoint = folder / "checkpoint.safetensors"
    first_epoch = _restore(load_file(checkpoint) if checkpoint.exists() else {}, trained, optimiser)

    gradients, epochs = Gradients(network, device), range(first_epoch, EPOCHS)
    examples = Examples(lesson.digests, lesson.labels, read, pixels)
    steps, saved_at = math.ceil(len(lesson.labels) / BATCH), time.monotonic()
    with closing(examples.batches(epochs, pinned=device.type == "cuda")) as batches:
        for epoch in tqdm(epochs, "Fine-tuning", unit="epoch", delay=1):
            for step, batch in enumerate(islice(batches, steps), start=epoch * steps):
                _set_rates(optimiser, step, steps)
                gradients.compute(batch)
                gradients.scaler.unscale_(optimiser)
                nn.utils.clip_grad_norm_(parameters, 1)
                gradients.scaler.step(optimiser)
                gradients.scaler.update()
            stops = not carry_on(epoch + 1, EPOCHS) and epoch + 1 < EPOCHS
            if stops or time.monotonic() - saved_at >= _CHECKPOINT_SECONDS:
                _save_checkpoint(checkpoint, trained, optimiser, epoch + 1)
                saved_at = time.monotonic()
            if stops:
                return False

    backbone.pretrained_cfg = {**backbone.pretrained_cfg, "input_size": (3, pixels, pixels)}
    folder.mkdir(parents=True, exist_ok=True)
    save_config_for_hf(backbone, str(folder / "config.json"))
    _save_tensors(folder / WEIGHTS_FILE, backbone.state_dict())
    checkpoint.unlink(missing_ok=True)
    return True


def _set_rates(optimiser: torch.optim.Optimizer, step: int, steps: int) -> None:
    """One epoch of warming up, under a cosine."""
    factor = min(1, (step + 1) / steps) * (1 + math.cos(math.pi * step / (EPOCHS * steps))) / 2
    for group, rate in zip(optimiser.param_groups, (_HEAD_RATE, _BACKBONE_RATE), strict=True):
        group["lr"] = rate * factor


def _freeze_early_layers(backbone: nn.Module) -> None:
    layers = group_parameters(backbone, backbone.group_matcher(), return_values=True)  # type: ignore[operator]
    for depth in sorted(layers)[: int(_FROZEN_SHARE * len(layers))]:
        for parameter in layers[depth]:
            parameter.requires_grad_(False)


def _save_checkpoint(
    file: Path, trained: dict[str, nn.Parameter], optimiser: torch.optim.Optimizer, epochs: int
) -> None:
    tensors = {"epochs": torch.tensor(epochs)}
    for key, parameter in trained.items():
        tensors[key] = parameter.detach()
        tensors |= {f"{key}/{part}": each for part, each in optimiser.state[parameter].items()}
    _save_tensors(file, tensors)


def _restore(
    saved: dict[str, Tensor], trained: dict[str, nn.Parameter], optimiser: torch.optim.Optimizer
) -> int:
    """Returns the epochs done. The optimiser's memory is taken now, so batches fit round it."""
    state = {}
    for number, (key, parameter) in enumerate(trained.items()):
        parameter.data.copy_(saved.get(key, parameter.data))
        state[number] = {"step": saved.get(f"{key}/step", torch.tensor(0.0))}
        for part in _MOMENTS:
            # Laid out like the parameter: the fused optimiser walks their memory side by side.
            moment = saved.get(f"{key}/{part}", torch.tensor(0.0))
            state[number][part] = torch.empty_like(parameter).copy_(moment)
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
    return int(saved.get("epochs", 0))


def _save_tensors(file: Path, tensors: dict[str, Tensor]) -> None:
    write_whole(file, save({key: each.cpu().contiguous() for key, each in tensors.items()}))
