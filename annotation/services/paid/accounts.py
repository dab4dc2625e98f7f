"""A campaign in figures, and what in it needs a researcher."""

from statistics import median
from typing import Any

from django.db.models import F, QuerySet

from annotation.channels.registry import MARKETPLACES
from annotation.models import Bonus, Budget, Campaign, Project, Submission
from training.money import CENT

_TIMED_AT_LEAST, _TIMED_AT_MOST = 3, 200
# Of the promised hourly pay.
_UNDERPAID = 0.85


def published(project: Project) -> QuerySet[Campaign]:
    return project.campaigns.exclude(state=Campaign.State.QUOTED).order_by("pk")


def spent(project: Project, currency: str) -> int:
    """In cents."""
    return sum(published(project).filter(currency=currency).values_list("spent", flat=True))


def dollars_spent(project: Project, budget: Budget) -> int:
    """In millionths, on the link, the experts and the marketplaces. Pounds are counted apart."""
    return budget.spent + budget.expert_spent + CENT * spent(project, "USD")


def summary(campaign: Campaign) -> dict[str, Any]:
    tasks = campaign.budget // campaign.price
    paid = campaign.submissions.filter(status=Submission.Status.APPROVED)
    spans = (
        paid.exclude(visit__ended_at=None)
        .order_by("-pk")
        .values_list(F("visit__ended_at") - F("visit__started_at"), flat=True)
    )
    seconds = [each.total_seconds() for each in spans[:_TIMED_AT_MOST]]
    earned = (
        round(campaign.reward * 3600 / max(1, median(seconds)))
        if len(seconds) >= _TIMED_AT_LEAST
        else None
    )
    return {
        **{
            name: getattr(campaign, name)
            for name in ("id", "channel", "state", "title", "currency", "minutes", "questions")
        },
        **{
            name: getattr(campaign, name) for name in ("on_sale", "working", "problem", "polled_at")
        },
        "marketplace": MARKETPLACES[campaign.channel].title,
        "notice": MARKETPLACES[campaign.channel].notice,
        "is_sandbox": "sandbox" in campaign.endpoint,
        "tasks": tasks,
        "answers": tasks * campaign.questions,
        "tasks_paid": paid.count(),
        "is_underpaid": bool(earned and earned < _UNDERPAID * campaign.hourly),
        "cents": {
            "budget": campaign.budget,
            "total": tasks * campaign.price,
            "fees": tasks * (campaign.price - campaign.reward),
            "reward": campaign.reward,
            "price": campaign.price,
            "hourly": campaign.hourly,
            "hourly_earned": earned,
            "reserved": campaign.reserved,
            "spent": campaign.spent,
            "overrun": campaign.overrun,
            "balance": campaign.balance,
        },
    }


def doubtful_submissions(project: Project) -> QuerySet[Submission]:
    return Submission.objects.filter(campaign__project=project).exclude(doubt="").order_by("pk")


def doubtful_bonuses(project: Project) -> QuerySet[Bonus]:
    return Bonus.objects.filter(
        submission__campaign__project=project, state=Bonus.State.UNKNOWN
    ).order_by("pk")


def needs_attention(project: Project) -> int:
    troubled = project.campaigns.exclude(problem="", overrun=0)
    return (
        troubled.count() + doubtful_submissions(project).count() + doubtful_bonuses(project).count()
    )
