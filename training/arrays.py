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
