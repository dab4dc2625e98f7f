from csp.decorators import csp_replace
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.views.decorators.cache import cache_control
from django.views.decorators.clickjacking import xframe_options_exempt
from django.views.decorators.http import require_safe

from annotation.channels import doors
from annotation.models import Project, Report
from annotation.services import pictures
from annotation.services.detectors import pace


@require_safe
@xframe_options_exempt
def join(request: HttpRequest, invite: str) -> HttpResponseBase:
    channel = doors.by_invite(invite)
    if channel is None:
        raise Http404
    context = {
        "invite": invite,
        "is_paid": channel.is_paid,
        "is_looking": channel.is_preview(request.GET.dict()),
    }
    page = render(request, "work.html", page_context(channel.project) | context)
    # This page alone may be framed by a marketplace, and post a form to it.
    return csp_replace(channel.policy())(lambda _: page)(request)


def page_context(project: Project) -> dict[str, object]:
    """The page must not show the project's name: projects are named after what is in them."""
    has_grids = pace.running(project).exists()
    return {
        "project": project,
        "noun": project.noun,
        "reasons": Report.Reason.choices,
        "has_grids": has_grids,
        "has_groups": project.is_labelling or not has_grids,
    }


@require_safe
@cache_control(private=True, max_age=pictures.LIFETIME_SECONDS)
def picture(request: HttpRequest, token: str) -> HttpResponse:
    if (content := pictures.content(token)) is None:
        raise Http404
    return HttpResponse(content, content_type="image/jpeg")
