"""The pages on which a researcher follows and steers a project."""

import json

from django.http import HttpResponse
from django.shortcuts import redirect

from annotation.models import Project, Role
from annotation.services import (
    access,
    audits,
    figures,
    freshness,
    members,
    methods,
    projects,
    status,
)
from annotation.services.paid import accounts
from annotation.views import charts
from annotation.views.base import Context, Visit, project_page
from annotation.views.setup import money
from training.features.names import DEFAULT_BACKBONES
from training.money import usd
from training.settings import FAST_BACKBONE, STRATEGY_NAMES

_CLASSES_SHOWN = 8


@project_page("research/overview.html", Role.EXPERT)
def overview(visit: Visit) -> Context | HttpResponse:
    project = visit.project
    if visit.role == Role.EXPERT or project.state == Project.State.DRAFT:
        return redirect(_next_step(visit), project.pk)
    freshness.analysis(project)
    rounds = list(project.progress.order_by("round"))
    numbers = [each.round for each in rounds]
    rows = [each for each in figures.by_class(project) if each["confidence"] is not None]
    spent, currency = [usd(each.spent) for each in rounds], charts.DOLLARS
    if any(each.spent_pence for each in rounds):
        spent, currency = [each.spent_pence / 100 for each in rounds], charts.POUNDS
    return {
        "summary": status.summary(project),
        "labels_chart": charts.lines(
            numbers,
            {
                "90% sure": [each.sure for each in rounds],
                "Seen by the crowd": [each.by_crowd for each in rounds],
                "By experts": [each.by_expert for each in rounds],
            },
            charts.COUNT,
        ),
        "accuracy_chart": charts.lines(
            numbers, {"Estimate": [each.estimated_accuracy for each in rounds]}, charts.PERCENT
        ),
        "spend_chart": charts.lines(numbers, {"Spent": spent}, currency),
        "weakest": sorted(rows, key=lambda each: each["confidence"])[:_CLASSES_SHOWN],
        "confusions": figures.confusions(project),
        "expert_time": figures.expert_time(project),
        "payments_to_see": accounts.needs_attention(project),
        "reports": project.reports.filter(is_open=True).values("image").distinct().count(),
        **money(visit),
    }


@project_page("research/workers.html")
def workers(visit: Visit) -> Context:
    project = visit.project
    return {
        "page": visit.page_of(project.workers.order_by("-answered", "pk"), 50),
        "reports": project.reports.filter(is_open=True)
        .select_related("worker")
        .order_by("pk")[:12],
    }


@project_page("research/audit.html")
def audit(visit: Visit) -> Context:
    # First: the page stops polling when no image waits, and its report must not be older.
    latest, expert_time = audits.latest(visit.project), figures.expert_time(visit.project)
    return {
        "report": latest and audits.report(latest),
        "size": latest and latest.items.count(),
        "expert_time": expert_time,
        "is_enough": not projects.missing_seeds(visit.project),
    }


@project_page("research/export.html")
def export(visit: Visit) -> Context:
    freshness.analysis(visit.project)
    return {
        "count": visit.project.paths.count(),
        "has_boxes": visit.project.attributes.exclude(exemplars=None).exists(),
        "is_enough": not projects.missing_seeds(visit.project),
    }


@project_page("research/report.html")
def report(visit: Visit) -> Context:
    freshness.analysis(visit.project)
    return {"report": methods.report(visit.project)}


@project_page("research/people.html")
def people(visit: Visit) -> Context:
    return {
        "members": visit.project.memberships.select_related("user").order_by("pk"),
        "invitations": members.open_invitations().filter(project=visit.project),
        "managed": [
            role for role in reversed(Role) if visit.role.covers(access.role_to_manage(role))
        ],
        "days": members.INVITATION_DAYS,
    }


@project_page("research/settings.html")
def settings(visit: Visit) -> Context:
    present = visit.project.backbones or list(DEFAULT_BACKBONES)
    models = {json.dumps(list(DEFAULT_BACKBONES)): "Accurate", json.dumps([FAST_BACKBONE]): "Fast"}
    models.setdefault(json.dumps(present), ", ".join(present))
    return {
        "strategies": STRATEGY_NAMES,
        "outlines": Project.Outline.choices,
        "models": models,
        "model": json.dumps(present),
        "tuning": visit.project.tunings.order_by("pk").last(),
        **money(visit),
    }


def _next_step(visit: Visit) -> str:
    if visit.role != Role.EXPERT and not visit.project.images.exists():
        return "add-images"
    if projects.missing_seeds(visit.project):
        return "seeds"
    if visit.role != Role.EXPERT:
        return "start"
    return "judge" if audits.waiting(visit.project).exists() else "review"
