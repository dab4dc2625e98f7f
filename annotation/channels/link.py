"""The invite link: anyone who has it may answer, and nobody is paid."""

from django.urls import reverse

from annotation.models import Project
from annotation.services import installation


def invite_url(project: Project) -> str:
    return installation.site_url() + reverse("join", args=[project.invite])


def project_for(invite: str) -> Project | None:
    return Project.objects.filter(invite=invite).first()
