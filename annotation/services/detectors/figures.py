"""What a researcher is shown of a detector, by step. Images go by their ids."""

from typing import Any

from annotation.models import Answer, Attribute, Project
from training.detectors.boxes import Patch


def by_step(attribute: Attribute, most: int) -> list[dict[str, Any]]:
    """The top detections, and the hard negatives that each step added, up to `most` of each."""
    rows: list[dict[str, Any]] = []
    before: set[Patch] = set()
    steps = list(attribute.steps.order_by("number"))
    marked = attribute.steps.filter(
        grids__questions__assignments__answer__value=Answer.Value.MARKED
    )
    answered = set(marked.values_list("pk", flat=True))
    # A step that was planned anew before anyone had answered was no round.
    for number, step in enumerate(
        [each for each in steps[:-1] if each.pk in answered] + steps[-1:]
    ):
        negatives = [Patch(*each) for each in step.hard_negatives]
        added = [each for each in negatives if each not in before]
        rows.append(
            {
                "number": number,
                "patches_shown": step.patches_shown,
                "confirmed": step.confirmed,
                "hard_negatives": len(negatives),
                "new_hard_negatives": len(added),
                "top": [
                    {**Patch(*patch)._asdict(), "score": round(score, 4), "pose": pose}
                    for patch, score, pose in step.top[:most]
                ],
                "rejected": [each._asdict() for each in added[:most]],
            }
        )
        before = set(negatives)
    _name_images(
        attribute.project, [each for row in rows for each in (*row["top"], *row["rejected"])]
    )
    return rows


def _name_images(project: Project, boxes: list[dict[str, Any]]) -> None:
    images = project.images.filter(sha256__in={each["digest"] for each in boxes})
    id_of = dict(images.values_list("sha256", "pk"))
    for each in boxes:
        each["image"] = id_of[each.pop("digest")]
