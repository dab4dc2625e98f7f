from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Item = TypeVar("Item")


def unit_rows(rows: Floats) -> Floats:
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-12)


def one_hot(labels: Ints, classes: int) -> Floats:
    rows = np.zeros((len(labels), classes), dtype=np.float32)
    rows[np.arange(len(labels)), labels] = 1
    return rows


def chunks(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    for start in range(0, len(items), size):
        yield items[start : start + size]


def shares(weights: Floats) -> Floats:
    return weights / weights.sum(axis=-1, keepdims=True)


def softmax(logits: Floats) -> Floats:
    # The floor keeps products with it above zero, and float32 out of its slow denormal range.
    return shares(np.exp(np.maximum(logits - logits.max(axis=-1, keepdims=True), -30)))


def entropy(probabilities: Floats) -> Floats:
    return -(probabilities * np.log(np.maximum(probabilities, 1e-30))).sum(axis=-1)


def members_of(labels: Ints, classes: int) -> list[Ints]:
    """Each class's rows, in order. A negative label is none."""
    rows = np.flatnonzero(labels >= 0)
    ends = np.cumsum(np.bincount(labels[rows], minlength=classes))
    return [*np.split(rows[np.argsort(labels[rows], kind="stable")], ends)[:-1]]


def evenly(labels: Ints, count: int) -> Ints:
    """At most so many of the labelled rows, in order. The classes take turns to give one."""
    turn = np.zeros(len(labels), int)
    for rows in members_of(labels, 0):
        turn[rows] = np.arange(len(rows))
    rows = np.flatnonzero(labels >= 0)
    return np.sort(rows[np.argsort(turn[rows], kind="stable")[:count]])


def spaced(total: int, most: int) -> Ints:
    """At most so many of the numbers below `total`, at equal steps."""
    return np.arange(0, total, max(1, -(-total // most)))


def spans(starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """Every number in these ranges, after the number of the range that each is from."""
    lengths = ends - starts
    owner = np.repeat(np.arange(len(starts)), lengths)
    return owner, np.arange(len(owner)) + (ends - np.cumsum(lengths))[owner]
