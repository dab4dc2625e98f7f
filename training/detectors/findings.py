"""A detector's boxes in a set of images, by the user's own paths."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from training.detectors.boxes import SMALLEST_PATCH, Detection, Patch, iou, touching
from training.detectors.detector import Detector
from training.detectors.evidence import Exemplar
from training.detectors.patches import Patches
from training.detectors.settings import LEAST_SCORE
from training.listing import Skipped

_SAME_BOX = 0.5


class Box(NamedTuple):
    path: str
    x: int
    y: int
    width: int
    height: int
    score: float
    pose: str
    source: str  # expert, crowd or model


@dataclass(frozen=True)
class Findings:
    images: dict[str, Sequence[int]]  # each one's width and height
    boxes: list[Box]

    def above(self, score: float) -> list[Box]:
        """What a person has vouched for stays, whatever its score."""
        return [each for each in self.boxes if each.score >= score or each.source != "model"]

    @property
    def too_small(self) -> list[Skipped]:
        reason = "it is {} × {} pixels, smaller than a patch"
        return [
            Skipped(path, reason.format(*size))
            for path, size in self.images.items()
            if min(size) < SMALLEST_PATCH
        ]

    def to_bytes(self) -> bytes:
        return json.dumps(vars(self)).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Findings":
        stored = json.loads(content)
        return cls(stored["images"], [Box(*each) for each in stored["boxes"]])


def search(
    detector: Detector,
    patches: Patches,
    digest_of: Mapping[str, str],
    exemplars: Sequence[Exemplar] = (),
    confirmed: Mapping[Patch, str] | None = None,
    rejected: Sequence[Patch] = (),
) -> Findings:
    """An expert's box replaces the crowd's, and the crowd's, given with its pose, the model's."""
    searchable = patches.searchable()
    found = detector.detect(searchable) if len(searchable) else []
    own = patches.locate([each.patch for each in found])
    scores = np.array([each.score for each in found])
    sourced = [(Detection(patch, 1.0, pose), "expert") for patch, pose in exemplars]
    vouched = [each.patch for each in exemplars]
    for patch, pose in reversed(list((confirmed or {}).items())):
        place = patches.locate([patch])
        if not touching(*place, *patches.locate(vouched)).any():
            score = scores[touching(*own, *place)].max(initial=LEAST_SCORE)
            sourced.append((Detection(patch, float(score), pose), "crowd"))
            vouched.append(patch)
    # A box that the crowd rejected as too small or too large says nothing against a better one.
    is_out = touching(*own, *patches.locate(vouched)) | touching(
        *own, *patches.locate(rejected), meet=lambda *pair: iou(*pair) >= _SAME_BOX
    )
    sourced += [(each, "model") for each, out in zip(found, is_out, strict=True) if not out]
    by_image = defaultdict(list)
    for each, source in sourced:
        by_image[each.patch.digest].append(
            (*each.patch.box, round(each.score, 4), each.pose, source)
        )
    return Findings(
        {
            path: patches.sizes[patches.row_of[digest]].tolist()
            for path, digest in digest_of.items()
        },
        [Box(path, *each) for path, digest in digest_of.items() for each in by_image[digest]],
    )
