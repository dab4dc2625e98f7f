"""The gallery, and an image's own pages."""

from django.shortcuts import get_object_or_404

from annotation.models import Label, Role, Status
from annotation.services import classes, freshness, gallery, history, likeness, verdicts
from annotation.views.base import Context, Visit, project_page

_A_PAGE, _SIMILAR = 48, 35


@project_page("images/gallery.html", Role.EXPERT)
def listing(visit: Visit) -> Context:
    project = visit.project
    freshness.analysis(project)
    chosen = gallery.Filtered(project, visit.role, visit.request.GET)
    return {
        "page": visit.page_of(chosen, _A_PAGE),
        "given": chosen.filter.form.cleaned_data,
        "faults": chosen.filter.errors,
        "is_filtered": chosen.filter.form.has_changed(),
        "categories": classes.ordinary(project).order_by("name"),
        "class_names": visit.class_names,
        "sources": Label.Source.choices,
        "statuses": Status.choices,
    }


@project_page("images/image.html", Role.EXPERT)
def detail(visit: Visit, pk: int) -> Context:
    image = get_object_or_404(gallery.visible(visit.project, visit.role), pk=pk)
    known = classes.ordinary(visit.project).in_bulk()
    pairs = image.label.candidates if hasattr(image, "label") else []
    return {
        "image": image,
        "extra": [pair for path in image.paths.all() for pair in path.extra.items()],
        "candidates": [(known[each], chance) for each, chance in pairs if each in known],
        "standing": list(
            verdicts.standing(visit.project).filter(image=image).values_list("pk", flat=True)
        ),
        "events": history.of(image) if visit.role.covers(Role.RESEARCHER) else None,
        "class_names": visit.class_names,
    }


@project_page("images/similar.html", Role.EXPERT)
def similar(visit: Visit, pk: int) -> Context:
    image = get_object_or_404(gallery.visible(visit.project, visit.role), pk=pk)
    freshness.analysis(visit.project)
    found = likeness.similar(visit.project, pk, _SIMILAR)
    return {
        "image": image,
        "images": None
        if found is None
        else [image, *gallery.in_order(visit.project, visit.role, found)],
        "class_names": visit.class_names,
    }
