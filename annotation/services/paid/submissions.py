"""What was handed in: matched to a visit, approved if it was finished, or left to a researcher."""

from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from annotation.channels import marketplace as remote
from annotation.channels.errors import Refused
from annotation.models import Assignment, Bonus, Campaign, Submission, Visit
from annotation.services import leases, schedule, visits
from annotation.services.paid import ledger, standing
from annotation.services.paid.markets import listing_of, market_of
from training.errors import PoserError

Status = Submission.Status
Decision = Submission.Decision
# For the marketplace's clock, and for a page that was slow to open.
_GRACE = timedelta(minutes=5)
_COMES_BACK_WITHIN = timedelta(days=30)


def record(campaign: Campaign, listed: remote.Submission) -> None:
    """Brings our row into line with the marketplace's. Seeing the same thing again does nothing."""
    with ledger.locked(campaign):
        own = campaign.submissions.filter(remote_id=listed.id).first()
        if own is None:
            own = _matched(campaign, listed)
        elif own.status in (listed.status, Status.APPROVED):
            return
        if own.status in ("", Status.GONE) and listed.status != remote.Status.GONE:
            _examine(campaign, own, listed)
        _settle(campaign, own, Status(listed.status.value))


def carry_out(campaign: Campaign, submission: Submission) -> None:
    """Nothing is booked on our word: only when the marketplace says that it is so."""
    if submission.decision == Decision.APPROVE:
        is_done, status = market_of(campaign).approve(submission.remote_id), Status.APPROVED
    else:
        is_done, status = _reject(campaign, submission), Status.REJECTED
    if is_done:
        with ledger.locked(campaign):
            submission.refresh_from_db()
            if submission.status == Status.SUBMITTED:
                _settle(campaign, submission, status)


def _reject(campaign: Campaign, submission: Submission) -> bool:
    try:
        return market_of(campaign).reject(submission.remote_id, submission.reason)
    except Refused as error:  # it would be refused for ever, and the worker left waiting
        own = campaign.submissions.filter(pk=submission.pk, status=Status.SUBMITTED)
        own.update(decision="", doubt=f"It could not be rejected. {error}")
        return False


def decide(submission: Submission, decision: str, reason: str) -> None:
    """A researcher's word on one that was not approved by itself. The next poll carries it out."""
    campaign = submission.campaign
    if decision == Decision.REJECT:
        market_of(campaign).check_rejection(reason)
    with ledger.locked(campaign):
        submission.refresh_from_db()
        if submission.status != Status.SUBMITTED or submission.decision not in ("", decision):
            raise PoserError("This submission has been decided already.")
        submission.decision, submission.reason, submission.doubt = decision, reason, ""
        submission.save()
        if submission.visit and decision == Decision.APPROVE:
            _confirm(campaign, submission.visit)
        campaign.poll_at = timezone.now()
        campaign.save(update_fields=["poll_at"])


def dismiss(submission: Submission) -> None:
    if submission.status == Status.SUBMITTED:
        raise PoserError("This worker is waiting. Approve or reject the submission.")
    submission.doubt = ""
    submission.save(update_fields=["doubt"])


def may_come_back(campaign: Campaign) -> QuerySet[Submission]:
    lately = timezone.now() - _COMES_BACK_WITHIN
    return campaign.submissions.filter(status=Status.GONE, created_at__gt=lately)


def expire_visits(campaign: Campaign) -> None:
    """MTurk never says that someone has left. If they submit after all, they are still matched."""
    allowed = timedelta(minutes=listing_of(campaign).allowed_minutes) + _GRACE
    late = campaign.visits.filter(is_over=False, started_at__lt=timezone.now() - allowed)
    # Whoever returns a task and accepts it again has its whole time anew.
    at_work = late.filter(
        assignments__state=Assignment.State.HELD, started_at__gt=timezone.now() - 3 * allowed
    )
    with ledger.locked(campaign):
        end_visits(campaign, late.exclude(pk__in=at_work))


def _matched(campaign: Campaign, listed: remote.Submission) -> Submission:
    visit = campaign.visits.filter(
        remote_id=listed.id, worker__participant=listed.participant
    ).first()
    return Submission(
        campaign=campaign, remote_id=listed.id, participant=listed.participant, visit=visit
    )


def _examine(campaign: Campaign, own: Submission, listed: remote.Submission) -> None:
    """On Prolific, one that was returned or timed out can come back for review."""
    visit, own.doubt, own.decision, own.came_back = own.visit, "", "", bool(own.pk)
    # Locked, since another poll may be about to send it.
    for bonus in own.bonuses.select_for_update().filter(state=Bonus.State.WANTED) if own.pk else ():
        ledger.settle_bonus(campaign, bonus, None, "The task came back, and can be paid as such.")
    if own.pk and own.bonuses.exclude(state=Bonus.State.FAILED).exists():
        own.doubt = "It has come back for review, after a bonus that may have paid for it."
    elif visit is None:
        own.doubt = "They handed it in without starting the task."
    elif not visit.is_confirmed and listed.receipt != _receipt(visit, campaign):
        own.doubt = "It was not handed in from the page where the work was done."
    else:
        _confirm(campaign, visit)
        done = visits.done(visit)
        if visit.ended_at or done >= visit.size:
            own.decision = Decision.APPROVE
        else:
            own.doubt = f"They handed it in after {done} of {visit.size} questions."


def _receipt(visit: Visit, campaign: Campaign) -> str:
    return market_of(campaign).finish(listing_of(campaign), visit.remote_id, visit.receipt).receipt


def _settle(campaign: Campaign, submission: Submission, status: Status) -> None:
    uses_up_place = not market_of(campaign).rejection_frees_place
    was_rejected, submission.status = submission.status == Status.REJECTED, status
    if status != Status.SUBMITTED:
        was_finished = submission.visit and submission.visit.ended_at
        submission.doubt = (
            "They finished, but it was returned or timed out, so only a bonus can pay them."
            if status == Status.GONE and was_finished
            else ""
        )
    submission.save()
    end_visits(campaign, visits.at_place(campaign, submission.remote_id))
    if status == Status.APPROVED:
        ledger.pay_task(campaign, submission, has_place=not (was_rejected and uses_up_place))
    elif status == Status.REJECTED and uses_up_place:
        ledger.release_places(campaign, kept=max(0, campaign.places_held - 1))


def end_visits(campaign: Campaign, some: QuerySet[Visit]) -> None:
    if ended := list(some.filter(is_over=False)):
        Visit.objects.filter(pk__in=[each.pk for each in ended]).update(is_over=True)
        leases.release(campaign.project, Assignment.objects.filter(visit__in=ended))
        schedule.reopen(campaign.project)


def _confirm(campaign: Campaign, visit: Visit) -> None:
    Visit.objects.filter(pk=visit.pk).update(is_confirmed=True)
    standing.judge(campaign, visit)
