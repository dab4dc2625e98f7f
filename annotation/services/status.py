"""A project's state in numbers."""

from typing import Any

from django.db.models import Avg, Count, OuterRef, QuerySet, Subquery, Sum

from annotation.channels import link
from annotation.models import Image, ImagePath, Job, Label, Project, Question, Status, Worker
from annotation.services import review, schedule
from annotation.services.paid import accounts
from training.money import usd


def totals(project: Project) -> dict[str, int]:
    """Counted by path, as the export is."""
    labelled = Label.trusted_in(project).aggregate(labelled=Count("image__paths"))
    return {"images": project.paths.count(), **labelled}


def summary(project: Project) -> dict[str, Any]:
    budget, current = project.budget, schedule.latest_round(project)
    features = project.jobs.filter(kind=Job.Kind.FEATURES, state__in=Job.UNFINISHED).first()
    guessed = Label.guessed_in(project)
    tuning = project.tunings.order_by("pk").last()
    return {
        "project": project.name,
        "state": project.state,
        "reason": project.reason,
        "strategy": project.strategy,
        **totals(project),
        "classes": Label.trusted_in(project)
        .filter(status=Status.IDENTIFIED)
        .values("category")
        .distinct()
        .count(),
        "features": {"done": features.done, "total": features.total} if features else None,
        "round": current.number if current else 0,
        "questions_left": project.questions.filter(state__in=Question.UNANSWERED).count(),
        "estimated_accuracy": guessed.aggregate(mean=Avg("confidence"))["mean"],
        "audit": _audit(project),
        "unknown": guessed.filter(status=Status.UNKNOWN).count(),
        "waiting_for_experts": review.waiting(project).count(),
        "expert_labels": project.referrals.exclude(cost=None).count(),
        "fine_tuning": tuning and f"{tuning.result}. {tuning.account}".strip(),
        "attributes": list(
            project.attributes.order_by("pk").values("id", "name", "state", "reason", "warning")
        ),
        "workers": project.workers.count(),
        "answers": project.answers.count(),
        "spent_usd": usd(accounts.dollars_spent(project, budget)),
        "link_spent_usd": usd(budget.spent),
        "campaigns": [accounts.summary(each) for each in accounts.published(project)],
        "expert_spent_usd": usd(budget.expert_spent),
        "expert_budget_usd": usd(budget.expert_limit),
        "budget_usd": None if budget.limit is None else usd(budget.limit),
        "invite": project.invite,
        "invite_url": link.invite_url(project),
    }


def _audit(project: Project) -> dict[str, Any] | None:
    if not project.audits.exists():
        return None
    from annotation.services import audits  # SciPy takes as long as all the rest

    return audits.report(project.audits.latest("pk"))


def with_counts(projects: QuerySet[Project]) -> QuerySet[Project]:
    """Each gets `image_count`, `answer_count` and a `cover` image, in the one query."""

    def total(model: Any, amount: Any) -> Subquery:
        own = model.objects.filter(project=OuterRef("pk")).values("project")
        return Subquery(own.annotate(total=amount).values("total"))

    cover = Image.objects.filter(project=OuterRef("pk")).order_by("pk").values("pk")[:1]
    return projects.annotate(
        image_count=total(ImagePath, Count("pk")),
        answer_count=total(Worker, Sum("answered")),
        cover=Subquery(cover),
    )
