from csp.decorators import csp_replace
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe

from annotation.channels import doors
from annotation.models import Project, Report
from annotation.services import files, screens


@require_safe
def join(request: HttpRequest, invite: str) -> HttpResponse:
    channel = doors.by_invite(invite)
    if channel is None:
        raise Http404
    context = {
        "invite": invite,
        "is_paid": channel.is_paid,
        "is_looking": channel.is_preview(request.GET.dict()),
    }
    # This page alone may be framed by a marketplace, and post a form to it.
    page = csp_replace(channel.policy())(render)
    return page(request, "work.html", page_context(channel.project) | context)


def page_context(project: Project) -> dict[str, object]:
    """The page must not show the project's name: projects are named after what is in them."""
    return {"project": project, "noun": project.noun, "reasons": Report.Reason.choices}


@require_safe
@cache_control(private=True, max_age=screens.PICTURE_LIFETIME_SECONDS)
def picture(request: HttpRequest, token: str) -> HttpResponse:
    image = screens.picture(token)
    if image is None:
        raise Http404
    return HttpResponse(files.rendition(image.subject_sha256), content_type="image/jpeg")
