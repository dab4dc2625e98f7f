"""A detector's boxes in a set of images, by the user's own paths."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from training.detectors.boxes import SMALLEST_PATCH, Detection, Patch, touching
from training.detectors.detector import Detector
from training.detectors.evidence import Exemplar
from training.detectors.patches import Patches
from training.listing import Skipped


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
    confirmed: Sequence[Patch] = (),
    rejected: Sequence[Patch] = (),
) -> Findings:
    """An expert's box replaces the model's, and one that the crowd rejected is left out."""
    searchable = patches.searchable()
    found = detector.detect(searchable) if len(searchable) else []
    own, drawn = patches.locate([each.patch for each in found]), [each.patch for each in exemplars]
    is_drawn, is_confirmed, is_rejected = (
        touching(*own, *patches.locate(each)) for each in (drawn, confirmed, rejected)
    )
    sourced = [(Detection(patch, 1.0, pose), "expert") for patch, pose in exemplars]
    sourced += [
        (each, "crowd" if is_confirmed[at] else "model")
        for at, each in enumerate(found)
        if not is_drawn[at] and (is_confirmed[at] or not is_rejected[at])
    ]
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
