"""Gradient descent on a backbone, with a checkpoint after every epoch."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from timm.models import group_parameters
from timm.models._hub import save_config_for_hf
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize
from torchvision.transforms import v2
from tqdm import tqdm

from training.arrays import Floats, chunks
from training.disk import write_whole
from training.features import views
from training.features.backbones import set_input_size
from training.features.devices import fastest_dtype, pick_device
from training.features.names import WEIGHTS_FILE, BackboneName
from training.features.weights import load_pretrained
from training.images import open_image

EPOCHS = 6
_BATCH = 16
_BACKBONE_RATE, _HEAD_RATE = 5e-5, 1e-3
_SMOOTHING = 0.1
# Early layers see edges and textures, which a few hundred noisy labels can only make worse.
_FROZEN_SHARE = 0.5


@dataclass(frozen=True)
class Lesson:
    digests: Sequence[str]
    labels: Sequence[int]
    # The classifier so far, on this backbone. A random head's first steps would wreck it.
    centre: Floats
    weights: Floats


class _Network(nn.Module):
    def __init__(self, backbone: nn.Module, lesson: Lesson) -> None:
        super().__init__()
        self.backbone = backbone
        self.centre = nn.Parameter(torch.tensor(lesson.centre), requires_grad=False)
        self.weights = nn.Parameter(torch.tensor(lesson.weights))

    def forward(self, images: Tensor) -> Tensor:
        return normalize(normalize(self.backbone(images).float()) - self.centre) @ self.weights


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
    network = _Network(backbone, lesson).to(device).eval()
    trained = {key: each for key, each in network.named_parameters() if each.requires_grad}
    groups = [
        {"params": [each], "lr": _HEAD_RATE if key == "weights" else _BACKBONE_RATE}
        for key, each in trained.items()
    ]
    optimiser = torch.optim.AdamW(groups)
    rates = [group["lr"] for group in optimiser.param_groups]
    checkpoint = folder / "checkpoint.safetensors"
    first_epoch = _restore(checkpoint, trained, optimiser) if checkpoint.exists() else 0

    dtype = fastest_dtype(device)
    if device.type == "cuda" and dtype == torch.float32:
        dtype = torch.float16
    scaler = torch.GradScaler(device.type, enabled=dtype == torch.float16)
    augment = _augmentation(pixels, backbone.pretrained_cfg)
    labels = torch.tensor(lesson.labels)

    def example(row: int) -> Tensor:
        return augment(open_image(read(lesson.digests[row]), views.DECODE_PIXELS))

    steps = math.ceil(len(labels) / _BATCH)
    with ThreadPoolExecutor() as pool:
        for epoch in tqdm(range(first_epoch, EPOCHS), "Fine-tuning", unit="epoch", delay=1):
            order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(epoch))
            for step, rows in enumerate(chunks(order.tolist(), _BATCH), start=epoch * steps):
                # One epoch of warming up, under a cosine.
                factor = (
                    min(1, (step + 1) / steps)
                    * (1 + math.cos(math.pi * step / (EPOCHS * steps)))
                    / 2
                )
                for group, rate in zip(optimiser.param_groups, rates, strict=True):
                    group["lr"] = rate * factor
                images = torch.stack(list(pool.map(example, rows))).to(
                    device, memory_format=torch.channels_last
                )
                with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
                    logits = network(images)
                loss = cross_entropy(
                    logits.float(), labels[rows].to(device), label_smoothing=_SMOOTHING
                )
                optimiser.zero_grad()
                scaler.scale(loss).backward()
                scaler.unscale_(optimiser)
                nn.utils.clip_grad_norm_(trained.values(), 1)
                scaler.step(optimiser)
                scaler.update()
            _save_checkpoint(checkpoint, trained, optimiser, epoch + 1)
            if not carry_on(epoch + 1, EPOCHS) and epoch + 1 < EPOCHS:
                return False

    backbone.pretrained_cfg = {**backbone.pretrained_cfg, "input_size": (3, pixels, pixels)}
    save_config_for_hf(backbone, str(folder / "config.json"))
    _save_tensors(folder / WEIGHTS_FILE, backbone.state_dict())
    checkpoint.unlink()
    return True


def _freeze_early_layers(backbone: nn.Module) -> None:
    layers = group_parameters(backbone, backbone.group_matcher(), return_values=True)  # type: ignore[operator]
    for depth in sorted(layers)[: int(_FROZEN_SHARE * len(layers))]:
        for parameter in layers[depth]:
            parameter.requires_grad_(False)


def _augmentation(pixels: int, config: dict[str, object]) -> Callable[[object], Tensor]:
    """No change of hue: colour is often what tells two species apart."""
    steps = [
        v2.RandomResizedCrop(pixels, scale=(0.4, 1)),
        v2.RandomHorizontalFlip(),
        v2.RandomApply([v2.RandomRotation(25, v2.InterpolationMode.BILINEAR)], p=0.4),
        v2.ColorJitter(brightness=0.25, contrast=0.25, saturation=0.15),
        v2.ToImage(),
        v2.ToDtype(torch.float32, scale=True),
        v2.Normalize(config["mean"], config["std"]),
    ]
    return v2.Compose(steps)


def _save_checkpoint(
    file: Path, trained: dict[str, nn.Parameter], optimiser: torch.optim.Optimizer, epochs: int
) -> None:
    tensors = {"epochs": torch.tensor(epochs)}
    for key, parameter in trained.items():
        tensors[key] = parameter.detach()
        tensors |= {f"{key}/{part}": each for part, each in optimiser.state[parameter].items()}
    _save_tensors(file, tensors)


def _restore(file: Path, trained: dict[str, nn.Parameter], optimiser: torch.optim.Optimizer) -> int:
    tensors = load_file(file)
    state = {}
    for number, (key, parameter) in enumerate(trained.items()):
        parameter.data.copy_(tensors[key])
        if f"{key}/step" in tensors:
            state[number] = {
                part: tensors[f"{key}/{part}"] for part in ("step", "exp_avg", "exp_avg_sq")
            }
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
    return int(tensors["epochs"])


def _save_tensors(file: Path, tensors: dict[str, Tensor]) -> None:
    write_whole(file, save({key: each.cpu().contiguous() for key, each in tensors.items()}))
