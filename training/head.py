"""The classifier: one linear layer over the embeddings of all its backbones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from safetensors.numpy import load, save

from training.arrays import Floats, unit_rows
from training.calibration import probabilities_from
from training.streaming import Streamed, Table, place_of

_WHOLE = ("bias", "log_prior", "shares")


@dataclass(frozen=True)
class Head:
    """logits = bias + Σ unit(embedding − centre) @ weights"""

    centres: list[Floats]
    weights: list[Floats]
    bias: Floats
    log_prior: Floats
    shares: Floats  # how much of the logits' spread each backbone gives

    @property
    def leading_backbone(self) -> int:
        """The first that gives at least half as much as any other: finer grids are listed first."""
        return int(np.argmax(self.shares >= self.shares.max() / 2))

    def probabilities(self, embeddings: Sequence[Floats]) -> Floats:
        parts = zip(embeddings, self.centres, self.weights, strict=True)
        logits = self.bias + sum(unit_rows(each - mean) @ w for each, mean, w in parts)
        return probabilities_from(logits, self.log_prior)

    def table(self, embeddings: Sequence[Table]) -> Streamed:
        """The probabilities of more images than memory holds."""
        return Streamed(
            (len(embeddings[0]), len(self.bias)),
            lambda rows: self.probabilities([each[rows] for each in embeddings]),
            place_of(embeddings[0]),
        )

    def gradient(self, backbone: int, embeddings: Floats, by_logit: Floats) -> Floats:
        """Carries a gradient by the logits, (images, classes), back to a backbone's embeddings."""
        centred = embeddings - self.centres[backbone]
        length = np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)
        return across(by_logit @ self.weights[backbone].T, centred / length) / length

    def arrays(self) -> dict[str, Floats]:
        arrays = {name: getattr(self, name) for name in _WHOLE}
        for number, (centre, weights) in enumerate(zip(self.centres, self.weights, strict=True)):
            arrays |= {f"centre.{number}": centre, f"weights.{number}": weights}
        return {name: np.ascontiguousarray(each) for name, each in arrays.items()}

    def to_bytes(self) -> bytes:
        return save(self.arrays())

    @classmethod
    def from_bytes(cls, content: bytes) -> "Head":
        arrays = load(content)
        numbers = range(len(arrays["shares"]))
        return cls(
            [arrays[f"centre.{number}"] for number in numbers],
            [arrays[f"weights.{number}"] for number in numbers],
            *(arrays[name] for name in _WHOLE),
        )


def across(gradient: Floats, direction: Floats) -> Floats:
    """What a gradient keeps on its way back through a scaling to unit length."""
    return gradient - direction * (gradient * direction).sum(axis=1, keepdims=True)
