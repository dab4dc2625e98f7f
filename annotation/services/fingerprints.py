"""Telling whether the evidence has changed, without reading it."""

from django.db.models import QuerySet

from annotation.models import Answer, Project, Visit
from annotation.services import backbones


def of(project: Project) -> str:
    """Evidence is only ever added, so the latest ids tell whether a fit is out of date."""
    tables = project.images, project.verdicts, about_labels(project)
    latest = [table.order_by("-pk").values_list("pk", flat=True).first() for table in tables]
    own = Project.objects.values_list("facts_version", "strategy", "balanced", "flag_unknowns")
    # These change what counts among the rows that are there already.
    marked = {
        "confirmed": Visit.objects.filter(campaign__project=project, is_confirmed=True).count(),
        "withdrawn": project.verdicts.exclude(withdrawn_at=None).count(),
    }
    marks = [each for each in marked.items() if each[1]]
    return repr([*latest, *own.get(pk=project.pk), backbones.in_use(project), *marks])


def about_labels(project: Project) -> QuerySet[Answer]:
    return project.answers.filter(assignment__grid=None)
