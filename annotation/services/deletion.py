"""Deleting a project: it vanishes at once, and a job removes its rows and files."""

import shutil
import uuid
from collections.abc import Collection
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet

from annotation.models import Image, Job, Project
from annotation.models.projects import new_invite
from annotation.services import backbones, files, labels, schedule
from annotation.services.jobs import Run
from training.arrays import chunks
from training.errors import PoserError
from training.features.forgetting import forget

# Small, so that other projects' workers never wait long for the database.
_ROWS_AT_ONCE = 400


@transaction.atomic
def delete(project: Project, typed_name: str) -> None:
    if typed_name != project.name:
        raise PoserError("That is not the project's name, so nothing was deleted.")
    Project.objects.filter(pk=project.pk).update(
        state=Project.State.DELETED, name=f"deleted-{uuid.uuid4()}", invite=new_invite()
    )
    project.invitations.all().delete()
    schedule.cancel(project, *Job.Kind)
    schedule.enqueue(project, Job.Kind.DELETION)


def purge(run: Run) -> None:
    project = run.project
    for rows in (project.questions.all(), project.audits.all()):
        while batch := _some(rows):
            batch.delete()
    labels.delete_classifiers(project.classifiers.all())
    own = project.images.values_list("subject_sha256", flat=True)
    forget(settings.POSER_FEATURES, _used_by_no_other(project, set(own)))
    while images := _some(project.images.all()):
        with run.publishing():
            digests = {each for image in images for each in (image.sha256, image.subject_sha256)}
            files.delete_images(_used_by_no_other(project, digests))
            images.delete()
    for tuning in project.tunings.all():
        shutil.rmtree(backbones.tuning_folder(tuning), ignore_errors=True)
    files.delete_folder(files.folder_of(project.pk))
    project.delete()


def _some(rows: QuerySet[Any]) -> QuerySet[Any]:
    return rows.filter(pk__in=list(rows.values_list("pk", flat=True)[:_ROWS_AT_ONCE]))


def _used_by_no_other(project: Project, digests: Collection[str]) -> set[str]:
    """Files go by their content, so projects share them."""
    others = list(Project.objects.exclude(pk=project.pk).values_list("pk", flat=True))
    unused = set(digests)
    for part in chunks(list(digests), _ROWS_AT_ONCE):
        shared = Image.objects.filter(
            Q(sha256__in=part) | Q(subject_sha256__in=part), project__in=others
        )
        unused.difference_update(*shared.values_list("sha256", "subject_sha256"))
    return unused
