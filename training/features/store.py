"""Features on disk, by image content and backbone, in shards that appear whole or not at all."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from training.arrays import Floats
from training.disk import write_whole
from training.features.names import cache_name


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
        return set(keys).difference(*(held for _, held in self._shards()))

    def write(self, keys: Sequence[str], arrays: Mapping[str, NDArray[Any]]) -> None:
        digests = np.frombuffer(bytes.fromhex("".join(keys)), np.uint8).reshape(len(keys), -1)
        write_whole(
            self._folder / f"{uuid.uuid4().hex}.safetensors", save({"keys": digests, **arrays})
        )

    def read(self, keys: Sequence[str], dtype: type | None = None) -> dict[str, NDArray[Any]]:
        """The rows of these distinct SHA-256 digests, in their order. All must be stored."""
        places = {key: place for place, key in enumerate(keys)}
        loaded: dict[str, NDArray[Any]] = {}
        for file, held in self._shards():
            found = [(row, places.pop(key)) for row, key in enumerate(held) if key in places]
            if not found:
                continue
            rows, targets = np.array(found).T
            for name, values in load_file(file).items():
                if name != "keys":
                    if name not in loaded:
                        shape = (len(keys), *values.shape[1:])
                        loaded[name] = np.empty(shape, dtype or values.dtype)
                    loaded[name][targets] = values[rows]
        if places:
            raise LookupError(f"{len(places)} images have no features from {self.backbone}")
        return loaded

    def _shards(self) -> Iterator[tuple[Path, list[str]]]:
        for file in sorted(self._folder.glob("*.safetensors")):
            try:
                with safe_open(file, "numpy") as shard:
                    yield file, [digest.tobytes().hex() for digest in shard.get_tensor("keys")]
            except (SafetensorError, FileNotFoundError):
                continue  # cut short by a power cut, or just deleted: its images count as missing


class FeatureStore(Shards):
    def add(self, keys: Sequence[str], rows: Rows) -> None:
        self.write(keys, {name: values.astype(np.float16) for name, values in vars(rows).items()})

    def load(self, keys: Sequence[str]) -> Rows:
        return Rows(**self.read(keys, np.float32))
