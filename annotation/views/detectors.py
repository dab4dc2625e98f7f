"""The pages for part detectors."""

from django.db.models import Count, OuterRef, Subquery
from django.shortcuts import get_object_or_404

from annotation.models import Exemplar, Import, Role, Worker
from annotation.services import classes, files, freshness, gallery, likeness
from annotation.services.detectors import figures, record
from annotation.views import charts
from annotation.views.base import Context, Visit, project_page
from annotation.views.setup import recent_imports
from training.images import upright_size

_IN_A_ROW, _CHOICES, _WORKERS = 10, 12, 20


@project_page("detectors/attributes.html", Role.EXPERT)
def listing(visit: Visit) -> Context:
    project = visit.project
    page = visit.page_of(project.attributes.annotate(drawn=Count("exemplars")).order_by("pk"), 30)
    first = Exemplar.objects.filter(attribute=OuterRef("attribute")).order_by("pk").values("pk")[:5]
    shown = list(
        Exemplar.objects.filter(attribute__in=[each.pk for each in page], pk__in=Subquery(first))
    )
    return {
        "page": page,
        "rows": [(each, [box for box in shown if box.attribute_id == each.pk]) for each in page],
        "has_images": project.images.exists(),
        "backgrounds": project.backgrounds.count(),
        "imports": recent_imports(visit, kind=Import.Kind.BACKGROUNDS),
    }


@project_page("detectors/attribute.html", Role.EXPERT)
def detail(visit: Visit, pk: int) -> Context:
    attribute = get_object_or_404(visit.project.attributes, pk=pk)
    steps = figures.by_step(attribute, _IN_A_ROW)
    counts = {"New hard negatives": "new_hard_negatives", "Confirmed so far": "confirmed"}
    busiest = sorted(attribute.worker_rates.items(), key=lambda each: -each[1]["grids"])[:_WORKERS]
    people = Worker.objects.in_bulk([int(each) for each, _ in busiest])
    return {
        "attribute": attribute,
        "exemplars": attribute.exemplars.order_by("pose", "pk"),
        "steps": steps,
        "shown": record.patches_shown(attribute),
        "chart": charts.lines(
            [each["number"] for each in steps[1:]],
            {title: [each[key] for each in steps[1:]] for title, key in counts.items()},
            charts.COUNT,
        ),
        "workers": [(people[int(each)], rates) for each, rates in busiest],
        "imports": recent_imports(visit, attribute=attribute),
    }


@project_page("detectors/draw.html", Role.EXPERT)
def draw(visit: Visit, pk: int) -> Context:
    project, query = visit.project, visit.request.GET
    attribute = get_object_or_404(project.attributes, pk=pk)
    freshness.analysis(project)
    exemplars = list(attribute.exemplars.order_by("pk"))
    chosen = gallery.Filtered(project, visit.role, query)
    # After the first box, images like it are the likeliest to hold another.
    alike = (
        exemplars
        and not chosen.filter.form.has_changed()
        and likeness.similar(project, exemplars[0].image_id, 10 * _CHOICES)
    )
    page = visit.page_of(
        gallery.in_order(project, visit.role, alike) if alike else chosen, _CHOICES
    )
    asked = query.get("image", "")
    # The picture alone gives away no label, so one that waits for an audit may be shown.
    image = (
        get_object_or_404(project.images, pk=asked)
        if asked.isascii() and asked.isdecimal()
        else next(iter(page), None)
    )
    return {
        "attribute": attribute,
        "exemplars": exemplars,
        "poses": sorted({each.pose for each in exemplars}),
        "pose": exemplars[-1].pose if exemplars else "default",
        "image": image,
        "size": image and upright_size(files.read_original(image.sha256)),
        "page": page,
        "is_alike": bool(alike),
        "given": chosen.filter.form.cleaned_data,
        "categories": classes.ordinary(project).order_by("name"),
    }
