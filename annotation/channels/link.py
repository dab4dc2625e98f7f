"""The invite link: anyone who has it may answer, and Poser pays nobody.

For a class or an outside panel it takes an id from the URL, and ends with a code or a redirect.
"""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from django.db import transaction

from annotation.channels.channel import Channel
from annotation.models import Campaign, Project, Visit, Worker
from annotation.services import installation, tokens, visits, workers
from training.errors import PoserError


def invite_url(door: Project | Campaign) -> str:
    # Not reverse(): loading every view would double the time of `poser status`.
    return f"{installation.site_url()}/join/{door.invite}/"


class Link(Channel):
    def __init__(self, project: Project) -> None:
        self.project, self.invite = project, project.invite

    @transaction.atomic
    def admit(self, parameters: Mapping[str, str], name: str) -> str:
        """Anyone can type an id, so it is only recorded, and never resumes another's session."""
        project, token = self.project, tokens.new()
        participant = parameters.get(project.participant_parameter, "").strip()
        if project.participant_parameter and not 0 < len(participant) <= Worker.PARTICIPANT_LENGTH:
            raise PoserError(
                "This link lacks your participant id. Open the link that you were given."
            )
        worker = workers.admit(project, token, name=name, participant=participant)
        if not (project.completion_code or project.completion_url):
            return token
        return visits.token(
            worker.visits.create(size=project.questions_per_visit, is_confirmed=True)
        )

    def finish(self, visit: Visit) -> dict[str, Any]:
        url = self.project.completion_url.replace("{id}", quote(visit.worker.participant, safe=""))
        return {"code": self.project.completion_code, "url": url, "fields": {}}
