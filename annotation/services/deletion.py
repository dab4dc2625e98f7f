"""Deleting a project: it vanishes at once, and a job removes its rows and files."""

import uuid
from itertools import chain
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet

from annotation.models import Campaign, Job, Project
from annotation.models.projects import new_invite
from annotation.services import backbones, files, labels, mirror, schedule
from annotation.services.jobs import Run
from annotation.services.paid import accounts
from training.errors import PoserError
from training.features.forgetting import forget

# Small, so that other projects' workers never wait long for the database.
_ROWS_AT_ONCE = 400


@transaction.atomic
def delete(project: Project, typed_name: str) -> None:
    if typed_name != project.name:
        raise PoserError("That is not the project's name, so nothing was deleted.")
    if project.campaigns.filter(Q(state__in=Campaign.OPEN_STATES) | Q(reserved__gt=0)).exists():
        raise PoserError(
            "Workers may still be owed money. Stop the paid crowd, and wait until it has closed."
        )
    if accounts.doubtful_submissions(project).exists():
        raise PoserError("Workers may still be owed money. Settle that on the Paid crowd page.")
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
    others = [*project.backgrounds.values_list("sha256", flat=True), *files.replaced(project.pk)]
    own = chain(others, *project.images.values_list("sha256", "subject_sha256"))
    with mirror.changing(*mirror.folders_in(settings.POSER_FEATURES)):
        forget(settings.POSER_FEATURES, files.unused(set(own), other_than=project))
    files.delete_unused(others, other_than=project)
    while images := _some(project.images.all()):
        with run.publishing():
            digests = {each for image in images for each in (image.sha256, image.subject_sha256)}
            files.delete_unused(digests, other_than=project)
            images.delete()
    for tuning in project.tunings.all():
        mirror.remove(backbones.tuning_folder(tuning))
    files.delete_folder(files.folder_of(project.pk))
    project.delete()


def _some(rows: QuerySet[Any]) -> QuerySet[Any]:
    return rows.filter(pk__in=list(rows.values_list("pk", flat=True)[:_ROWS_AT_ONCE]))
