"""The job that keeps a marketplace in step with the project. It may be killed, or run twice."""

import logging
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from annotation.channels import link
from annotation.channels import marketplace as remote
from annotation.channels.errors import MarketplaceError, Refused, TryLater
from annotation.models import Bonus, Campaign, Project, Question, Submission
from annotation.services import schedule
from annotation.services.jobs import Run
from annotation.services.paid import bonuses, campaigns, ledger, standing, submissions, supply
from annotation.services.paid.markets import listing_of, market_of
from training.money import cash
from training.settings import NEEDS_NEW_WORKERS

logger = logging.getLogger(__name__)

_SLOWEST = 8
# A throttle or a lost reply is nobody's business until it keeps happening.
_PATIENCE = 3
_WHEN_CLOSED = timedelta(hours=1)


def poll_due(run: Run) -> None:
    for campaign in run.project.campaigns.filter(poll_at__lte=timezone.now()):
        Poll(campaign).run()


def take_all_down() -> None:
    """As the site stops: a task that stayed on sale would lead to no page."""
    for campaign in Campaign.objects.filter(state__in=Campaign.OPEN_STATES, places__gt=0):
        try:
            market_of(campaign).pause(listing_of(campaign))
        except MarketplaceError as error:
            logger.error("%s is still on sale. %s", campaign, error)


def _needs_new_workers(project: Project) -> bool:
    """Such a project goes on when a newcomer arrives, so a place stays on sale."""
    return project.state == Project.State.FINISHED and project.reason == NEEDS_NEW_WORKERS


class Poll:
    """Each step stands alone, so that one bad row or reply never stops the rest from being paid."""

    def __init__(self, campaign: Campaign) -> None:
        self._campaign = campaign
        self._row = Campaign.objects.filter(pk=campaign.pk)
        self._errors: list[MarketplaceError] = []

    def run(self) -> None:
        campaign = self._campaign
        # First, so that a crash leaves the next poll due, and a request meanwhile is not lost.
        pause = settings.POSER_POLL_SECONDS * min(2 ** min(campaign.failures, _SLOWEST), _SLOWEST)
        self._row.update(poll_at=(planned := timezone.now() + timedelta(seconds=pause)))
        with self._step():
            if campaign.state in Campaign.OPEN_STATES and self._has_run_its_course():
                campaigns.stop(campaign)
            if campaign.state == Campaign.State.STOPPING and not campaign.places:
                campaign.state = Campaign.State.CLOSED
                self._row.update(state=campaign.state)
            market = market_of(campaign)
            if campaign.state == Campaign.State.CLOSED and self._has_work_come_back(market):
                campaign.state = Campaign.State.STOPPING
                self._row.update(state=campaign.state)
            if campaign.state in Campaign.OPEN_STATES:
                self._reconcile(market)
            bonuses.give_up_on_dead_senders(campaign)
            for bonus in bonuses.of(campaign).filter(state=Bonus.State.WANTED):
                with self._step():
                    bonuses.send(campaign, bonus)
            self._row.update(balance=market.balance().cents)

        failures = campaign.failures + 1 if self._errors else 0
        told = (
            each for each in self._errors if failures >= _PATIENCE or not isinstance(each, TryLater)
        )
        self._row.update(
            failures=failures,
            problem="\n".join(dict.fromkeys(map(str, told))),
            polled_at=timezone.now(),
        )
        if (
            not bonuses.of(campaign)
            .filter(state__in=[Bonus.State.WANTED, Bonus.State.SENDING])
            .exists()
        ):
            later = planned + _WHEN_CLOSED if submissions.may_come_back(campaign).exists() else None
            self._row.filter(state=Campaign.State.CLOSED, poll_at=planned).update(
                poll_at=later, problem=""
            )

    @contextmanager
    def _step(self) -> Iterator[None]:
        try:
            yield
        except MarketplaceError as error:
            self._errors.append(error)

    def _has_work_come_back(self, market: remote.Marketplace) -> bool:
        gone = set(submissions.may_come_back(self._campaign).values_list("remote_id", flat=True))
        return bool(gone) and any(
            each.id in gone and each.status in (remote.Status.SUBMITTED, remote.Status.APPROVED)
            for each in market.survey(listing_of(self._campaign)).submissions
        )

    def _reconcile(self, market: remote.Marketplace) -> None:
        campaign = self._campaign
        is_stopping, is_wanted = campaign.state == Campaign.State.STOPPING, self._is_wanted()
        if campaign.places and not is_wanted:
            with self._step():
                (market.stop if is_stopping else market.pause)(listing_of(campaign))

        # A rejection can be overturned on the marketplace's site, so only an approval is final.
        paid = campaign.submissions.filter(status=Submission.Status.APPROVED)
        settled = set(paid.values_list("remote_id", flat=True))
        survey = (
            market.survey(listing_of(campaign), settled) if campaign.places else remote.Survey()
        )
        self._row.update(on_sale=survey.open * survey.on_sale, working=survey.working)
        for listed in survey.submissions:
            if listed.status != remote.Status.WORKING:
                submissions.record(campaign, listed)
        submissions.expire_visits(campaign)
        waiting = campaign.submissions.filter(status=Submission.Status.SUBMITTED)
        unfunded = self._unfunded(survey, waiting) if market.rejection_frees_place else []
        for submission in waiting.exclude(decision="").exclude(pk__in=unfunded):
            with self._step():
                submissions.carry_out(campaign, submission)

        if is_stopping and survey.closed and survey.complete:
            self._wind_up(market, survey.open + survey.working + waiting.count())
        elif not is_stopping:
            self._block_the_unwanted(market)
            if is_wanted and self._is_wanted():
                self._offer(market, survey, waiting.count())

    def _unfunded(self, survey: remote.Survey, waiting: QuerySet[Submission]) -> list[int]:
        """Approvals that must wait for more money."""
        campaign = self._campaign
        lacking = ledger.hold_for_returns(campaign, survey.working + waiting.count())
        late = waiting.filter(came_back=True, decision=Submission.Decision.APPROVE).order_by("-pk")
        if unfunded := list(late.values_list("pk", flat=True)[:lacking]):
            needed = cash(lacking * campaign.price - campaign.available, campaign.currency)
            self._errors.append(
                Refused(
                    "Timed-out work came back after its place had gone to someone else. "
                    f"Raise the budget by {needed} to pay both."
                )
            )
        return unfunded

    def _has_run_its_course(self) -> bool:
        campaign = self._campaign
        project = Project.objects.get(pk=campaign.project_id)
        is_spent = not campaign.places_held and campaign.available < campaign.price
        if _needs_new_workers(project):
            return is_spent
        # With no answers left from anywhere, the project is about to finish, and says why.
        return project.state == Project.State.FINISHED or (
            is_spent and bool(supply.answers_left(project, project.budget))
        )

    def _is_wanted(self) -> bool:
        """Nobody is hired to wait, whether for a paused project or for its questions."""
        campaign = self._campaign
        campaign.refresh_from_db()
        if campaign.state != Campaign.State.LIVE:
            return False
        if campaign.url != link.invite_url(campaign):
            self._errors.append(
                Refused(
                    f"Workers are sent to {campaign.url}, but the site has another address now. "
                    "Put --public-url back, or stop this and publish anew."
                )
            )
            return False
        project = campaign.project
        has_work = project.state == Project.State.RUNNING and schedule.has_ready(project, 1)
        return has_work or _needs_new_workers(project)

    def _block_the_unwanted(self, market: remote.Marketplace) -> None:
        campaign = self._campaign
        unwanted = standing.unwanted(campaign)
        for worker in unwanted.exclude(blocked_on=campaign).exclude(participant=""):
            with self._step():
                market.block(listing_of(campaign), worker.participant)
                unwanted.filter(pk=worker.pk).update(blocked_on=campaign)

    def _offer(self, market: remote.Marketplace, survey: remote.Survey, unpaid: int) -> None:
        campaign, project = self._campaign, self._campaign.project
        if survey.halted:
            raise Refused(f"It was stopped on {market.title}'s own site. Stop it here too.")
        current = schedule.latest_round(project)
        ahead = project.questions.filter(state__in=Question.UNCLAIMED).count()
        if current and project.is_labelling:
            ahead += current.size
        # Enough for this round and the next, and one spare, so that a willing crowd can grow.
        wanted = min(
            campaign.at_once, max(math.ceil(ahead / campaign.questions), survey.working + 1)
        )
        more = wanted - (campaign.places_held - unpaid)
        if more > 0 and campaign.available >= campaign.price:
            price, currency = market.price(campaign.reward), market.balance().currency
            if price > campaign.price or currency != campaign.currency:
                raise Refused(
                    f"A task now costs {cash(price, currency)}, which is not what was confirmed. "
                    "Stop this, and publish anew."
                )
            ledger.add_places(campaign, more)
        if survey.offered < campaign.places or (survey.open and not survey.on_sale):
            self._row.update(reference=market.offer(listing_of(campaign), campaign.places))

    def _wind_up(self, market: remote.Marketplace, outstanding: int) -> None:
        campaign = self._campaign
        ledger.release_places(campaign, kept=outstanding)
        if outstanding or bonuses.of(campaign).filter(state__in=Bonus.UNSETTLED).exists():
            return
        # A bonus can take minutes to reach the marketplace's own total.
        paid = Counter(
            each.submission.remote_id
            for each in bonuses.of(campaign).filter(state=Bonus.State.PAID)
        )
        has_all = all(len(market.bonuses(each)) >= count for each, count in paid.items())
        lately = bonuses.of(campaign).filter(sent_at__gt=timezone.now() - timedelta(hours=1))
        if not has_all and lately.exists():
            return
        before, charged = (campaign.spent, campaign.reserved), market.charged(listing_of(campaign))
        with ledger.locked(campaign):
            if (
                before == (campaign.spent, campaign.reserved)
                and campaign.state == Campaign.State.STOPPING
            ):
                ledger.correct(campaign, charged)
                self._row.update(state=Campaign.State.CLOSED, on_sale=0, working=0)
