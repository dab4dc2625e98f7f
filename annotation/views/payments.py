"""The pages for paid crowds."""

import secrets

from django.shortcuts import get_object_or_404

from annotation.channels.addresses import is_public_https
from annotation.channels.registry import MARKETPLACES
from annotation.models import Campaign
from annotation.services import installation, projects, workers
from annotation.services.detectors import pace
from annotation.services.paid import accounts, bonuses
from annotation.views.base import Context, Visit, project_page

_SHOWN = 20


@project_page("paid/campaigns.html")
def campaigns(visit: Visit) -> Context:
    project = visit.project
    quoted = project.campaigns.filter(state=Campaign.State.QUOTED).first()
    published = [accounts.summary(each) for each in accounts.published(project).reverse()[:_SHOWN]]
    return {
        "quote": quoted and accounts.summary(quoted),
        "campaigns": published,
        "is_open": any(each["state"] in Campaign.OPEN_STATES for each in published),
        "submissions": accounts.doubtful_submissions(project).select_related("campaign")[:_SHOWN],
        "bonuses": accounts.doubtful_bonuses(project).select_related("submission__campaign")[
            :_SHOWN
        ],
        "marketplaces": {
            name: {"title": each.title, "notice": each.notice}
            for name, each in MARKETPLACES.items()
        },
        "site_url": installation.site_url(),
        "is_public": is_public_https(installation.site_url()),
        "is_enough": not projects.missing_seeds(project) or pace.running(project).exists(),
        "measured": workers.measured_seconds(project),
        "key": secrets.token_hex(12),
    }


@project_page("paid/ledger.html")
def ledger(visit: Visit, pk: int) -> Context:
    campaign = get_object_or_404(accounts.published(visit.project), pk=pk)
    return {
        "campaign": accounts.summary(campaign),
        "page": visit.page_of(campaign.entries.select_related("submission").order_by("-pk"), 50),
        "bonuses": bonuses.of(campaign).exclude(state="paid").order_by("-pk")[:_SHOWN],
        "key": secrets.token_hex(12),
    }
