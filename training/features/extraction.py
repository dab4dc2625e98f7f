"""Running backbones over images, a shard at a time, so that any stop loses little."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from PIL import Image

from training.arrays import chunks, unit_rows
from training.features import views
from training.features.backbones import Backbone, load_backbone
from training.features.store import FeatureStore, Rows
from training.images import open_image

_SHARD_IMAGES = 128


def extract(
    missing: Mapping[FeatureStore, set[str]], read: Callable[[str], bytes], device: str
) -> Generator[int, None, None]:
    """Stores what is missing, and yields the number of images done after each batch."""
    backbones = {store: load_backbone(store.backbone, device) for store in missing}
    batch_size = next(iter(backbones.values())).batch_size
    keys = sorted(set.union(*missing.values()))
    unsaved: dict[FeatureStore, tuple[list[str], list[Rows]]] = {each: ([], []) for each in missing}

    def save() -> None:
        for store, (done, parts) in unsaved.items():
            if parts:
                store.add(done, Rows.join(parts))
                unsaved[store] = [], []

    try:
        for number, batch in enumerate(_decoded(keys, read, batch_size), start=1):
            for store, backbone in backbones.items():
                if wanted := [key for key in batch if key in missing[store]]:
                    unsaved[store][1].append(embed(backbone, [batch[key] for key in wanted]))
                    unsaved[store][0].extend(wanted)
            if number % (_SHARD_IMAGES // batch_size) == 0:
                save()
            yield len(batch)
    finally:
        save()


def embed(backbone: Backbone, images: Sequence[Image.Image]) -> Rows:
    whole = backbone.look([views.crop(image, views.WHOLE, backbone.pixels) for image in images])
    # A cell matters by how strong it is and by how much the embedding leans on it.
    leaning = whole.gradient((whole.embedding * whole.embedding.detach().roll(1, 1)).sum(1))
    saliency = (leaning.norm(dim=-1) * whole.cells.norm(dim=-1)).cpu().numpy()
    boxes = [
        views.subject_box(each, image.size) for each, image in zip(saliency, images, strict=True)
    ]
    close = backbone.look(
        [
            views.subject_view(image, box, backbone.pixels)
            for image, box in zip(images, boxes, strict=True)
        ]
    )
    embeddings = (whole.embedding + close.embedding).detach().cpu().numpy()
    return Rows(
        unit_rows(embeddings), np.array(boxes), np.array(list(map(views.thumbnail, images)))
    )


def _decoded(
    keys: Sequence[str], read: Callable[[str], bytes], batch_size: int
) -> Iterator[dict[str, Image.Image]]:
    """The next batch is decoded while the model works on this one."""

    def decode(key: str) -> Image.Image:
        image = open_image(read(key), views.DECODE_PIXELS)
        return image.reduce(max(1, min(image.size) // views.DECODE_PIXELS))

    with ThreadPoolExecutor() as pool:
        ahead = None
        for batch in chunks(keys, batch_size):
            started = zip(batch, pool.map(decode, batch), strict=True)
            if ahead:
                yield dict(ahead)
            ahead = started
        if ahead:
            yield dict(ahead)
