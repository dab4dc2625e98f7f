"""Which shard holds each image. A process reads each shard's keys once, and remembers them."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from training.arrays import Ints

Keys = NDArray[np.bytes_]
_KEY = np.dtype("S32")
_ROW_BITS = 32
MISSING = -1


def as_keys(digests: Sequence[str]) -> Keys:
    return np.frombuffer(bytes.fromhex("".join(digests)), _KEY)


class Layout(NamedTuple):
    dtype: np.dtype[Any]
    row_shape: list[int]


@dataclass(frozen=True)
class Shard:
    path: str
    version: tuple[int, int, int]  # it changes when `forget` rewrites the file

    @cached_property
    def starts(self) -> dict[str, int]:
        """Where each array begins. safetensors takes too long to open a file for one row."""
        with Path(self.path).open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(length))
        header.pop("__metadata__", None)
        return {name: 8 + length + each["data_offsets"][0] for name, each in header.items()}

    def keys(self) -> Keys:
        """None if it was cut short by a power cut, or has just been deleted."""
        with suppress(SafetensorError, FileNotFoundError), safe_open(self.path, "numpy") as shard:
            return np.frombuffer(shard.get_tensor("keys").tobytes(), _KEY)
        return np.zeros(0, _KEY)

    def layouts(self) -> dict[str, Layout]:
        with safe_open(self.path, "numpy") as shard:
            firsts = {name: shard.get_slice(name)[:1] for name in self.starts if name != "keys"}
        return {name: Layout(each.dtype, list(each.shape[1:])) for name, each in firsts.items()}


@dataclass(frozen=True)
class Catalogue:
    """A place is a shard's number and a row in it, in one integer."""

    shards: list[Shard] = field(default_factory=list)
    keys: Keys = field(default_factory=lambda: np.zeros(0, _KEY))  # sorted
    places: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    @classmethod
    def of(cls, folder: Path) -> "Catalogue":
        latest = _latest(folder)
        latest[0] = current = latest[0]._with(_shards_in(folder))
        return current

    def find(self, keys: Keys) -> Ints:
        places = np.full(len(keys), MISSING)
        if len(self.keys):
            order = _nearly_sorted(keys)
            at = np.searchsorted(self.keys, keys[order]).clip(max=len(self.keys) - 1)
            places[order] = np.where(self.keys[at] == keys[order], self.places[at], MISSING)
        return places

    def layouts(self, place: int) -> dict[str, Layout]:
        return self.shards[place >> _ROW_BITS].layouts()

    def read(self, name: str, layout: Layout, places: Ints) -> NDArray[Any]:
        """Only these rows leave the disk, in one read for each run of neighbours."""
        distinct, back = np.unique(places, return_inverse=True)
        values = np.empty((len(distinct), *layout.row_shape), layout.dtype)
        target, size = values.reshape(-1).view(np.uint8).data, values[:1].nbytes
        firsts = np.flatnonzero(np.diff(distinct, prepend=-2) != 1)
        bounds = [*(firsts * size).tolist(), values.nbytes]
        runs = zip(distinct[firsts].tolist(), bounds, bounds[1:], strict=False)
        for number, own in groupby(runs, lambda run: run[0] >> _ROW_BITS):
            shard = self.shards[number]
            with open(shard.path, "rb", buffering=0) as file:  # noqa: PTH123 - twice as fast
                for place, start, end in own:
                    file.seek(shard.starts[name] + place % 2**_ROW_BITS * size)
                    if file.readinto(target[start:end]) != end - start:
                        raise LookupError(f"{shard.path} was cut short")
        return values if np.array_equal(distinct, places) else values[back]

    def _with(self, present: set[Shard]) -> "Catalogue":
        stays = np.array([each in present for each in self.shards], bool)
        added = sorted(present.difference(self.shards), key=lambda each: each.path)
        if stays.all() and not added:
            return self
        shards = [each for each in self.shards if each in present]
        number = self.places >> _ROW_BITS
        keys = [self.keys[stays[number]]]
        places = [(self.places - (np.cumsum(~stays)[number] << _ROW_BITS))[stays[number]]]
        for shard in added:
            keys.append(shard.keys())
            places.append(np.arange(len(keys[-1])) + (len(shards) << _ROW_BITS))
            shards.append(shard)
        joined = np.concatenate(keys)
        order = _nearly_sorted(joined)
        order = order[np.argsort(joined[order], kind="stable")]
        return Catalogue(shards, joined[order], np.concatenate(places)[order])


def _nearly_sorted(keys: Keys) -> Ints:
    """By the first eight bytes, after which sorting or searching by all of them is quick."""
    return np.argsort(keys.view(">u8")[::4].astype(np.uint64))


def _shards_in(folder: Path) -> set[Shard]:
    found = set()
    for entry in os.scandir(folder) if folder.is_dir() else ():
        if entry.name.endswith(".safetensors"):
            with suppress(FileNotFoundError):
                stat = entry.stat()
                found.add(Shard(entry.path, (stat.st_ino, stat.st_mtime_ns, stat.st_size)))
    return found


@lru_cache(maxsize=8)
def _latest(folder: Path) -> list[Catalogue]:
    return [Catalogue()]
