"""Finding images: those like a given one, and the unknown ones in clusters."""

import numpy as np
from django.db import transaction

from annotation.models import Label, Project, Status
from annotation.services import backbones, evidence, files, labels, seeds
from annotation.services.tables import LabelRow
from training.clusters import cluster, most_similar
from training.errors import PoserError
from training.space import Space

# How many of a cluster's most typical images an expert looks at, and labels by naming it.
CORE = 5


def similar(project: Project, path: str, count: int, device: str) -> list[tuple[str, float]]:
    """It needs no labels, so it can help to find the seeds."""
    images = dict(project.images.order_by("pk").values_list("pk", "subject_sha256"))
    wanted, path_of = _image_at(project, path), _first_paths(project)
    ids, library = list(images), backbones.library(backbones.in_use(project))
    library.complete(list(images.values()), files.read_original, device)
    rows, similarity = most_similar(
        Space(library.load(list(images.values()))).joined, ids.index(wanted)
    )
    return [
        (path_of[ids[row]], round(float(each), 4))
        for row, each in zip(rows[:count], similarity, strict=False)
    ]


def unknown_clusters(project: Project, device: str) -> list[list[str]]:
    """The largest first, each with its most typical images first, and one image for a group."""
    labels.current_classifier(project, device)
    snapshot, path_of = evidence.complete_snapshot(project, device), _first_paths(project)
    flagged = Label.objects.filter(image__project=project, status=Status.UNKNOWN)
    rows = np.unique(
        [
            snapshot.row_of[each]
            for each in flagged.values_list("image", flat=True)
            if each in snapshot.row_of
        ]
    ).astype(int)
    clusters = [
        [path_of[snapshot.image_ids[row]] for row in each] for each in cluster(snapshot.state, rows)
    ]
    # Clusters shift with every answer, and only what the expert saw may carry their label.
    project.listed_cores = [each[:CORE] for each in clusters]
    project.save(update_fields=["listed_cores"])
    return clusters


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
