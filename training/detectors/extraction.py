"""Running the dense backbone. Nothing else in this package imports torch."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import torch
from PIL import Image

from training.arrays import Ints, chunks
from training.detectors.patches import compact
from training.features import views
from training.features.backbones import load_backbone
from training.features.memory import BatchLimit
from training.features.store import Shards
from training.images import open_image, upright_size

_SHARD_IMAGES = 128


def extract_cells(
    store: Shards, keys: Sequence[str], read: Callable[[str], bytes], device: str
) -> Generator[int, None, None]:
    """Yields the number of images done after each batch, and stores them however it ends."""
    backbone = load_backbone(store.backbone, device)

    limit = BatchLimit(backbone.batch_size, "compute patches")

    def decode(key: str) -> tuple[tuple[int, int], Image.Image]:
        content = read(key)
        image = open_image(content, views.DECODE_PIXELS)
        return upright_size(content), views.crop(image, views.WHOLE, backbone.pixels)

    @torch.no_grad()
    def look(squares: Sequence[Image.Image], parts: list[slice]) -> list[Ints]:
        found = (backbone.look(squares[part]).cells.cpu().numpy() for part in parts)
        return [cells for each in found for cells in compact(each)]

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        for shard in chunks(keys, _SHARD_IMAGES):
            sizes: list[tuple[int, int]] = []
            cells: list[Ints] = []
            try:
                for batch in chunks(shard, backbone.batch_size):
                    own_sizes, squares = zip(*pool.map(decode, batch), strict=True)
                    cells += limit.attempt(len(squares), partial(look, squares))
                    sizes += own_sizes
                    yield len(batch)
            finally:
                if done := len(sizes):
                    arrays = {"sizes": np.array(sizes), "cells": np.stack(cells[:done])}
                    store.write(shard[:done], arrays)
