"""Batches of randomly altered images. Threads crop them, and the device does the rest.

Every draw follows from the step's number, so a resumed run sees what an unbroken one would.
"""

from collections.abc import Callable, Generator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

from training.arrays import Floats, Ints, chunks
from training.features import views
from training.features.pictures import LUMA, as_tensor
from training.overlap import overlapped

BATCH = 16
_AREA, _ASPECT, _TRIES = (0.4, 1), 4 / 3, 10
_TURN_CHANCE, _TURN_DEGREES = 0.4, 25
# Brightness, contrast and saturation. Not hue: colour is often what tells two species apart.
_JITTER = np.array([0.25, 0.25, 0.15])
# Of decoded images kept between epochs, at Pillow's four bytes a pixel.
_KEPT_BYTES = 2**31


class Batch(NamedTuple):
    crops: Tensor  # (images, 3, pixels, pixels) of 0 to 255
    warps: Tensor  # (images, 2, 3): a mirror and a turn
    jitters: Tensor  # (images, 3)
    labels: Tensor

    def altered(self) -> Tensor:
        """The crops, from 0 to 1."""
        grid = affine_grid(self.warps, list(self.crops.shape), align_corners=False)
        images = grid_sample(self.crops / 255, grid, align_corners=False)
        brightness, contrast, saturation = self.jitters[:, :, None, None, None].unbind(1)
        images = (images * brightness).clamp(0, 1)
        images = _grey(images).mean(dim=(2, 3), keepdim=True).lerp(images, contrast).clamp(0, 1)
        return _grey(images).lerp(images, saturation).clamp(0, 1)


class Examples:
    def __init__(
        self,
        digests: Sequence[str],
        labels: Sequence[int],
        read: Callable[[str], bytes],
        pixels: int,
    ) -> None:
        self._digests, self._labels, self._read = digests, np.array(labels), read
        self._pixels = pixels
        self._kept: dict[int, Image.Image] = {}
        self._room = _KEPT_BYTES

    def batches(self, epochs: range, *, pinned: bool) -> Generator[Batch, None, None]:
        def prepare(step: tuple[int, int, Sequence[int]]) -> Batch:
            epoch, number, rows = step
            batch = self._batch(rows, np.random.default_rng([epoch, number + 1]))
            return Batch(*(each.pin_memory() for each in batch)) if pinned else batch

        steps = (
            (epoch, number, rows)
            for epoch in epochs
            for number, rows in enumerate(chunks(self._order(epoch), BATCH))
        )
        return overlapped(prepare, steps)

    def _order(self, epoch: int) -> list[int]:
        return np.random.default_rng(epoch).permutation(len(self._labels)).tolist()

    def _batch(self, rows: Sequence[int], rng: np.random.Generator) -> Batch:
        images, count = [self._image(row) for row in rows], len(rows)
        boxes = _random_boxes(np.array([image.size for image in images]), rng)
        crops = [views.crop(*each, self._pixels) for each in zip(images, boxes, strict=True)]
        turn = np.radians(rng.uniform(-_TURN_DEGREES, _TURN_DEGREES, count))
        turn *= rng.random(count) < _TURN_CHANCE
        mirror, cos, sin = rng.choice([-1, 1], count), np.cos(turn), np.sin(turn)
        warps = np.array([[mirror * cos, -mirror * sin, 0 * turn], [sin, cos, 0 * turn]])
        return Batch(
            as_tensor(crops),
            torch.from_numpy(np.ascontiguousarray(warps.transpose(2, 0, 1), np.float32)),
            torch.from_numpy(rng.uniform(1 - _JITTER, 1 + _JITTER, (count, 3)).astype(np.float32)),
            torch.from_numpy(self._labels[list(rows)]),
        )

    def _image(self, row: int) -> Image.Image:
        if row in self._kept:
            return self._kept[row]
        image = views.decode(self._read(self._digests[row]))
        if self._room > 0:
            self._room -= 4 * image.width * image.height
            self._kept[row] = image
        return image


def _random_boxes(sizes: Ints, rng: np.random.Generator) -> Floats:
    """Of several draws of area and aspect, the first that fits, or else the last cut to fit."""
    shape = (_TRIES, len(sizes), 1)
    area = rng.uniform(*_AREA, shape) * sizes.prod(axis=1, keepdims=True)
    extents = np.sqrt(area * _ASPECT ** (rng.uniform(-1, 1, shape) * [1, -1])) / sizes
    fits = (extents <= 1).all(axis=2)
    fits[-1] = True
    extent = extents[fits.argmax(axis=0), np.arange(len(sizes))].clip(max=1)
    corner = rng.random(extent.shape) * (1 - extent)
    return np.concatenate([corner, corner + extent], axis=1)


def _grey(images: Tensor) -> Tensor:
    red, green, blue = images.split(1, dim=1)
    return LUMA[0] * red + LUMA[1] * green + LUMA[2] * blue
