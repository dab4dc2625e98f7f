"""Each backbone's embeddings, centred and reduced to their principal directions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.utils.extmath import randomized_svd

from training.arrays import Floats, unit_rows
from training.calibration import Calibration
from training.features.library import Features
from training.head import Head
from training.neighbours import Neighbourhoods

DIMENSIONS = 256
_SAMPLE = 10_000


@dataclass(frozen=True)
class Block:
    """One backbone's part. `rows` is (images, dimensions), with lengths of at most 1."""

    centre: Floats
    basis: Floats
    rows: Floats

    @classmethod
    def of(cls, embeddings: Floats) -> "Block":
        centre = embeddings.mean(axis=0)
        centred = unit_rows(embeddings - centre)
        sample = centred[:: -(-len(centred) // _SAMPLE)]
        size = min(DIMENSIONS, *sample.shape)
        basis = randomized_svd(sample, size, n_iter=2, random_state=0)[2].T
        return cls(centre, basis, centred @ basis)


class Space:
    """It depends on no label, so one serves every round."""

    def __init__(self, features: Features) -> None:
        self.features = features
        self.blocks = [Block.of(embeddings) for embeddings in features.embeddings]

    def __len__(self) -> int:
        return len(self.features)

    @cached_property
    def joined(self) -> Floats:
        """Unit rows with every backbone counting equally."""
        return unit_rows(np.hstack([block.rows for block in self.blocks]))

    @cached_property
    def neighbourhoods(self) -> Neighbourhoods:
        return Neighbourhoods.of(self.joined)

    def head(
        self, fits: Sequence[tuple[Floats, Floats]], calibration: Calibration, log_prior: Floats
    ) -> Head:
        """One head on the raw embeddings, from each block's (weights, bias) and its scale."""
        weights, bias, shares = [], np.zeros_like(log_prior), []
        for block, (part, offset), scale in zip(self.blocks, fits, calibration.scales, strict=True):
            part = scale * (part - part.mean(axis=1, keepdims=True))
            weights.append((block.basis @ part).astype(np.float32))
            bias += scale * offset
            shares.append((block.rows[:_SAMPLE] @ part).std())
        centres = [block.centre for block in self.blocks]
        spread = np.array(shares) / max(sum(shares), 1e-12)
        return Head(centres, weights, bias, log_prior, spread)
