"""The features of a set of images: computed if they are new, and loaded."""

import json
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from training.arrays import Bools, Floats, Ints
from training.features.names import LESSON_FILE, BackboneName
from training.features.store import FeatureStore
from training.streaming import Table, is_large, view


@dataclass(frozen=True)
class Source:
    """One row an image. `embeddings` and `boxes` have one table for each backbone."""

    embeddings: Sequence[Table]
    boxes: Sequence[Table]
    thumbnails: Table
    taught: Bools | None = None  # the images that the last backbone was fine-tuned on

    def __len__(self) -> int:
        return len(self.thumbnails)

    def take(self, rows: Ints) -> "Features":
        return Features(
            [each[rows] for each in self.embeddings],
            [each[rows] for each in self.boxes],
            self.thumbnails[rows],
            None if self.taught is None else self.taught[rows],
        )

    def view(self, rows: Ints) -> "Source":
        """Like `take`, but nothing is read or copied yet."""
        return Source(
            [view(each, rows) for each in self.embeddings],
            [view(each, rows) for each in self.boxes],
            view(self.thumbnails, rows),
            None if self.taught is None else self.taught[rows],
        )

    def held_if_small(self) -> "Source":
        return self if is_large(len(self)) else self.take(np.arange(len(self)))


@dataclass(frozen=True)
class Features(Source):
    """Those that are in memory."""

    embeddings: list[Floats]
    boxes: list[Floats]
    thumbnails: Floats


def follow(
    batches: Generator[int, None, None],
    name: str,
    done: int,
    total: int,
    carry_on: Callable[[int, int], bool],
) -> bool:
    """Runs work that yields counts of images, while `carry_on` agrees. Returns whether it ended."""
    with (
        tqdm(desc=name, total=total, initial=done, unit="image", delay=1, mininterval=1) as bar,
        closing(batches),
    ):
        for count in batches:
            done += count
            bar.update(count)
            if not carry_on(done, total):
                break
    return done == total


class Library:
    """Images go by the SHA-256 of their files, so every project and simulation shares it."""

    def __init__(self, cache: Path, backbones: Sequence[str]) -> None:
        self._stores = [FeatureStore(cache, name) for name in backbones]

    def missing(self, keys: Sequence[str]) -> set[str]:
        return set.union(*(store.missing(keys) for store in self._stores))

    def complete(
        self,
        keys: Sequence[str],
        read: Callable[[str], bytes],
        device: str,
        carry_on: Callable[[int, int], bool] = lambda done, total: True,
    ) -> bool:
        """Computes what is missing, while `carry_on` agrees. Returns whether all is there."""
        missing = {store: lacks for store in self._stores if (lacks := store.missing(keys))}
        if not missing:
            return True
        from training.features.extraction import extract

        done = len(keys) - len(set.union(*missing.values()))
        return follow(extract(missing, read, device), "Features", done, len(keys), carry_on)

    def load(self, keys: Sequence[str]) -> Features:
        return self.open(keys).take(np.arange(len(keys)))

    def open(self, keys: Sequence[str]) -> Source:
        """Reads no row until it is asked for."""
        opened = [store.open(keys) for store in self._stores]
        embeddings, boxes = ([each[name] for each in opened] for name in ("embeddings", "boxes"))
        return Source(embeddings, boxes, opened[0]["thumbnails"], self._taught(keys))

    def _taught(self, keys: Sequence[str]) -> Bools | None:
        folder = BackboneName.parse(self._stores[-1].backbone).folder
        if len(self._stores) == 1 or folder is None or not (folder / LESSON_FILE).exists():
            return None
        taught = set(json.loads((folder / LESSON_FILE).read_text())["digests"])
        return np.array([key in taught for key in keys])
