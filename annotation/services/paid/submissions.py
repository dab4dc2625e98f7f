"""What was handed in: matched to a visit, approved if it was finished, or left to a researcher."""

from datetime import timedelta

from django.db.models import Avg, Count, Q
from django.utils import timezone

from annotation.channels import marketplace as remote
from annotation.models import Answer, Assignment, Campaign, Submission, Visit, Worker
from annotation.services import schedule, visits, work
from annotation.services.paid import ledger
from annotation.services.paid.markets import listing_of, market_of
from training.errors import PoserError

Status = Submission.Status
Decision = Submission.Decision
# For the marketplace's clock, and for a page that was slow to open.
_GRACE = timedelta(minutes=5)
_JUDGED_AFTER, _SAME_ANSWER_AFTER, _GRIDS_JUDGED_AFTER = 12, 30, 4
_TOO_FAST_MS = 1200
# Lay people accept 90% of right proposals and 58% of wrong ones.
_LEAST_DISCERNMENT = 0.1


def record(campaign: Campaign, listed: remote.Submission) -> None:
    """Brings our row into line with the marketplace's. Seeing the same thing again does nothing."""
    with ledger.locked(campaign):
        own = campaign.submissions.filter(remote_id=listed.id).first()
        if own is None:
            own = _matched(campaign, listed)
        elif own.status in (listed.status, Status.APPROVED):
            return
        _settle(campaign, own, Status(listed.status.value))


def carry_out(campaign: Campaign, submission: Submission) -> None:
    """Nothing is booked on our word: only when the marketplace says that it is so."""
    market = market_of(campaign)
    if submission.decision == Decision.APPROVE:
        is_done, status = market.approve(submission.remote_id), Status.APPROVED
    else:
        is_done, status = market.reject(submission.remote_id, submission.reason), Status.REJECTED
    if is_done:
        with ledger.locked(campaign):
            submission.refresh_from_db()
            if submission.status == Status.SUBMITTED:
                _settle(campaign, submission, status)


def decide(submission: Submission, decision: str, reason: str) -> None:
    """A researcher's word on one that was not approved by itself. The next poll carries it out."""
    campaign = submission.campaign
    market = market_of(campaign)
    if decision == Decision.REJECT and len(reason.strip()) < market.shortest_rejection:
        raise PoserError(
            f"{market.title} needs a reason of {market.shortest_rejection} or more characters."
        )
    with ledger.locked(campaign):
        submission.refresh_from_db()
        if submission.status != Status.SUBMITTED or submission.decision not in ("", decision):
            raise PoserError("This submission has been decided already.")
        submission.decision, submission.reason, submission.doubt = decision, reason, ""
        submission.save()
        if submission.visit and decision == Decision.APPROVE:
            _confirm(submission.visit)
        campaign.poll_at = timezone.now()
        campaign.save(update_fields=["poll_at"])


def dismiss(submission: Submission) -> None:
    if submission.status == Status.SUBMITTED:
        raise PoserError("This worker is waiting. Approve or reject the submission.")
    submission.doubt = ""
    submission.save(update_fields=["doubt"])


def expire_visits(campaign: Campaign) -> None:
    """MTurk never says that someone has left. If they submit after all, they are still matched."""
    allowed = timedelta(minutes=listing_of(campaign).allowed_minutes) + _GRACE
    with ledger.locked(campaign):
        _end(
            campaign,
            list(campaign.visits.filter(is_over=False, started_at__lt=timezone.now() - allowed)),
        )


def _matched(campaign: Campaign, listed: remote.Submission) -> Submission:
    visit = campaign.visits.filter(
        remote_id=listed.id, worker__participant=listed.participant
    ).first()
    own = Submission(
        campaign=campaign, remote_id=listed.id, participant=listed.participant, visit=visit
    )
    if listed.status == remote.Status.GONE:
        return own
    if visit is None:
        own.doubt = "They handed it in without starting the task."
    elif not visit.is_confirmed and listed.receipt != _receipt(visit, campaign):
        own.doubt = "It was not handed in from the page where the work was done."
    else:
        _confirm(visit)
        done = visits.done(visit)
        if visit.ended_at or done >= visit.size:
            own.decision = Decision.APPROVE
        else:
            own.doubt = f"They handed it in after {done} of {visit.size} questions."
    return own


def _receipt(visit: Visit, campaign: Campaign) -> str:
    return market_of(campaign).finish(listing_of(campaign), visit.remote_id, visit.receipt).receipt


def _settle(campaign: Campaign, submission: Submission, status: Status) -> None:
    submission.status = status
    if status != Status.SUBMITTED:
        was_finished = submission.visit and submission.visit.ended_at
        submission.doubt = (
            "They finished, but it was returned or timed out, so only a bonus can pay them."
            if status == Status.GONE and was_finished
            else ""
        )
    submission.save()
    _end(campaign, list(campaign.visits.filter(remote_id=submission.remote_id, is_over=False)))
    if status == Status.APPROVED:
        ledger.pay_task(campaign, submission)
    elif status == Status.REJECTED and not market_of(campaign).rejection_frees_place:
        ledger.release_places(campaign, kept=max(0, campaign.places_held - 1))


def _end(campaign: Campaign, ended: list[Visit]) -> None:
    if ended:
        Visit.objects.filter(pk__in=[each.pk for each in ended]).update(is_over=True)
        work.release(campaign.project, Assignment.objects.filter(visit__in=ended))
        schedule.reopen(campaign.project)


def _confirm(visit: Visit) -> None:
    Visit.objects.filter(pk=visit.pk).update(is_confirmed=True)
    if _is_poor(visit.worker):
        Worker.objects.filter(pk=visit.worker_id).update(is_barred=True)


def _is_poor(worker: Worker) -> bool:
    """By confirmed answers alone, so that nobody can spoil another's record by using their id."""
    given = Answer.objects.filter(assignment__worker=worker, assignment__visit__is_confirmed=True)
    seen = given.aggregate(
        count=Count("pk"),
        ms=Avg("ms"),
        values=Count("value", distinct=True),
        voted=Count("pk", filter=~Q(value=Answer.Value.IDK)),
    )
    grids = given.filter(value=Answer.Value.MARKED).values_list(
        "clicked", "assignment__grid__tiles"
    )
    blankets = [len(clicked or []) in (0, len(tiles)) for clicked, tiles in grids]
    if len(blankets) >= _GRIDS_JUDGED_AFTER and 2 * sum(blankets) > len(blankets):
        return True
    if seen["count"] < _JUDGED_AFTER:
        return False
    rates = worker.hit_rate, worker.false_alarm_rate
    return bool(
        (seen["ms"] is not None and seen["ms"] < _TOO_FAST_MS)
        or not seen["voted"]
        or (seen["values"] == 1 and not blankets and seen["count"] >= _SAME_ANSWER_AFTER)
        or (rates[0] and rates[1] and rates[0] - rates[1] < _LEAST_DISCERNMENT)
    )
