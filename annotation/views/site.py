"""The pages that belong to no project."""

from typing import Any

from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from annotation import sql
from annotation.services import access, status
from training.settings import FAST_BACKBONE


@require_safe
@login_required
def home(request: Any) -> HttpResponse:
    listed = status.with_counts(access.projects_of(request.user)).order_by("-pk")
    context = {"projects": listed, "may_create": access.may_create_projects(request.user)}
    return render(request, "site/projects.html", context)


@require_safe
@login_required
def new_project(request: HttpRequest) -> HttpResponse:
    if not access.may_create_projects(request.user):
        raise PermissionDenied("Only researchers create projects.")
    return render(request, "site/new_project.html", {"fast_backbone": FAST_BACKBONE})


@require_safe
def health(request: HttpRequest) -> HttpResponse:
    sql.run("SELECT 1")
    return JsonResponse({"ready": True})
