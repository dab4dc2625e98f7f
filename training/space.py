"""Each backbone's embeddings, centred and reduced to their principal directions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from training.arrays import Floats, Ints, spaced, unit_rows
from training.calibration import Calibration
from training.features.library import Source
from training.head import Head
from training.neighbours import Neighbourhoods
from training.streaming import Streamed, Table, held_if_small, is_large, scan, whole

DIMENSIONS = 256
_SAMPLE = 10_000
_STEPS = 32_000


@dataclass(frozen=True)
class Block:
    """One backbone's part. `rows` is (images, dimensions), with lengths of at most 1."""

    centre: Floats
    basis: Floats
    rows: Floats | Ints

    @classmethod
    def of(cls, embeddings: Table) -> "Block":
        """Of many images, the rows are kept in int16. NumPy widens float16 ten times slower."""
        from sklearn.utils.extmath import randomized_svd

        many = is_large(len(embeddings))
        sample = embeddings[spaced(len(embeddings), _SAMPLE)]
        centre = (sample if many else whole(embeddings)).mean(axis=0)
        size = min(DIMENSIONS, *sample.shape)
        basis = randomized_svd(unit_rows(sample - centre), size, n_iter=2, random_state=0)[2].T

        def reduced(_: Ints, part: Floats) -> tuple[Floats | Ints]:
            rows = unit_rows(part - centre) @ basis
            return (np.rint(rows * _STEPS).astype(np.int16) if many else rows,)

        return cls(centre, basis, *scan(embeddings, reduced))

    def take(self, rows: Ints) -> Floats:
        taken: NDArray[Any] = self.rows[rows]
        return taken * np.float32(1 / _STEPS) if taken.dtype == np.int16 else taken


class Space:
    """It depends on no label, so one serves every round."""

    def __init__(self, features: Source) -> None:
        self.features = features
        self.blocks = [Block.of(embeddings) for embeddings in features.embeddings]

    def __len__(self) -> int:
        return len(self.features)

    @cached_property
    def joined(self) -> Table:
        """Unit rows with every backbone counting equally.

        A fine-tuned one is left out: the images that it was taught would stand apart.
        """
        is_last_tuned = self.features.taught is not None and len(self.blocks) > 1
        blocks = self.blocks[:-1] if is_last_tuned else self.blocks
        shape = len(self), sum(each.rows.shape[1] for each in blocks)
        return held_if_small(
            Streamed(shape, lambda rows: unit_rows(np.hstack([each.take(rows) for each in blocks])))
        )

    @cached_property
    def neighbourhoods(self) -> Neighbourhoods:
        return Neighbourhoods.of(whole(self.joined))

    def scores(self, fits: Sequence[tuple[Floats, Floats]], rows: Ints) -> Floats:
        """(backbones, rows, classes), from each block's (weights, bias)."""
        scores = np.empty((len(fits), len(rows), len(fits[0][1])), np.float32)
        for block, (weights, bias), own in zip(self.blocks, fits, scores, strict=True):
            np.matmul(block.take(rows), weights, out=own)
            own += bias
        return scores

    def head(
        self, fits: Sequence[tuple[Floats, Floats]], calibration: Calibration, log_prior: Floats
    ) -> Head:
        """One head on the raw embeddings, from each block's (weights, bias) and its scale."""
        weights, bias, shares = [], np.zeros_like(log_prior), []
        for block, (part, offset), scale in zip(self.blocks, fits, calibration.scales, strict=True):
            part = scale * (part - part.mean(axis=1, keepdims=True))
            weights.append((block.basis @ part).astype(np.float32))
            bias += scale * offset
            shares.append((block.take(np.arange(min(len(self), _SAMPLE))) @ part).std())
        centres = [block.centre for block in self.blocks]
        spread = np.array(shares) / max(sum(shares), 1e-12)
        return Head(centres, weights, bias, log_prior, spread)
