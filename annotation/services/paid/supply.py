"""How many more answers a project can get, from volunteers and from paid tasks together."""

from django.db.models import Count, Q, QuerySet

from annotation.models import Assignment, Budget, Campaign, Project, Submission, Visit
from annotation.models.work import place_of
from training.money import CENT


def answers_left(project: Project, budget: Budget) -> int | None:
    """While people are paid, the money is what counts: an unlimited link does not lift the cap."""
    campaigns = list(project.campaigns.filter(state__in=Campaign.OPEN_STATES))
    if budget.answers_left is None and not _live(campaigns):
        return None
    return (budget.answers_left or 0) + sum(map(_paid_answers_left, campaigns))


def answer_price(project: Project, budget: Budget) -> int:
    """In millionths, with fees. Another currency's unit is taken for a dollar."""
    prices = [CENT * each.price // each.questions for each in _live(list(project.campaigns.all()))]
    return max(1, min(prices, default=budget.answer_price))


def unconfirmed(project: Project) -> QuerySet[Assignment]:
    """Answered by someone whom the marketplace has still to vouch for, so not yet evidence."""
    visits = Visit.objects.filter(campaign__project=project, is_confirmed=False, is_over=False)
    return Assignment.objects.filter(visit__in=visits, state=Assignment.State.ANSWERED)


def _live(campaigns: list[Campaign]) -> list[Campaign]:
    return [each for each in campaigns if each.state == Campaign.State.LIVE]


def _paid_answers_left(campaign: Campaign) -> int:
    taken = Count("assignments", filter=~Q(assignments__state=Assignment.State.RELEASED))
    under_way = campaign.visits.filter(is_over=False).annotate(taken=taken).order_by("pk")
    # A place passes to the next person, so the latest visit is the one.
    left = {
        place_of(each.remote_id): 0 if each.ended_at else max(0, each.size - each.taken)
        for each in under_way
    }
    if campaign.state != Campaign.State.LIVE:
        return sum(left.values())
    unpaid = campaign.submissions.filter(status=Submission.Status.SUBMITTED).count()
    untaken = campaign.places_held + campaign.available // campaign.price - len(left) - unpaid
    return sum(left.values()) + max(0, untaken) * campaign.questions
