"""The detector's loop against a simulated crowd, scored on images that it never saw."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from training.detectors.boxes import Detection, Patch, iou, whole_box
from training.detectors.evidence import Evidence, Exemplar, Round
from training.detectors.loop import Step, advance
from training.detectors.patches import Patches
from training.detectors.settings import DetectorSettings
from training.errors import PoserError
from training.images import MAX_PIXELS, open_image
from training.simulation.datasets import Dataset
from training.simulation.grid_crowds import GRID_CROWDS
from training.sources import plain_path

HIT, TIGHT_HIT = 0.3, 0.5
DEFAULT_EXEMPLARS, DEFAULT_PATCHES = 5, 600
# Published boxes that were scaled and rounded often overhang by a pixel.
_SLACK = 1.5


class BoxRow(NamedTuple):
    where: str
    path: str
    box: Sequence[float]


@dataclass(frozen=True)
class Truth:
    boxes: Mapping[str, Sequence[Patch]]  # the attribute's, by digest

    @classmethod
    def of_class(cls, dataset: Dataset, rows: Sequence[BoxRow], name: str) -> "Truth":
        """The part in this class alone: the same part of any other is a non-match."""
        if name not in dataset.class_names:
            near = ", ".join(get_close_matches(name, dataset.class_names, cutoff=0))
            raise PoserError(f"There is no class '{name}'. The nearest names are {near}.")
        is_own = dataset.truth == dataset.class_names.index(name)
        own = {plain_path(path): digest for digest, path in compress(dataset.paths.items(), is_own)}
        boxes: dict[str, list[Patch]] = {}
        for where, path, box in rows:
            if digest := own.get(plain_path(path)):
                size = open_image(dataset.read(digest), MAX_PIXELS).size
                patch = Patch(digest, *whole_box(box, size, f"{path} ({where})", _SLACK))
                boxes.setdefault(digest, []).append(patch)
        if not boxes:
            raise PoserError(f"No image of '{name}' has a box, so there is no exemplar.")
        return cls(boxes)

    def is_match(self, patch: Patch, least_iou: float = HIT) -> bool:
        true = np.array([each.box for each in self.boxes.get(patch.digest, [])]).reshape(-1, 4)
        return bool((iou(true, np.array(patch.box)) >= least_iou).any())

    def average_precision(
        self, detections: Sequence[Detection], digests: Sequence[str], least_iou: float
    ) -> float:
        """Over images, ranked by their best patch, which must be the part. Best first."""
        best: dict[str, Patch] = {}
        for each in detections:
            best.setdefault(each.patch.digest, each.patch)
        ranks = 1 + np.flatnonzero([self.is_match(patch, least_iou) for patch in best.values()])
        precisions = np.arange(1, len(ranks) + 1) / ranks
        return float(precisions.sum() / sum(digest in self.boxes for digest in digests))


def halves(dataset: Dataset, seed: int) -> tuple[list[str], list[str]]:
    """The digests of the pool and of the held-out images, with half of each class in each."""
    digests = list(dataset.paths)
    order = np.random.default_rng([seed, 0]).permutation(len(digests))
    order = order[np.argsort(dataset.truth[order], kind="stable")]
    return sorted(digests[row] for row in order[::2]), sorted(digests[row] for row in order[1::2])


def draw_exemplars(
    truth: Truth, pool: Sequence[str], held_out: Sequence[str], count: int, seed: int
) -> list[Exemplar]:
    shown = [digest for digest in pool if digest in truth.boxes]
    if len(shown) < count or truth.boxes.keys().isdisjoint(held_out):
        raise PoserError(
            f"{len(truth.boxes)} images of this class have a box: too few for {count} exemplars "
            "once half are held out."
        )
    drawn = np.random.default_rng([seed, 2]).choice(len(shown), count, replace=False)
    return [Exemplar(truth.boxes[shown[at]][0]) for at in drawn]


def play(
    pool: Patches,
    truth: Truth,
    exemplars: Sequence[Exemplar],
    crowd: str,
    settings: DetectorSettings,
    most_patches: int,
) -> Iterator[tuple[Step, Sequence[Round]]]:
    """Each step, with the rounds that it was made from."""
    people = GRID_CROWDS[crowd](truth.is_match, settings.seed)
    rounds: tuple[Round, ...] = ()
    while True:
        step = advance(pool, Evidence(exemplars, rounds), settings, most_patches - _shown(rounds))
        yield step, rounds
        if step.stop:
            return
        grids = [
            replace(grid, responses=people.respond([x.patch for x in grid.tiles], grid.workers))
            for grid in step.grids
        ]
        rounds += (Round(step.top, grids),)


def simulate(
    pool: Patches,
    held_out: Patches,
    truth: Truth,
    exemplars: Sequence[Exemplar],
    crowd: str,
    settings: DetectorSettings,
    most_patches: int = DEFAULT_PATCHES,
) -> dict[str, Any]:
    steps = list(play(pool, truth, exemplars, crowd, settings, most_patches))
    step, rounds = steps[-1]
    first, last = (each.detector.detect(held_out) for each in (steps[0][0], step))
    return {
        "average_precision": truth.average_precision(last, held_out.digests, HIT),
        "average_precision_iou50": truth.average_precision(last, held_out.digests, TIGHT_HIT),
        "exemplars_only": truth.average_precision(first, held_out.digests, HIT),
        "patches_shown": _shown(rounds),
        "rounds": len(rounds),
        "stop": step.stop,
        "warning": step.warning,
        "by_round": [
            {
                "round": len(so_far),
                "patches_shown": _shown(so_far),
                "confirmed": len(each.confirmed),
                "hard_negatives": len(each.hard_negatives),
            }
            for each, so_far in steps
        ],
    }


def _shown(rounds: Sequence[Round]) -> int:
    return sum(len(grid.tiles) * len(grid.responses) for each in rounds for grid in each.grids)
