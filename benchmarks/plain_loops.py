"""What a timm user would write: a DataLoader with a worker a core, and float32."""

import os
import time

import numpy as np
import psutil
import torch
from PIL import Image
from timm.data import create_transform
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader
from torchvision.transforms import v2

from training.features.backbones import set_input_size
from training.features.names import BackboneName
from training.features.weights import load_pretrained
from training.fine_tuning.examples import BATCH
from training.fine_tuning.trainer import EPOCHS, _freeze_early_layers

WORKERS = os.cpu_count()


def timed(work):
    """Its result, and the seconds that it took: by the clock, and of CPU time with any workers'."""

    def clocks():
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        return np.array([time.perf_counter(), sum(sum(each.cpu_times()[:4]) for each in family)])

    started = clocks()
    return work(), clocks() - started


class Files:
    def __init__(self, files, transforms, labels=None):
        self.files, self.transforms, self.labels = files, transforms, labels

    def __len__(self):
        return len(self.files)

    def __getitem__(self, row):
        image = Image.open(self.files[row]).convert("RGB")
        return [each(image) for each in self.transforms], self.labels[row] if self.labels else 0


def load(name, device):
    parsed = BackboneName.parse(name)
    model = load_pretrained(parsed)
    pixels = set_input_size(model, parsed.pixels)
    return model.to(device).eval(), pixels


def loader(dataset, batch, device, **options):
    return DataLoader(
        dataset,
        batch,
        num_workers=WORKERS,
        pin_memory=device.type == "cuda",
        persistent_workers=True,
        **options,
    )


@torch.inference_mode()
def features(files, names, device, batch, looks=1):
    """Each backbone's embeddings, and the seconds taken with the workers and models warm.

    The second look is a mirrored centre crop: as much work for the model as Poser's.
    """
    models, sizes = zip(*(load(name, device) for name in names), strict=True)
    whole = create_transform(sizes[0], interpolation="bicubic")
    close = create_transform(sizes[0], interpolation="bicubic", crop_pct=0.7)
    rows = list(range(min(batch, len(files))))
    batches = loader(Files(files, [whole, close][:looks]), batch, device, sampler=rows)

    def run():
        found = [[] for _ in models]
        for (first, *others), _ in batches:
            views = [first.to(device, non_blocking=True)]
            views += [each.to(device, non_blocking=True).flip(3) for each in others]
            for model, parts in zip(models, found, strict=True):
                parts.append(sum(model(view) for view in views))
        return [torch.cat(parts).cpu().numpy() for parts in found]

    run()
    rows[:] = range(len(files))
    return timed(run)


def fine_tune(files, labels, name, device, folder):
    """Poser's recipe: the same layers, batch, epochs and kinds of augmentation."""
    backbone, pixels = load(name, device)
    _freeze_early_layers(backbone)
    head = torch.nn.Linear(backbone.num_features, max(labels) + 1, device=device)
    trained = [each for each in (*backbone.parameters(), *head.parameters()) if each.requires_grad]
    optimiser = torch.optim.AdamW(trained, 5e-5)
    augment = v2.Compose(
        [
            v2.RandomResizedCrop(pixels, scale=(0.4, 1)),
            v2.RandomHorizontalFlip(),
            v2.RandomApply([v2.RandomRotation(25, v2.InterpolationMode.BILINEAR)], p=0.4),
            v2.ColorJitter(brightness=0.25, contrast=0.25, saturation=0.15),
            v2.ToImage(),
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize(backbone.pretrained_cfg["mean"], backbone.pretrained_cfg["std"]),
        ]
    )
    batches = loader(Files(files, [augment], labels), BATCH, device, shuffle=True)
    for _ in range(EPOCHS):
        for (images,), targets in batches:
            logits = head(backbone(images.to(device, non_blocking=True)))
            loss = cross_entropy(logits, targets.to(device, non_blocking=True))
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(trained, 1)
            optimiser.step()
    torch.save(backbone.state_dict(), folder / "plain.pt")
