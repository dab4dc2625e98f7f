"""The facts that a paper's methods section needs."""

from importlib.metadata import version
from pathlib import PurePath
from typing import Any

from django.db.models import Count, Exists, Max, Min, OuterRef, Q, Sum

from annotation.models import Answer, Label, Project, Question, Status, Worker
from annotation.services import audits, backbones, status, workers
from training.money import usd


def report(project: Project) -> dict[str, Any]:
    summary, budget, seconds = (
        status.summary(project),
        project.budget,
        workers.measured_seconds(project),
    )
    sources = dict(project.labels.values_list("source").annotate(Count("confidence")))
    statuses = project.labels.aggregate(
        **{each: Count("status", filter=Q(status=each)) for each in Status.values}
    )
    crowd = project.workers.filter(answered__gt=0).aggregate(
        workers=Count("pk"),
        excluded=Count("pk", filter=Q(is_excluded=True)),
        gold=Sum("gold_asked", default=0),
        gold_right=Sum("gold_right", default=0),
        volunteers=Count("pk", filter=Q(channel=Worker.LINK)),
        agreed=Sum("agreed", default=0),
        disagreed=Sum("disagreed", default=0),
    )
    answered = Question.objects.filter(round=OuterRef("pk"), state=Question.State.ANSWERED)
    ends = [project.answers.aggregate(end=end("pk"))["end"] for end in (Min, Max)]
    dates = [each.created_at.date() for each in project.answers.filter(pk__in=ends).order_by("pk")]
    return {
        **{
            name: summary[name]
            for name in (
                "project",
                "state",
                "strategy",
                "classes",
                "answers",
                "campaigns",
                "attributes",
            )
        },
        "version": version("poser"),
        "backbones": [
            PurePath(name).name if "$" not in name else "a fine-tuned one"
            for name in backbones.in_use(project)
        ],
        "group_size": project.group_size,
        "files": summary["images"],
        "images": project.images.count(),
        "sources": {each: sources.get(each, 0) for each in Label.Source.values},
        "statuses": statuses,
        "rounds": project.rounds.filter(Exists(answered)).count(),
        "grids": project.answers.filter(value=Answer.Value.MARKED).count()
        if summary["attributes"]
        else 0,
        "crowd": crowd,
        "first_answer": dates[0] if dates else None,
        "last_answer": dates[-1] if dates else None,
        "seconds_per_answer": seconds,
        "answer_price_usd": usd(budget.answer_price),
        "crowd_cost_usd": usd(budget.spent),
        "expert_cost_usd": usd(summary["expert_labels"] * budget.expert_price),
        "hourly_usd": seconds and usd(budget.answer_price) * 3600 / seconds,
        "estimated_accuracy": summary["estimated_accuracy"],
        "flagged": summary["unknown"],
        "audit": summary["audit"],
        "audit_waiting": audits.waiting(project).count(),
    }
