"""Fine-tuning on trial: train a copy of the leading backbone, and see if it earns its place."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from training.arrays import Bools
from training.classifier import NO_LABEL
from training.disk import write_whole
from training.errors import PoserError
from training.features.library import Source
from training.features.names import LESSON_FILE, WEIGHTS_FILE, BackboneName
from training.space import Space
from training.state import Beliefs, State, Strategy

# With fewer, a gain of a point or two cannot be told from luck, so it is not tried unasked.
ENOUGH_JUDGES = 200
_MOST_JUDGES = 500
_LEAST_CONFIDENCE = 0.8
_FEWEST_EXAMPLES, _MOST_EXAMPLES = 16, 50_000
_SAMPLE = 6


@dataclass(frozen=True)
class Score:
    accuracy: float
    loss: float


@dataclass(frozen=True)
class Finding:
    """Both scores are on trusted labels that took no part in the training."""

    backbone: str
    judges: int
    before: Score
    after: Score

    @property
    def is_better(self) -> bool:
        return self.after.accuracy >= self.before.accuracy and self.after.loss < self.before.loss


@dataclass(frozen=True)
class Trial:
    strategy: Strategy[Any]
    state: State
    digests: Sequence[str]
    pretrained: Sequence[str]  # the state's backbones, less any from an earlier trial
    read: Callable[[str], bytes]
    features_by: Callable[[list[str]], Source]  # the state's rows, through these backbones
    device: str

    def run(
        self, folder: Path, carry_on: Callable[[int, int], bool] = lambda *_: True
    ) -> Finding | None:
        """None if `carry_on` stopped it; a second run in the same folder resumes."""
        from training.fine_tuning.trainer import Lesson, train

        before = self.strategy.believe(self.state)
        if not (folder / LESSON_FILE).exists():
            write_whole(folder / LESSON_FILE, json.dumps(self._choose_lesson(before)).encode())
        chosen = json.loads((folder / LESSON_FILE).read_text())
        if not (folder / WEIGHTS_FILE).exists():
            start = (np.array(chosen[name], np.float32) for name in ("centre", "weights"))
            lesson = Lesson(chosen["digests"], chosen["labels"], *start)
            if not train(chosen["base"], lesson, self.read, folder, self.device, carry_on):
                return None

        tuned = str(BackboneName(str(folder), BackboneName.parse(chosen["base"]).pixels))
        features = self.features_by([*self.pretrained, tuned])
        after = self.strategy.believe(replace(self.state, space=Space(features)))
        judges = self.state.is_trusted & ~np.isin(self.digests, chosen["digests"])
        return Finding(
            tuned, int(judges.sum()), self._score(before, judges), self._score(after, judges)
        )

    def _choose_lesson(self, beliefs: Beliefs) -> dict[str, object]:
        rng = self.state.random(_SAMPLE)
        is_settled = (beliefs.confidence >= _LEAST_CONFIDENCE) | (beliefs.exemplars != NO_LABEL)
        is_settled &= beliefs.labels != NO_LABEL
        is_settled[rng.permutation(np.flatnonzero(self.state.is_trusted))[:_MOST_JUDGES]] = False
        rows = rng.permutation(np.flatnonzero(is_settled))[:_MOST_EXAMPLES]
        if len(rows) < _FEWEST_EXAMPLES:
            raise PoserError(
                f"Fine-tuning needs {_FEWEST_EXAMPLES} images with a settled label beside the "
                f"experts', and there are {len(rows)}. Collect more answers first."
            )
        head = beliefs.head
        base = int(head.shares[: len(self.pretrained)].argmax())
        return {
            "base": self.pretrained[base],
            "digests": [self.digests[row] for row in rows],
            "labels": beliefs.labels[rows].tolist(),
            "centre": head.centres[base].tolist(),
            "weights": (head.weights[base] / head.shares[base]).tolist(),
        }

    def _score(self, beliefs: Beliefs, judges: Bools) -> Score:
        predicted, truth = beliefs.prior[judges], self.state.trusted[judges]
        right = predicted[np.arange(len(truth)), truth]
        return Score(
            float((predicted.argmax(axis=1) == truth).mean()), float(-np.log(right).mean())
        )
