"""The split lists of the paper's benchmarks, with `path class_index` a line."""

from pathlib import Path

import numpy as np

from training.errors import PoserError
from training.simulation.datasets import Dataset, Split
from training.sources import ImageSource, plain_path


def read_split_lists(images: Path, seeds: Path, pool: Path, test: Path) -> tuple[Dataset, Split]:
    """Pool images of a class with no seed are outsiders, as in the out-of-distribution setting."""
    source = ImageSource(images)
    known = {plain_path(path): path for path in source.paths}
    lists = [_read(file, known) for file in (seeds, pool, test)]
    labels = {path: label for each in lists for path, label in each.items()}
    if len(set(lists[0].values())) < 2:
        raise PoserError(f"{seeds} needs images of two classes at least.")
    dataset = Dataset.labelled(source.only(labels), labels)
    # An image that two lists name stays in the first.
    part_of = {path: number for number, each in reversed(list(enumerate(lists))) for path in each}
    parts = np.array([part_of[path] for path in dataset.paths.values()])
    return dataset, Split(*(np.flatnonzero(parts == number) for number in range(3)))


def _read(file: Path, known: dict[str, str]) -> dict[str, str]:
    labels = {}
    for number, line in enumerate(file.read_text("utf-8-sig", "replace").splitlines(), start=1):
        if not line.strip():
            continue
        *path, index = line.strip().rsplit(maxsplit=1)
        if not path or not index.isdecimal():
            raise PoserError(f"{file}, line {number}: expected a path and a class index.")
        if plain_path(path[0]) not in known:
            raise PoserError(f"{file}, line {number}: there is no image '{path[0]}'.")
        labels[known[plain_path(path[0])]] = str(int(index))
    if not labels:
        raise PoserError(f"{file} lists no images.")
    return labels
