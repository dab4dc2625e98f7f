"""The steps from a named project to a first answer."""

from ipaddress import ip_address
from urllib.parse import urlsplit

import segno

from annotation.channels import link
from annotation.models import Import, Label, Role, Status
from annotation.services import figures, freshness, projects, screens, uploads, workers
from annotation.views import charts, work
from annotation.views.base import Context, Visit, project_page
from training.money import usd

_IMPORTS_SHOWN = 5
_OUTLOOKS = {"accuracy": "Likely", "low": "Low", "high": "High"}


@project_page("setup/images.html")
def images(visit: Visit) -> Context:
    return {
        "imports": recent_imports(visit, kind__in=[Import.Kind.IMAGES, Import.Kind.FACTS]),
        "count": visit.project.paths.count(),
        "latest": visit.project.images.order_by("-pk").values_list("pk", flat=True)[:12],
    }


@project_page("setup/seeds.html", Role.EXPERT)
def seeds(visit: Visit) -> Context:
    project = visit.project
    return {
        "imports": recent_imports(visit, kind__in=[Import.Kind.LABELS, Import.Kind.FOLDERS]),
        "has_images": project.images.exists(),
        "seeds": Label.trusted_in(project).count(),
        "classes": len(visit.class_names),
        "is_enough": not projects.missing_seeds(project),
        "check": figures.seed_check(project, freshness.analysis(project)),
    }


@project_page("setup/start.html")
def start(visit: Visit) -> Context:
    project = visit.project
    analysis = freshness.analysis(project)
    forecast = figures.forecast(project)
    return {
        "is_enough": not projects.missing_seeds(project),
        "check": figures.seed_check(project, analysis),
        "forecast": forecast,
        "seconds": workers.measured_seconds(project) or workers.TYPICAL_SECONDS,
        "chart": charts.lines(
            [each["answers"] for each in forecast],
            {title: [each[key] for each in forecast] for key, title in _OUTLOOKS.items()},
            charts.PERCENT,
        ),
        "flagged": Label.guessed_in(project).filter(status=Status.UNKNOWN).count(),
        "has_preview": bool(screens.preview(project)),
        **money(visit),
    }


@project_page("work.html")
def preview(visit: Visit) -> Context:
    freshness.analysis(visit.project)
    return work.page_context(visit.project) | {
        "preview": {"questions": screens.preview(visit.project)}
    }


@project_page("setup/share.html")
def share(visit: Visit) -> Context:
    url = link.invite_url(visit.project)
    return {
        "invite_url": url,
        "qr": segno.make(url, micro=False).svg_inline(
            omitsize=True, light="#fff", title="QR code of the link"
        ),
        "is_local": _is_local(urlsplit(url).hostname or ""),
        "answers": visit.project.answers.count(),
        "workers": visit.project.workers.count(),
    }


def money(visit: Visit) -> Context:
    budget = visit.project.budget
    names = ("limit", "spent", "answer_price", "expert_limit", "expert_spent", "expert_price")
    amounts = {name: getattr(budget, name) for name in names}
    return {"money": {name: None if each is None else usd(each) for name, each in amounts.items()}}


def recent_imports(visit: Visit, **which: object) -> list[Import]:
    own = uploads.visible(visit.project, visit.user, visit.role).filter(**which)
    return list(own.exclude(state=Import.State.RECEIVING).reverse()[:_IMPORTS_SHOWN])


def _is_local(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
