"""The expert's workbench."""

from django.shortcuts import get_object_or_404

from annotation.models import Claim, Role, Status
from annotation.services import classes, discovery, figures, freshness, projects, workbench
from annotation.views.base import Context, Visit, project_page


@project_page("experts/workbench.html", Role.EXPERT)
def queue(visit: Visit, task: Claim.Task) -> Context:
    freshness.analysis(visit.project)
    return {
        "task": task,
        "class_names": visit.class_names,
        "is_enough": not projects.missing_seeds(visit.project),
    }


@project_page("experts/grid.html", Role.EXPERT)
def grid(visit: Visit) -> Context:
    project = visit.project
    freshness.analysis(project)
    rows = [
        each
        for each in figures.by_class(project)
        if each["confidence"] and each["status"] == "identified"
    ]
    asked = visit.request.GET.get("class", "")
    weakest = min(rows, key=lambda each: each["confidence"])["id"] if rows else None
    if not (chosen := int(asked) if asked.isdecimal() and len(asked) < 16 else weakest):
        return {}
    category = get_object_or_404(classes.ordinary(project), pk=chosen)
    return {
        "classes": rows,
        "category": category,
        "examples": workbench.examples(project, [chosen]).get(chosen, []),
        "images": workbench.grid(category, visit.user),
    }


@project_page("experts/unknowns.html", Role.EXPERT)
def unknowns(visit: Visit) -> Context:
    return {
        "clusters": discovery.open_clusters(visit.project),
        "core": discovery.CORE,
        "flagged": visit.project.labels.filter(status=Status.UNKNOWN).count(),
        "class_names": visit.class_names,
    }


@project_page("experts/classes.html", Role.EXPERT)
def class_table(visit: Visit) -> Context:
    freshness.analysis(visit.project)
    rows = figures.by_class(visit.project)
    page = visit.page_of(rows, 100)
    shown = workbench.examples(visit.project, [each["id"] for each in page])
    return {
        "page": page,
        "rows": [each | {"examples": shown.get(each["id"], [])[:2]} for each in page],
        "targets": [each for each in rows if each["status"] == "identified"],
    }
