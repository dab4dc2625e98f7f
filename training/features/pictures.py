"""A batch of decoded images, cropped by Pillow or, to the same result, on a GPU."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from training.arrays import Floats
from training.features import views

# A sheet is as large as its largest image, so a panorama is narrowed first. Pillow does the like.
_LONGEST_SIDE = 2048
LUMA = (0.299, 0.587, 0.114)


def as_tensor(images: Sequence[Image.Image]) -> Tensor:
    """Images of one size, as (images, 3, rows, columns) of 0 to 255."""
    return torch.from_numpy(np.array(images)).permute(0, 3, 1, 2)


class PillowPictures:
    def __init__(self, images: Sequence[Image.Image]) -> None:
        self._images = images
        self.sizes = np.array([image.size for image in images])

    def crops(self, boxes: Floats, pixels: int) -> Tensor:
        pairs = zip(self._images, boxes, strict=True)
        return as_tensor([views.crop(image, box, pixels) for image, box in pairs])

    @cached_property
    def thumbnails(self) -> Floats:
        return np.array([views.thumbnail(image) for image in self._images])


@dataclass(frozen=True, eq=False)
class Slot:
    """An image's place on a sheet: (images, rows, columns, 4), which reaches a GPU in one copy."""

    sheet: Tensor
    place: int
    size: tuple[int, int]
    stored_size: tuple[int, int]


def pack(images: Sequence[Image.Image], *, pinned: bool) -> list[Slot]:
    stored = [
        image.reduce((image.width // _LONGEST_SIDE + 1, image.height // _LONGEST_SIDE + 1))
        if max(image.size) > _LONGEST_SIDE
        else image
        for image in images
    ]
    width, height = max(each.width for each in stored), max(each.height for each in stored)
    sheet = torch.empty(len(images), height, width, 4, dtype=torch.uint8, pin_memory=pinned)
    # Pillow pastes without the GIL, where handing its pixels to numpy would hold it.
    canvas = Image.frombuffer("RGBX", (width, len(images) * height), sheet.numpy())
    canvas.readonly = 0
    for place, image in enumerate(stored):
        canvas.paste(image, (0, place * height))
    return [Slot(sheet, place, images[place].size, each.size) for place, each in enumerate(stored)]


class DevicePictures:
    """Resizing is two matrix products. What lies beyond an image's edge gets no weight."""

    def __init__(self, slots: Sequence[Slot], device: torch.device) -> None:
        self.sizes = np.array([slot.size for slot in slots])
        self._stored_sizes = np.array([slot.stored_size for slot in slots])
        # The matrix units are several times faster on multiples of eight.
        width, height = (-(-self._stored_sizes.max(axis=0) // 8) * 8).tolist()
        self._pixels = torch.zeros(len(slots), 3, height, width, dtype=torch.half, device=device)
        row = 0
        for _, group in groupby(slots, lambda slot: id(slot.sheet)):
            run = list(group)
            part = run[0].sheet[run[0].place : run[-1].place + 1].to(device, non_blocking=True)
            part = part[:, :height, :width, :3].permute(0, 3, 1, 2)
            self._pixels[row : row + len(run), :, : part.shape[2], : part.shape[3]] = part
            row += len(run)

    def crops(self, boxes: Floats, pixels: int) -> Tensor:
        return self._resized(boxes, pixels, _bicubic)

    @cached_property
    def thumbnails(self) -> Floats:
        whole = np.tile(views.WHOLE, (len(self.sizes), 1))
        small = self._resized(whole, views.THUMBNAIL_SIDE, _box).flatten(2).float().cpu().numpy()
        return (np.array(LUMA, np.float32) @ small).round()

    def _resized(self, boxes: Floats, pixels: int, kernel: Callable[[Tensor], Tensor]) -> Tensor:
        count, _, height, width = self._pixels.shape
        sides = self._stored_sizes[:, None]
        spans = np.concatenate([boxes.clip(0, 1).reshape(-1, 2, 2) * sides, sides], axis=1)
        across, down = torch.tensor(spans, dtype=torch.float32).to(self._pixels.device).unbind(2)
        # Whole values after each pass, as in Pillow.
        narrow = self._pixels.view(count, -1, width) @ _weights(across, width, pixels, kernel).mT
        narrow = narrow.round_().clamp_(0, 255).view(count, 3, height, pixels)
        return (_weights(down, height, pixels, kernel)[:, None] @ narrow).round_().clamp_(0, 255)


Pictures = PillowPictures | DevicePictures


def _weights(spans: Tensor, length: int, pixels: int, kernel: Callable[[Tensor], Tensor]) -> Tensor:
    """(images, pixels, length), from each image's start, end and side along one axis."""
    start, end, side = spans[:, :, None, None].unbind(1)
    step = (end - start) / pixels
    centres = start + step * torch.arange(0.5, pixels, device=spans.device)[:, None]
    # Only the sources within a kernel's reach are weighed, and then put in their places.
    reach = 2 * math.ceil(length / pixels) + 1
    sources = centres.floor() + torch.arange(-reach, reach + 1, device=spans.device)
    weights = kernel((sources + 0.5 - centres) / step.clamp(min=1))
    weights *= (sources >= 0) & (sources < side)
    weights = (weights / weights.sum(dim=2, keepdim=True)).half()
    dense = weights.new_zeros(len(spans), pixels, length)
    return dense.scatter_add_(2, sources.long().clamp_(0, length - 1), weights)


def _bicubic(offsets: Tensor) -> Tensor:
    x = offsets.abs().clamp_(max=2)
    return torch.where(x < 1, (1.5 * x - 2.5) * x * x + 1, -0.5 * (x - 1) * (x - 2) ** 2)


def _box(offsets: Tensor) -> Tensor:
    return ((offsets > -0.5) & (offsets <= 0.5)).float()
