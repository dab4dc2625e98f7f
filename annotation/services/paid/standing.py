"""Who gets no more paid tasks: the poor, the excluded, and those who have had their share."""

from datetime import timedelta

from django.db.models import Avg, Count, F, Q, QuerySet, Sum

from annotation.models import Answer, Campaign, Project, Visit, Worker
from training.settings import NEEDS_NEW_WORKERS

_JUDGED_AFTER, _SAME_ANSWER_AFTER, _GRIDS_JUDGED_AFTER = 12, 30, 4
_TOO_FAST = timedelta(milliseconds=1200)
# Lay people accept 90% of right proposals and 58% of wrong ones.
_LEAST_DISCERNMENT = 0.1
# A careful cheat is hard to tell from a poor eye, so nobody gets more than a tenth of the tasks.
_TASKS_ALWAYS_ALLOWED, _SHARES = 5, 10


def unwanted(campaign: Campaign) -> QuerySet[Worker]:
    had_last = campaign.visits.filter(is_last=True, is_confirmed=True).values("worker")
    # A newcomer has reopened the project by now, so this leaves only those with nothing to do.
    is_not_new = Q(project__state=Project.State.FINISHED, project__reason=NEEDS_NEW_WORKERS)
    return campaign.project.workers.filter(
        Q(is_barred=True) | Q(is_excluded=True) | Q(pk__in=had_last) | is_not_new,
        channel=campaign.channel,
    )


def judge(campaign: Campaign, visit: Visit) -> None:
    """By confirmed work alone, so that nobody can spoil another's record by using their id."""
    done = visit.worker.visits.filter(is_confirmed=True).exclude(ended_at=None)
    share = max(_TASKS_ALWAYS_ALLOWED, campaign.budget // campaign.price // _SHARES)
    if done.filter(campaign=campaign).count() >= share:
        Visit.objects.filter(pk=visit.pk).update(is_last=True)
    if _is_poor(visit.worker, done):
        Worker.objects.filter(pk=visit.worker_id).update(is_barred=True)


def _is_poor(worker: Worker, done: QuerySet[Visit]) -> bool:
    given = Answer.objects.filter(assignment__visit__in=done)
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
    # The page reports its own times, and a script can report any.
    taken = done.aggregate(all=Sum(F("ended_at") - F("started_at")))["all"] / seen["count"]
    if seen["ms"] is not None:
        taken = min(taken, timedelta(milliseconds=seen["ms"]))
    rates = worker.hit_rate, worker.false_alarm_rate
    return bool(
        taken < _TOO_FAST
        or not seen["voted"]
        or (seen["values"] == 1 and not blankets and seen["count"] >= _SAME_ANSWER_AFTER)
        or (rates[0] and rates[1] and rates[0] - rates[1] < _LEAST_DISCERNMENT)
    )
