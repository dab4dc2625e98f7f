"""Running backbones over images, a shard at a time, so that any stop loses little."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np
import torch

from training.arrays import chunks, unit_rows
from training.features import views
from training.features.backbones import Backbone, load_backbone
from training.features.memory import BatchLimit
from training.features.pictures import DevicePictures, Pictures, PillowPictures, Slot, pack
from training.features.store import FeatureStore, Rows
from training.overlap import overlapped

_SHARD_IMAGES = 128
# Each call into torch waits for the GIL behind the decoding threads, so a GPU needs few of them.
_GPU_BATCH, _GPU_BATCH_BYTES = 512, 2**29
_SHEET_IMAGES = 16

Read = Callable[[str], bytes]


def extract(
    missing: Mapping[FeatureStore, set[str]], read: Read, device: str
) -> Generator[int, None, None]:
    """Stores what is missing, and yields the number of images done after each batch."""
    lacked_by = defaultdict(list)
    for key in sorted(set.union(*missing.values())):
        lacked_by[tuple(store for store in missing if key in missing[store])].append(key)
    for stores, keys in lacked_by.items():
        yield from _fill(stores, keys, read, device)


def _fill(
    stores: Sequence[FeatureStore], keys: Sequence[str], read: Read, device: str
) -> Iterator[int]:
    backbones = [load_backbone(store.backbone, device) for store in stores]
    unsaved: list[list[Rows]] = []  # for each part of a batch, each backbone's rows
    saved = done = 0

    def save() -> None:
        nonlocal saved
        first, saved, parts = saved, done, unsaved.copy()
        unsaved.clear()
        for store, rows in zip(stores, zip(*parts, strict=True), strict=False):
            store.add(keys[first:done], Rows.join(rows))

    try:
        with closing(_embedded(backbones, keys, read)) as batches:
            for count, parts in batches:
                unsaved += parts
                done += count
                if done - saved >= _SHARD_IMAGES:
                    save()
                yield count
    finally:
        save()


def _embedded(
    backbones: Sequence[Backbone], keys: Sequence[str], read: Read
) -> Generator[tuple[int, list[list[Rows]]], None, None]:
    """Threads decode ahead. A GPU does its own cropping, which they could not keep up with."""
    device = backbones[0].device
    crops_itself = _crops_on(device)
    limit = BatchLimit(_GPU_BATCH if crops_itself else backbones[0].batch_size, "compute features")

    def decode(some: Sequence[str]) -> list[Any]:
        images = [views.decode(read(key)) for key in some]
        return pack(images, pinned=device.type == "cuda") if crops_itself else images

    def look(batch: list[Any], parts: list[slice]) -> list[list[Rows]]:
        gather = partial(DevicePictures, device=device) if crops_itself else PillowPictures
        return [through_all(gather(batch[part])) for part in parts]

    def through_all(pictures: Pictures) -> list[Rows]:
        return [_look_twice(backbone, pictures) for backbone in backbones]

    groups = chunks(keys, _SHEET_IMAGES if crops_itself else limit.size)
    with closing(overlapped(decode, groups)) as decoded:
        for batch in _joined(decoded) if crops_itself else decoded:
            yield len(batch), limit.attempt(len(batch), partial(look, batch))


def _crops_on(device: torch.device) -> bool:
    return device.type == "cuda"


def _joined(sheets: Iterable[list[Slot]]) -> Iterator[list[Slot]]:
    batch: list[Slot] = []
    held = 0
    for slots in sheets:
        batch += slots
        held += slots[0].sheet.nbytes
        # At a power of two, because the GPU's libraries plan afresh for each size of batch.
        if len(batch) >= _GPU_BATCH or (
            2 * held > _GPU_BATCH_BYTES and len(batch).bit_count() == 1
        ):
            yield batch
            batch, held = [], 0
    if batch:
        yield batch


def _look_twice(backbone: Backbone, pictures: Pictures) -> Rows:
    everything = np.tile(views.WHOLE, (len(pictures.sizes), 1))
    whole = backbone.look_at(pictures.crops(everything, backbone.pixels))
    # A cell matters by how strong it is and by how much the embedding leans on it.
    leaning = whole.gradient((whole.embedding * whole.embedding.detach().roll(1, 1)).sum(1))
    saliency = (leaning.norm(dim=-1) * whole.cells.norm(dim=-1)).cpu().numpy()
    boxes, first = views.subject_box(saliency, pictures.sizes), whole.embedding.detach()
    del whole, leaning
    with torch.no_grad():
        close = backbone.look_at(pictures.crops(boxes, backbone.pixels).flip(3))
    return Rows(unit_rows((first + close.embedding).cpu().numpy()), boxes, pictures.thumbnails)
