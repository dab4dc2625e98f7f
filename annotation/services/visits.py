"""A visit is one batch of questions that ends in a payment, a code or a redirect."""

from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.crypto import salted_hmac

from annotation import sql
from annotation.models import Attribute, Campaign, Project, Question, Visit
from annotation.models.work import place_of
from annotation.services import queue, schedule

# Nobody who is owed for a task waits longer than this for a question.
LONGEST_WAIT = timedelta(seconds=60)


def token(visit: Visit) -> str:
    """The same each time, so that a second tab signs nobody out; it dies with the worker's own."""
    secret = f"{visit.pk} {visit.receipt} {visit.worker.token_hash}"
    return f"{visit.pk}.{salted_hmac('visit', secret, algorithm='sha256').hexdigest()}"


def at_place(campaign: Campaign, remote_id: str) -> QuerySet[Visit]:
    same = Q(remote_id=remote_id) | Q(remote_id__startswith=f"{place_of(remote_id)}:")
    return campaign.visits.filter(same)


def room(visit: Visit) -> int:
    """How many more questions it may be given."""
    if visit.ended_at or visit.is_over:
        return 0
    return max(0, visit.size - _count(visit, "state != 'released'"))


def done(visit: Visit) -> int:
    return _count(visit, "state IN ('answered', 'practised')")


def _count(visit: Visit, which: str) -> int:
    counting = f"SELECT count(*) FROM annotation_assignment WHERE visit_id = %s AND {which}"
    return sql.run(counting, visit.pk)[0][0]


def note_progress(visit: Visit, *, has_questions: bool) -> None:
    """Ends it when the batch is done, or no more will come: whoever began can finish."""
    worker, project, now = visit.worker, visit.worker.project, timezone.now()
    if visit.ended_at or visit.is_over or (has_questions and not visit.waiting_since):
        return
    # Someone on the link who has done nothing is owed nothing, and can come back.
    is_owed = bool(visit.campaign_id or worker.answered)
    has_waited = bool(visit.waiting_since and now - visit.waiting_since >= LONGEST_WAIT)
    is_hopeless = has_waited or worker.is_excluded or project.state not in Project.ACTIVE_STATES
    is_hopeless = is_hopeless or not (has_questions or visit.is_confirmed or _may_ask(project))
    if has_questions:
        visit.waiting_since = None
    elif not room(visit) or (is_owed and is_hopeless) or project.state == Project.State.FINISHED:
        visit.ended_at = now
        # They have judged all that there is, and would be paid to wait again.
        if has_waited and queue.verifying(project).filter(state=Question.State.OPEN).exists():
            Visit.objects.filter(pk=visit.pk).update(is_last=True)
    else:
        visit.waiting_since = visit.waiting_since or now
    visit.save(update_fields=["waiting_since", "ended_at"])


def _may_ask(project: Project) -> bool:
    """A closing round waits for unconfirmed answers, which come only once they are handed in."""
    current = schedule.latest_round(project)
    has_detectors = project.attributes.filter(state=Attribute.State.RUNNING).exists()
    return has_detectors or not (current and current.is_closing)
