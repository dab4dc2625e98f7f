"""The invite link: anyone who has it may answer, and nobody is paid."""

from annotation.models import Project
from annotation.services import installation


def invite_url(project: Project) -> str:
    # Not reverse(): loading every view would double the time of `poser status`.
    return f"{installation.site_url()}/join/{project.invite}/"


def project_for(invite: str) -> Project | None:
    return Project.objects.filter(invite=invite).first()
