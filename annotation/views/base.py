"""What a project's pages share. They only read: their forms call the API."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any

from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from annotation.models import Job, Project, Role
from annotation.services import access, activity, classes

Context = dict[str, Any]
_JOB_TITLES = {
    Job.Kind.FEATURES: "Reading the images",
    Job.Kind.ANALYSIS: "Updating the labels",
    Job.Kind.RETRAIN: "Training the classifier",
    Job.Kind.OUTLINES: "Preparing questions",
    Job.Kind.TUNING: "Fine-tuning",
    Job.Kind.IMPORT: "Importing",
    Job.Kind.DETECTORS: "Updating the detectors",
    Job.Kind.SEARCH: "Searching",
    Job.Kind.PAYMENTS: "Settling with the marketplace",
}


@dataclass(frozen=True)
class Visit:
    request: HttpRequest
    user: User
    project: Project
    role: Role

    def page_of(self, rows: Any, size: int) -> Page[Any]:
        return Paginator(rows, size).get_page(self.request.GET.get("page"))

    @property
    def class_names(self) -> list[str]:
        return list(classes.offered(self.project).order_by("name").values_list("name", flat=True))


def project_page(
    template: str, role: Role = Role.RESEARCHER
) -> Callable[[Callable[..., Context | HttpResponse]], Callable[..., HttpResponse]]:
    def decorate(view: Callable[..., Context | HttpResponse]) -> Callable[..., HttpResponse]:
        @wraps(view)
        def page(request: Any, project_id: int, **arguments: Any) -> HttpResponse:
            visit = Visit(request, request.user, *access.enter(request.user, project_id, role))
            found = view(visit, **arguments)
            if isinstance(found, HttpResponse):
                return found
            return render(request, template, _frame(visit) | found)

        return never_cache(require_safe(login_required(page)))

    return decorate


def _frame(visit: Visit) -> Context:
    project = visit.project
    project.refresh_from_db(fields=["analysis_due_at"])
    jobs = activity.current(project)
    is_routine = (
        (Job.Kind.RETRAIN, Job.Kind.OUTLINES) if project.state == Project.State.RUNNING else ()
    )
    titled = [(_title(job), job) for job in jobs]
    return {
        "project": project,
        "role": visit.role,
        "has_begun_labels": project.state != Project.State.DRAFT
        and (project.is_labelling or project.rounds.exists()),
        "is_researcher": visit.role.covers(Role.RESEARCHER),
        "api": reverse("api:projects-detail", args=[project.pk]),
        "is_busy": bool(project.analysis_due_at)
        or any(job.state in Job.UNFINISHED for job in jobs),
        "working": [
            (title, job)
            for title, job in titled
            if job.state in Job.UNFINISHED and job.kind not in is_routine
        ],
        "failed": [(title, job) for title, job in titled if job.state == Job.State.FAILED],
    }


def _title(job: Job) -> str:
    is_reading = job.kind in (Job.Kind.ANALYSIS, Job.Kind.DETECTORS) and job.total
    return _JOB_TITLES[Job.Kind.FEATURES if is_reading else Job.Kind(job.kind)]
