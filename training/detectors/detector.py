"""An attribute's detector: one classifier for each pose, on one scale of probability."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from scipy.special import expit

from training.arrays import Floats, Ints
from training.detectors.boxes import Detection, check_size, overlap
from training.detectors.locator import Locator, Proposals
from training.detectors.patches import Patches
from training.detectors.settings import Backbones
from training.errors import PoserError

_FORMAT = "poser-detector-1"
# A pose's name, its boxes, and their log odds.
Scored = tuple[str, Proposals, Floats]


@dataclass(frozen=True)
class Pose:
    """A window's log odds are `weights` · (its cells, its contexts, its log fit) + `bias`."""

    name: str
    locator: Locator
    weights: Floats
    bias: float

    def log_odds(self, patches: Patches, found: Proposals, inside: Floats) -> Floats:
        widths = [each.shape[1] for each in (inside, *patches.contexts)]
        own, *by_context, (by_fit,) = np.split(self.weights, np.cumsum(widths))
        images = np.zeros(len(patches), np.float32)
        for context, weights in zip(patches.contexts, by_context, strict=True):
            images += context @ weights
        return inside @ own + images[found.rows] + by_fit * log_fit(found.fits) + self.bias


@dataclass(frozen=True)
class Detector:
    backbones: Backbones
    poses: Sequence[Pose]

    def detect(self, patches: Patches, least_score: float = 0.0) -> list[Detection]:
        """Best first, without overlaps. With no `least_score`, every image has one at least."""
        if patches.backbones != self.backbones:
            raise PoserError("These patches are not from the backbones that the detector knows.")
        for digest, size in zip(patches.digests, patches.sizes, strict=True):
            check_size(size, f"The image {digest[:12]}")
        scored = []
        for pose in self.poses:
            found = pose.locator.propose(patches, pose.locator.maps(patches))
            inside = patches.inside(found.rows, found.boxes)
            scored.append((pose.name, found, pose.log_odds(patches, found, inside)))
        return [each for each in ranked(patches, scored) if each.score >= least_score]

    def to_bytes(self) -> bytes:
        """A safetensors file."""
        arrays = {}
        for number, pose in enumerate(self.poses):
            arrays[f"{number}.weights"] = pose.weights
            arrays[f"{number}.locator"] = pose.locator.weights
        poses = [(p.name, p.bias, p.locator.bias, p.locator.aspect) for p in self.poses]
        about = {"backbones": asdict(self.backbones), "poses": poses}
        return save(arrays, {_FORMAT: json.dumps(about)})

    @classmethod
    def load(cls, file: Path) -> "Detector":
        try:
            with safe_open(file, "numpy") as stored:
                about = json.loads(stored.metadata()[_FORMAT])
                poses = [
                    Pose(
                        name,
                        Locator(stored.get_tensor(f"{number}.locator"), *locator),
                        stored.get_tensor(f"{number}.weights"),
                        bias,
                    )
                    for number, (name, bias, *locator) in enumerate(about["poses"])
                ]
            names = about["backbones"]
            return cls(Backbones(names["dense"], tuple(names["context"])), poses)
        except OSError as error:
            raise PoserError(f"Cannot read {file}: {error}") from error
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise PoserError(f"{file} is not a detector that Poser saved.") from error


def log_fit(fits: Floats) -> Floats:
    return np.log(np.maximum(fits, 0.01))


def ranked(patches: Patches, scored: Iterable[Scored]) -> Iterator[Detection]:
    """The poses' windows by their log odds, less any that overlaps a better one."""
    names, found, log_odds = zip(*scored, strict=True)
    poses = np.repeat(np.arange(len(names)), [len(each) for each in log_odds])
    rows, boxes = (np.concatenate([vars(x)[name] for x in found]) for name in ("rows", "boxes"))
    scores = expit(np.concatenate(log_odds).astype(float))
    kept: defaultdict[int, list[Ints]] = defaultdict(list)
    for at in np.argsort(-scores, kind="stable"):
        better = kept[rows[at]]
        if not (better and overlap(np.array(better), boxes[at]).any()):
            better.append(boxes[at])
            yield Detection(patches.patch(rows[at], boxes[at]), float(scores[at]), names[poses[at]])
