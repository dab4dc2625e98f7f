"""Finding a worker's channel."""

from annotation.channels.channel import Channel
from annotation.channels.link import Link
from annotation.channels.paid import Paid
from annotation.models import Campaign, Project, Visit


def by_invite(invite: str) -> Channel | None:
    if project := Project.objects.filter(invite=invite).first():
        return Link(project)
    campaign = Campaign.objects.filter(invite=invite, state__in=Campaign.OPEN_STATES).first()
    return Paid(campaign) if campaign else None


def of(visit: Visit) -> Channel:
    return Paid(visit.campaign) if visit.campaign else Link(visit.worker.project)
