"""Deliberative explanations (Wang and Vasconcelos 2019; section 4.3 of their 2023 paper).

A class map is gradient times activation, cell by cell. The insecurity between the proposed
class and a rival is the product of their two maps and a map of the prediction's difficulty.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from contourpy import contour_generator
from PIL import Image
from scipy.ndimage import gaussian_filter, zoom

from training.arrays import Bools, Floats, entropy, one_hot
from training.features import views
from training.features.backbones import Backbone, load_backbone
from training.features.library import Features
from training.features.memory import BatchLimit
from training.head import Head, across

MASK_SIDE = 56
# The share of the subject's crop that each rival's mask keeps.
_MASK_SHARE = 0.06
# Of a map's peak. Without it, two maps that never overlap would have no product to rank.
_FLOOR = 0.02
_BLUR = 1 / 24
_SMALLEST_REGION = 0.003

Polygon = list[list[float]]


@dataclass(frozen=True)
class Explanation:
    masks: Bools  # (rivals, MASK_SIDE, MASK_SIDE), over `box`
    box: Floats

    def outline(self) -> list[Polygon]:
        """The union of the masks, in fractions of the whole image's sides."""
        union = gaussian_filter(self.masks.any(axis=0).astype(float), 1)
        polygons = []
        for line in contour_generator(z=np.pad(union, 1)).lines(0.5):
            points = (np.asarray(line) - 0.5).clip(0, MASK_SIDE) / MASK_SIDE
            if np.ptp(points, axis=0).prod() >= _SMALLEST_REGION:
                placed = self.box[:2] + points[::2] * (self.box[2:] - self.box[:2])
                polygons.append(placed.clip(0, 1).round(3).tolist())
        return polygons


def insecurity(proposed: Floats, rivals: Floats, by_difficulty: torch.Tensor) -> Floats:
    """Where the proposed class and a rival both find support, and the model finds it hard."""
    # The paper rectifies the gradient, on cells that are never negative. Ours can be, and
    # rectifying the product is the same where they are not.
    return proposed * rivals * _map(by_difficulty.relu())


def separation(proposed: Floats, rivals: Floats, by_difficulty: torch.Tensor) -> Floats:
    """Where the proposed class finds support that a rival lacks, and the model gains confidence."""
    lacking = rivals.max(axis=(2, 3), keepdims=True) - rivals
    return proposed * lacking * _map((-by_difficulty).relu())


def explain(
    head: Head,
    backbones: Sequence[str],
    device: str,
    images: Sequence[Image.Image],
    features: Features,
    classes: Sequence[Sequence[int]],
    rule: Callable[[Floats, Floats, torch.Tensor], Floats] = insecurity,
) -> list[Explanation]:
    """`classes` gives each image's proposed class and then its rivals.

    The classifier is differentiated at the grid of its leading backbone, in the close look.
    """
    backbone = load_backbone(backbones[head.leading_backbone], device)
    rows = np.arange(len(images))

    def in_parts(parts: list[slice]) -> list[Explanation]:
        return [
            explanation
            for part in parts
            for explanation in _explain(
                head, backbone, images[part], features.take(rows[part]), classes[part], rule
            )
        ]

    return BatchLimit(len(rows), "draw outlines").attempt(len(rows), in_parts)


def _explain(
    head: Head,
    backbone: Backbone,
    images: Sequence[Image.Image],
    features: Features,
    classes: Sequence[Sequence[int]],
    rule: Callable[[Floats, Floats, torch.Tensor], Floats],
) -> list[Explanation]:
    leading = head.leading_backbone
    boxes, embeddings = features.boxes[leading], features.embeddings[leading]
    look = backbone.look(
        [
            views.subject_view(image, box, backbone.pixels)
            for image, box in zip(images, boxes, strict=True)
        ]
    )

    def attribution(by_logit: Floats) -> torch.Tensor:
        direction = across(head.gradient(leading, embeddings, by_logit), embeddings)
        values = (look.embedding * torch.tensor(direction).to(look.embedding)).sum(dim=1)
        return look.gradient(values) * look.cells

    probabilities = head.probabilities(features.embeddings)
    entropy_by_logit = -probabilities * (np.log(probabilities) + entropy(probabilities)[:, None])
    # Scaled up, because a sure prediction's slopes would vanish in 16-bit arithmetic.
    entropy_by_logit /= np.abs(entropy_by_logit).max(axis=1, keepdims=True) + 1e-30

    # Every image takes a pass for each place, so the short lists repeat their last class.
    places = range(max(map(len, classes)))
    asked = np.array([[each[min(place, len(each) - 1)] for each in classes] for place in places])
    maps = np.array([_map(attribution(one_hot(each, len(head.bias)))) for each in asked])
    scores = rule(maps[0], maps[1:], attribution(entropy_by_logit))
    masks = scores > np.quantile(scores, 1 - _MASK_SHARE, axis=(2, 3), keepdims=True)
    return [
        Explanation(masks[: len(each) - 1, row], boxes[row]) for row, each in enumerate(classes)
    ]


def _map(attribution: torch.Tensor) -> Floats:
    """(images, MASK_SIDE, MASK_SIDE), each with a peak of one, and no longer mirrored."""
    cells = attribution.sum(dim=-1).relu().flip(2).cpu().numpy()
    grown = zoom(
        cells,
        (1, *(MASK_SIDE / np.array(cells.shape[1:]))),
        order=1,
        mode="nearest",
        grid_mode=True,
    )
    smooth = gaussian_filter(grown, _BLUR * MASK_SIDE, axes=(1, 2))
    return _FLOOR + smooth / (smooth.max(axis=(1, 2), keepdims=True) + 1e-30)
