"""A project's life: created, started, paused, and ended."""

from collections.abc import Mapping

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from annotation.models import Analysis, Attribute, Budget, Campaign, Job, Label, Project, Role
from annotation.services import backbones, queue, schedule
from annotation.services.detectors import pace
from training.errors import PoserError
from training.money import usd

# The questions that are waiting were made by these, so a change withdraws them.
QUESTION_SETTINGS = (
    "strategy",
    "backbones",
    "threshold",
    "group_size",
    "target_accuracy",
    "balanced",
    "flag_unknowns",
    "show_class_names",
    "show_group_b",
    "outline",
)


def named(name: str) -> Project:
    try:
        return Project.objects.get(name=name)
    except Project.DoesNotExist:
        living = Project.objects.exclude(state=Project.State.DELETED)
        known = ", ".join(living.order_by("name").values_list("name", flat=True))
        hint = f"The projects are: {known}." if known else "'poser import' creates one."
        raise PoserError(f"There is no project '{name}'. {hint}") from None


def check_name(name: str) -> None:
    if not (0 < len(name) <= 100 and name.isprintable() and name == name.strip()):
        raise PoserError("A project's name has 1 to 100 characters, and no space at either end.")


def get_or_create(name: str) -> Project:
    project, _ = Project.objects.get_or_create(name=name)
    Budget.objects.get_or_create(project=project)
    return project


@transaction.atomic
def create(name: str, owner: User, settings: Mapping[str, object]) -> Project:
    check_name(name)
    if Project.objects.filter(name=name).exists():
        raise PoserError(f"The name '{name}' is taken.")
    project = get_or_create(name)
    project.memberships.create(user=owner, role=Role.OWNER)
    configure(project, settings)
    return project


def missing_seeds(project: Project) -> str:
    """Why no classifier can be trained yet, or nothing."""
    used = project.categories.filter(pk__in=Label.trusted_in(project).values("category"))
    seeded = [each for each in used if each.status.is_learnt]
    if len(seeded) >= 2:
        return ""
    has = f"only '{seeded[0]}' has any" if seeded else "it has none"
    return (
        f"'{project}' needs seed labels for at least two classes, and {has}. Add them (five a "
        f"class is a good start) on its Seeds page, or with: poser import {project} --labels FILE"
    )


@transaction.atomic
def start(
    project: Project,
    settings: Mapping[str, object],
    money: Mapping[str, int | None],
    *,
    labels: bool = False,
) -> None:
    """Starts or resumes. Settings and amounts that are not given stay as they are.

    Resuming a project that ran for its detectors alone buys no labels, unless `labels` says so.
    """
    project.refresh_from_db()
    if project.state == Project.State.FAILED and not project.is_labelling:
        failed = project.attributes.filter(state=Attribute.State.FAILED).exclude(exemplars=None)
        failed.update(state=Attribute.State.RUNNING, reason="")
    has_detectors = pace.running(project).exists()
    wants_labels = labels or project.is_labelling or project.labels_lack_money
    only_resumes = has_detectors and not (wants_labels or project.state in Project.ACTIVE_STATES)
    obstacle = missing_seeds(project)
    if not obstacle and project.images.count() == Label.trusted_in(project).count():
        obstacle = f"Every image of '{project}' has an expert's label: import more images."
    if obstacle and not has_detectors:
        raise PoserError(obstacle)
    set_budget(project, money)
    configure(project, settings)

    if project.state == Project.State.FINISHED or not project.is_labelling:
        queue.start_over(project)
    project.is_labelling, project.labels_lack_money = not (obstacle or only_resumes), False
    if project.state not in Project.ACTIVE_STATES:
        has_questions = has_detectors or project.rounds.exists()
        project.state = Project.State.RUNNING if has_questions else Project.State.PREPARING
    project.reason = ""
    # Fixed now, so that a later release's defaults never change a running project.
    project.backbones = backbones.pretrained(project)
    project.save()
    schedule.advance(project)


@transaction.atomic
def configure(project: Project, settings: Mapping[str, object]) -> None:
    changed = {name: value for name, value in settings.items() if getattr(project, name) != value}
    for name, value in changed.items():
        setattr(project, name, value)
    check_name(project.name)
    try:
        project.full_clean(validate_constraints=False)
    except ValidationError as error:
        faults = (f"{name}: {' '.join(texts)}" for name, texts in error.message_dict.items())
        raise PoserError("\n".join(faults)) from error
    project.save(update_fields=changed)
    if changed.keys() & QUESTION_SETTINGS:
        schedule.cancel(project, Job.Kind.RETRAIN, Job.Kind.ANALYSIS)
        Analysis.objects.filter(project=project).update(evidence="")
        queue.start_over(project)


def pause(project: Project) -> None:
    """Workers may still answer the questions that they hold."""
    active = Project.objects.filter(pk=project.pk, state__in=Project.ACTIVE_STATES)
    if not active.update(state=Project.State.PAUSED) and project.state != Project.State.PAUSED:
        raise PoserError(f"'{project}' is not running: it is {project.state}.")
    project.campaigns.filter(state=Campaign.State.LIVE).update(poll_at=timezone.now())
    project.refresh_from_db()


@transaction.atomic
def set_budget(project: Project, money: Mapping[str, int | None]) -> None:
    budget = Budget.objects.select_for_update().get(project=project)
    for name, amount in money.items():
        setattr(budget, name, amount)
    for kind, limit, used in (
        ("budget", budget.limit, budget.spent + budget.reserved),
        ("expert budget", budget.expert_limit, budget.expert_spent),
    ):
        if limit is not None and limit < used:
            raise PoserError(
                f"The {kind} is a total, and ${usd(used):g} of it is spent or promised already."
            )
    budget.save()
    schedule.reconsider(project)
