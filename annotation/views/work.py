from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe

from annotation.channels import link
from annotation.services import files, screens


@require_safe
def join(request: HttpRequest, invite: str) -> HttpResponse:
    project = link.project_for(invite)
    if project is None:
        raise Http404
    # The page must not show the project's name: researchers name projects after what is in them.
    return render(request, "work.html", {"project": project, "noun": project.noun})


@require_safe
@cache_control(private=True, max_age=screens.PICTURE_LIFETIME_SECONDS)
def picture(request: HttpRequest, token: str) -> HttpResponse:
    image = screens.picture(token)
    if image is None:
        raise Http404
    return HttpResponse(files.rendition(image.subject_sha256), content_type="image/jpeg")
