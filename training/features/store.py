"""Features on disk, by image content and backbone, in shards that appear whole or not at all."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save

from training.arrays import Floats, Ints
from training.disk import write_whole
from training.features.catalogue import MISSING, Catalogue, Layout, as_keys
from training.features.names import cache_name
from training.streaming import Streamed


@dataclass(frozen=True)
class Rows:
    """One row an image."""

    embeddings: Floats
    boxes: Floats
    thumbnails: Floats

    @classmethod
    def join(cls, parts: Sequence["Rows"]) -> "Rows":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


class Shards:
    """Named arrays with a row for each image. `kind` keeps one use apart from another."""

    def __init__(self, cache: Path, backbone: str, kind: str = "") -> None:
        self.backbone = backbone
        self._folder = cache / (cache_name(backbone) + kind)

    def missing(self, keys: Sequence[str]) -> set[str]:
        places = Catalogue.of(self._folder).find(as_keys(keys))
        return {keys[each] for each in np.flatnonzero(places == MISSING).tolist()}

    def write(self, keys: Sequence[str], arrays: Mapping[str, NDArray[Any]]) -> None:
        digests = as_keys(keys).view(np.uint8).reshape(len(keys), -1)
        write_whole(
            self._folder / f"{uuid.uuid4().hex}.safetensors", save({"keys": digests, **arrays})
        )

    def read(self, keys: Sequence[str], dtype: type | None = None) -> dict[str, NDArray[Any]]:
        """The rows of these SHA-256 digests, in their order. All must be stored."""
        catalogue, places = self._find(keys)
        return {
            name: catalogue.read(name, layout, places).astype(dtype or layout.dtype, copy=False)
            for name, layout in (catalogue.layouts(places[0]) if keys else {}).items()
        }

    def _find(self, keys: Sequence[str]) -> tuple[Catalogue, Ints]:
        catalogue = Catalogue.of(self._folder)
        places = catalogue.find(as_keys(keys))
        if lacking := np.count_nonzero(places == MISSING):
            raise LookupError(f"{lacking} images have no features from {self.backbone}")
        return catalogue, places


class FeatureStore(Shards):
    def add(self, keys: Sequence[str], rows: Rows) -> None:
        self.write(keys, {name: values.astype(np.float16) for name, values in vars(rows).items()})

    def load(self, keys: Sequence[str]) -> Rows:
        return Rows(**self.read(keys, np.float32))

    def open(self, keys: Sequence[str]) -> dict[str, Streamed]:
        """The fields of `Rows`, left on the disk until some of their rows are asked for."""
        catalogue, places = self._find(keys)

        def table(name: str, layout: Layout) -> Streamed:
            return Streamed(
                (len(keys), layout.row_shape[0]),
                lambda rows: catalogue.read(name, layout, places[rows]).astype(np.float32),
                places,
            )

        return {name: table(name, each) for name, each in catalogue.layouts(places[0]).items()}
