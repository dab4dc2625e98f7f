"""An attribute's rows, as the evidence that the loop takes."""

from collections import defaultdict
from collections.abc import Set
from typing import Any

from django.db.models import Count, Max

from annotation.models import Answer, Assignment, Attribute, Grid
from training.detectors import evidence as loop
from training.detectors.boxes import Detection, Patch


def fingerprint(attribute: Attribute) -> str:
    """While it runs, answers are left out: its next step takes them in, and is never far off."""
    project = attribute.project
    parts: list[Any] = [
        rows.aggregate(Count("pk"), Max("pk"))
        for rows in (project.paths, project.backgrounds, attribute.exemplars)
    ]
    parts += [attribute.rule, project.backbones]
    if attribute.state != Attribute.State.RUNNING or project.state not in project.ACTIVE_STATES:
        parts.append(sorted(_counted(attribute).values_list("pk", flat=True)))
    return repr(parts)


def exemplars(attribute: Attribute) -> list[loop.Exemplar]:
    rows = attribute.exemplars.select_related("image").order_by("pk")
    return [loop.Exemplar(Patch(each.image.sha256, *each.box), each.pose) for each in rows]


def rounds(attribute: Attribute, usable: Set[str]) -> dict[int, loop.Round]:
    """By step. One that nobody answered was no round. Patches of other images are left out."""
    given: defaultdict[int, list[tuple[int, list[int]]]] = defaultdict(list)
    for grid, worker, clicked in _counted(attribute).values_list(
        "assignment__grid", "assignment__worker", "clicked"
    ):
        given[grid].append((worker, clicked))
    grids = defaultdict(list)
    for grid in Grid.objects.filter(step__attribute=attribute, workers__gt=0).order_by("pk"):
        kept = [place for place, tile in enumerate(grid.tiles) if tile[0][0] in usable]
        tiles = [loop.Tile(Patch(*grid.tiles[place][0]), *grid.tiles[place][1:]) for place in kept]
        responses = [
            loop.Response(
                str(worker), frozenset(kept.index(each) for each in clicked if each in kept)
            )
            for worker, clicked in given[grid.pk]
        ]
        grids[grid.step_id].append(loop.Grid(tiles, grid.workers, responses))
    return {
        step.number: loop.Round(
            [Detection(Patch(*patch), *rest) for patch, *rest in step.top], grids[step.pk]
        )
        for step in attribute.steps.order_by("number")
        if any(grid.responses for grid in grids[step.pk])
    }


def patches_shown(attribute: Attribute) -> int:
    """With those on workers' screens now."""
    taken = Assignment.objects.filter(
        grid__step__attribute=attribute,
        state__in=[Assignment.State.HELD, Assignment.State.ANSWERED],
    )
    return sum(map(len, taken.values_list("grid__tiles", flat=True)))


def _counted(attribute: Attribute) -> Any:
    marked = Answer.counted().filter(
        assignment__grid__step__attribute=attribute, value=Answer.Value.MARKED
    )
    return marked.order_by("pk")
