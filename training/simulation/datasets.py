"""A labelled set of images, and its split into seeds, test images and the pool."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from training.arrays import Ints
from training.errors import PoserError
from training.features.library import Features, Library
from training.listing import Skipped
from training.sources import ImageSource

_MOST_TEST_IMAGES = 10
_TAIL_RATIO = 30


@dataclass(frozen=True)
class Split:
    seeds: Ints
    pool: Ints
    test: Ints

    def with_long_tail(self, truth: Ints, seed: int) -> "Split":
        """The pool thinned geometrically, over the classes in a random order."""
        rng = np.random.default_rng([seed, 4])
        members = [self.pool[truth[self.pool] == each] for each in np.unique(truth[self.pool])]
        members = [members[each] for each in rng.permutation(len(members))]
        sizes = np.geomspace(len(members[0]), len(members[0]) / _TAIL_RATIO, len(members))
        kept = [rows[: max(1, int(size))] for rows, size in zip(members, sizes, strict=True)]
        return replace(self, pool=np.concatenate(kept))

    def with_outsiders(self, truth: Ints, share: float, seed: int) -> "Split":
        """Random classes lose their seeds and test images, until they are `share` of the pool."""
        rng = np.random.default_rng([seed, 5])
        order = rng.permutation(np.unique(truth))
        held = np.cumsum(np.bincount(truth[self.pool], minlength=len(order))[order])
        unseeded = order[: np.searchsorted(held, share * len(self.pool)) + 1]
        if len(order) - len(unseeded) < 2:
            raise PoserError("So many outsiders leave fewer than two classes. Lower --outsiders.")
        seeds, inside, test = (
            rows[~np.isin(truth[rows], unseeded)] for rows in vars(self).values()
        )
        outside = rng.permutation(np.setdiff1d(self.pool, inside))[
            : round(len(inside) * share / (1 - share))
        ]
        return Split(seeds, np.concatenate([inside, outside]), test)


@dataclass(frozen=True)
class Dataset:
    """Copies of one file count once, so that none is both a seed and a test image."""

    source: ImageSource
    paths: dict[str, str]  # by digest, in the order of the rows
    truth: Ints
    class_names: list[str]
    skipped: list[Skipped]

    @classmethod
    def from_folders(cls, location: Path) -> "Dataset":
        source = ImageSource(location)
        return cls.labelled(source, source.folder_labels())

    @classmethod
    def labelled(cls, source: ImageSource, labels: dict[str, str]) -> "Dataset":
        digests, skipped = source.scan()
        copies = defaultdict(list)
        for path, digest in digests.items():
            if path in labels:
                copies[digest].append(path)
            else:
                skipped.append(Skipped(path, "it has no class"))
        paths = {}
        for digest, same in sorted(copies.items()):
            if len({labels[path] for path in same}) == 1:
                paths[digest] = same[0]
            else:
                skipped += [Skipped(path, "the same file is in two classes") for path in same]
        names, truth = np.unique([labels[path] for path in paths.values()], return_inverse=True)
        if len(names) < 2:
            raise PoserError(f"{source.location} needs a folder for each class, and two at least.")
        return cls(source, paths, truth, names.tolist(), skipped)

    def read(self, digest: str) -> bytes:
        return self.source.read(self.paths[digest])

    def features(self, library: Library, device: str) -> Features:
        library.complete(list(self.paths), self.read, device)
        return library.load(list(self.paths))

    def split(self, seeds_per_class: int, seed: int) -> Split:
        """For each class: the seeds, then a fifth but at most ten to test on, then the pool."""
        rng = np.random.default_rng([seed, 0])
        parts = []
        for category, name in enumerate(self.class_names):
            rows = rng.permutation(np.flatnonzero(self.truth == category))
            if len(rows) < seeds_per_class:
                raise PoserError(
                    f"'{name}' has {len(rows)} images, too few for {seeds_per_class} seeds. "
                    "Lower --seeds-per-class."
                )
            tested = min(_MOST_TEST_IMAGES, len(rows) // 5)
            parts.append(np.split(rows, [seeds_per_class, seeds_per_class + tested]))
        seeds, test, pool = map(np.concatenate, zip(*parts, strict=True))
        if not len(pool):
            raise PoserError("The seeds leave no image to label. Lower --seeds-per-class.")
        return Split(seeds, pool, test)
