"""Finding images: those like a given one, and the unknown ones in clusters."""

from typing import Any

import numpy as np
from django.db import transaction

from annotation.models import Label, Project, Status
from annotation.services import (
    audits,
    backbones,
    evidence,
    files,
    freshness,
    labels,
    likeness,
    seeds,
)
from annotation.services.reading.rows import LabelRow
from training.clusters import cluster
from training.errors import PoserError

# How many of a cluster's most typical images an expert looks at, and labels by naming it.
CORE = 5
_CLUSTERS_LISTED, _IMAGES_LISTED = 20, 12


def similar(project: Project, path: str, count: int, device: str) -> list[tuple[str, float]]:
    """It needs no labels, so it can help to find the seeds."""
    wanted, path_of = _image_at(project, path), _first_paths(project)
    library = backbones.library(backbones.in_use(project))
    library.complete(likeness.digests(project), files.read_original, device)
    likeness.index(project)
    found = likeness.similar(project, wanted, count) or {}
    return [(path_of[image], similarity) for image, similarity in found.items()]


def clusters(snapshot: evidence.Snapshot) -> list[list[int]]:
    """The largest first, each with its most typical images first, and one image for a group."""
    flagged = Label.guessed_in(snapshot.project).filter(status=Status.UNKNOWN)
    rows = np.unique(snapshot.rows_of(flagged.values_list("image", flat=True)))
    return [[snapshot.image_ids[row] for row in each] for each in cluster(snapshot.state, rows)]


def listed(found: list[list[int]]) -> list[tuple[int, list[int]]]:
    return [(len(each), each[:_IMAGES_LISTED]) for each in found[:_CLUSTERS_LISTED]]


def open_clusters(project: Project) -> list[dict[str, Any]]:
    """Those of the last analysis. One that an expert has begun to name waits for the next."""
    found = freshness.analysis(project).clusters
    shown = [each for _, images in found for each in images]
    named = set(Label.trusted_in(project).filter(image__in=shown).values_list("image", flat=True))
    audited = set(audits.waiting(project).values_list("image", flat=True))
    return [
        {"size": size, "images": kept}
        for size, images in found
        if named.isdisjoint(images) and (kept := [each for each in images if each not in audited])
    ]


def unknown_clusters(project: Project, device: str) -> list[list[str]]:
    labels.current_classifier(project, device)
    path_of = _first_paths(project)
    found = clusters(evidence.complete_snapshot(project, device))
    paths = [[path_of[image] for image in each] for each in found]
    # Clusters shift with every answer, and only what the expert saw may carry their label.
    project.listed_cores = [each[:CORE] for each in paths]
    project.save(update_fields=["listed_cores"])
    return paths


def name_cluster(project: Project, path: str, name: str) -> list[str]:
    """Makes seeds of the core that was last listed with `path`. The classifier finds the rest."""
    first_path = _first_paths(project)[_image_at(project, path)]
    found = [each for each in project.listed_cores if first_path in each]
    if not found:
        raise PoserError(f"'{path}' is not among the images that 'poser unknowns' last listed.")
    core = found[0]
    with transaction.atomic():
        image_ids = dict(project.paths.filter(path__in=core).values_list("path", "image"))
        seeds.record(project, [LabelRow("--name", each, name) for each in core], image_ids)
    return list(core)


def _image_at(project: Project, path: str) -> int:
    image_of = dict(project.paths.values_list("path", "image"))
    (row,) = seeds.match_rows([LabelRow(project.name, path, "")], image_of)
    return int(image_of[row.path])


def _first_paths(project: Project) -> dict[int, str]:
    return dict(project.paths.order_by("-path").values_list("image", "path"))
