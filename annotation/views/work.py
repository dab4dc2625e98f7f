from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe

from annotation.channels import link
from annotation.models import Project, Report
from annotation.services import files, screens


@require_safe
def join(request: HttpRequest, invite: str) -> HttpResponse:
    project = link.project_for(invite)
    if project is None:
        raise Http404
    return render(request, "work.html", page_context(project))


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
