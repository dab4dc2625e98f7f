"""Running the dense backbone. Nothing else in this package imports torch."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from PIL import Image

from training.arrays import Ints, chunks
from training.detectors.patches import compact
from training.features import views
from training.features.backbones import load_backbone
from training.features.store import Shards
from training.images import MAX_PIXELS, open_image

_SHARD_IMAGES = 128


def extract_cells(
    store: Shards, keys: Sequence[str], read: Callable[[str], bytes], device: str
) -> Generator[int, None, None]:
    """Yields the number of images done after each batch, and stores them however it ends."""
    backbone = load_backbone(store.backbone, device)

    def decode(key: str) -> tuple[tuple[int, int], Image.Image]:
        image = open_image(read(key), MAX_PIXELS)  # whole, for boxes are in its pixels
        return image.size, views.crop(image, views.WHOLE, backbone.pixels)

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        for shard in chunks(keys, _SHARD_IMAGES):
            sizes: list[tuple[int, int]] = []
            cells: list[Ints] = []
            try:
                for batch in chunks(shard, backbone.batch_size):
                    own_sizes, squares = zip(*pool.map(decode, batch), strict=True)
                    with torch.no_grad():
                        cells += list(compact(backbone.look(squares).cells.cpu().numpy()))
                    sizes += own_sizes
                    yield len(batch)
            finally:
                if done := len(sizes):
                    arrays = {"sizes": np.array(sizes), "cells": np.stack(cells[:done])}
                    store.write(shard[:done], arrays)
