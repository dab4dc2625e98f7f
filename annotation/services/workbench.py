"""What an expert is shown next, and what becomes of their decisions."""

from collections.abc import Collection, Iterable
from datetime import timedelta
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import F, Q, QuerySet, Window
from django.db.models.functions import RowNumber
from django.utils import timezone

from annotation.models import AuditVerdict, Category, Claim, Label, Project, Verdict
from annotation.services import audits, classes, freshness, review, schedule, verdicts
from training.errors import PoserError

Task = Claim.Task
BATCH, GRID = 6, 24
EXAMPLES = 4
# Below this, five of an expert's labels would not mend one.
WORTH_REVIEWING = 0.2
_HOLD = timedelta(minutes=5)
# Labels come every few seconds, and one refit will do for several.
_REFIT_AFTER = {True: timedelta(seconds=30), False: timedelta(seconds=4)}


@transaction.atomic
def take(project: Project, expert: User, task: Task) -> list[dict[str, Any]]:
    """The next few images, held for this expert. Those of an audit come with nothing else."""
    taken = project.claims.filter(task=task).filter(
        Q(expert=expert, held_until=None) | Q(held_until__gt=timezone.now()) & ~Q(expert=expert)
    )
    ids = QUEUES[task](project, taken.values("image"))
    _hold(project, expert, task, ids)
    if task == Task.AUDIT:
        return [{"image": each, "path": None, "candidates": []} for each in ids]
    images = project.images.select_related("label").prefetch_related("paths").in_bulk(ids)
    known = classes.ordinary(project).in_bulk()
    guesses = {
        each: [pair for pair in image.label.candidates if pair[0] in known]
        if hasattr(image, "label")
        else []
        for each, image in images.items()
    }
    shown = examples(project, {category for pairs in guesses.values() for category, _ in pairs})
    return [
        {
            "image": each,
            "path": images[each].first_path,
            "candidates": [
                {
                    "name": known[category].name,
                    "chance": chance,
                    "examples": shown.get(category, []),
                }
                for category, chance in guesses[each]
            ],
        }
        for each in ids
    ]


def _hold(project: Project, expert: User, task: Task, image_ids: list[int]) -> None:
    project.claims.filter(expert=expert, task=task).exclude(held_until=None).delete()
    until = timezone.now() + _HOLD
    Claim.objects.bulk_create(
        (
            Claim(project=project, image_id=each, expert=expert, task=task, held_until=until)
            for each in image_ids
        ),
        ignore_conflicts=True,
    )


def left(project: Project, task: Task) -> int:
    if task == Task.AUDIT:
        return audits.waiting(project).count()
    if task == Task.SEEDS:
        return len(starters_left(project, freshness.analysis(project).starters))
    return doubtful(project).count()


def doubtful(project: Project) -> QuerySet[Label]:
    return project.labels.filter(doubt__gte=WORTH_REVIEWING)


def examples(project: Project, category_ids: Collection[int]) -> dict[int, list[int]]:
    trusted = Label.trusted_in(project).filter(category__in=category_ids)
    place = Window(RowNumber(), partition_by=F("category"), order_by="image")
    found: dict[int, list[int]] = {}
    for category, image in (
        trusted.annotate(place=place).filter(place__lte=EXAMPLES).values_list("category", "image")
    ):
        found.setdefault(category, []).append(image)
    return found


@transaction.atomic
def decide(
    project: Project, expert: User, task: Task, image_id: int, label: str, ms: int | None
) -> None:
    """A blank label is a skip."""
    if task == Task.AUDIT:
        audit = audits.latest(project)
        if not (item := audit and audit.items.filter(image=image_id).first()):
            raise PoserError("This image is not in the audit's sample.")
        AuditVerdict.objects.create(item=item, label=classes.tidy(label), expert=expert, ms=ms)
    elif label:
        give(project, expert, [image_id], label, ms, was_suggested=task != Task.SEEDS)
    else:
        pass_over(project, expert, task, [image_id])
        if task == Task.SEEDS and not left(project, task):  # for the next set
            _refit_soon(project)


@transaction.atomic
def undo(project: Project, expert: User, task: Task, image_id: int) -> None:
    """Takes back this expert's last decision on the image."""
    if task == Task.AUDIT:
        audit = audits.latest(project)
        own = audits.standing(audit).filter(item__image=image_id, expert=expert) if audit else None
        if own and (last := own.latest("pk")):
            last.withdrawn_at = timezone.now()
            last.save()
    elif not project.claims.filter(
        image=image_id, expert=expert, task=task, held_until=None
    ).delete()[0]:
        own_ids = verdicts.standing(project).filter(image=image_id, expert=expert).order_by("-pk")
        withdraw(project, list(own_ids.values_list("pk", flat=True)[:1]))


@transaction.atomic
def give(
    project: Project,
    expert: User,
    image_ids: Collection[int],
    label: str,
    ms: int | None = None,
    *,
    was_suggested: bool = False,
) -> list[Verdict]:
    """A name that is new makes a class."""
    _check(project, image_ids)
    if was_suggested:
        review.note_chosen(project, _unlabelled(project, image_ids))
    given = verdicts.give(
        project, dict.fromkeys(image_ids, classes.called(project, label)), expert, ms
    )
    _refit_soon(project)
    return given


def withdraw(project: Project, verdict_ids: Collection[int]) -> None:
    verdicts.withdraw(project, verdict_ids)
    _refit_soon(project)


def pass_over(project: Project, expert: User, task: Task, image_ids: Collection[int]) -> None:
    _check(project, image_ids)
    Claim.objects.bulk_create(
        [
            Claim(project=project, image_id=each, expert=expert, task=task)
            for each in set(image_ids)
        ],
        update_conflicts=True,
        unique_fields=["image", "expert", "task"],
        update_fields=["held_until"],
    )


@transaction.atomic
def grid(category: Category, expert: User) -> list[int]:
    """A screenful that the model takes for one class, the least sure first. It is held too."""
    project = category.project
    taken = project.claims.filter(
        Q(task=Task.GRID, held_until=None) | Q(held_until__gt=timezone.now()) & ~Q(expert=expert)
    )
    guessed = open_to_experts(project).filter(category=category).exclude(doubt=None)
    free = guessed.exclude(image__in=taken.values("image")).order_by("confidence")
    _hold(project, expert, Task.GRID, ids := list(free.values_list("image", flat=True)[:GRID]))
    return ids


@transaction.atomic
def confirm(
    category: Category, expert: User, image_ids: list[int], struck_out: list[int]
) -> list[Verdict]:
    """A glance at a grid never overrules another expert's label."""
    project = category.project
    pass_over(project, expert, Task.GRID, struck_out)
    return give(project, expert, _unlabelled(project, image_ids), category.name, was_suggested=True)


def unstrike(project: Project, expert: User, image_ids: Collection[int]) -> None:
    project.claims.filter(task=Task.GRID, expert=expert, image__in=image_ids).delete()


def require_unlabelled(project: Project, image_ids: list[int]) -> None:
    if _unlabelled(project, image_ids) != image_ids:
        raise PoserError("An expert has labelled some of these meanwhile. Reload the page.")


def is_preparing(project: Project, task: Task) -> bool:
    """Whether an empty queue may fill in a moment. A set of seeds that is done with has an end."""
    has_ended = task == Task.AUDIT or (task == Task.SEEDS and freshness.analysis(project).starters)
    return not has_ended and freshness.is_awaited(project)


def starters_left(project: Project, starters: list[int]) -> list[int]:
    passed = project.claims.filter(task=Task.SEEDS, held_until=None).values_list("image", flat=True)
    return [each for each in _unlabelled(project, starters) if each not in set(passed)]


def _seeds(project: Project, taken: Any) -> list[int]:
    offered = _unlabelled(project, freshness.analysis(project).starters)
    free = project.images.filter(pk__in=offered).exclude(pk__in=taken)
    found = set(
        free.exclude(pk__in=audits.waiting(project).values("image")).values_list("pk", flat=True)
    )
    return [each for each in offered if each in found][:BATCH]


def _review(project: Project, taken: Any) -> list[int]:
    """What an expert has called wrong; then what the strategy wants; then the rest by doubt."""
    struck_out = project.claims.filter(task=Task.GRID, held_until=None).exclude(
        image__label__source=Label.Source.EXPERT
    )
    ids: list[int] = []
    for rows in (
        struck_out.order_by("pk"),
        review.waiting(project),
        doubtful(project).order_by("-doubt"),
    ):
        free = rows.exclude(image__in=taken).exclude(
            image__in=audits.waiting(project).values("image")
        )
        ids += free.values_list("image", flat=True)[:BATCH]
    return list(dict.fromkeys(ids))[:BATCH]


def _audit(project: Project, taken: Any) -> list[int]:
    return list(
        audits.waiting(project).exclude(image__in=taken).values_list("image", flat=True)[:BATCH]
    )


QUEUES = {Task.SEEDS: _seeds, Task.REVIEW: _review, Task.AUDIT: _audit}


def open_to_experts(project: Project) -> QuerySet[Label]:
    """Guesses, less those that an audit must see with no suggestion."""
    guessed = project.labels.exclude(source=Label.Source.EXPERT)
    return guessed.exclude(image__in=audits.waiting(project).values("image"))


def _unlabelled(project: Project, image_ids: Iterable[int]) -> list[int]:
    wanted = list(image_ids)
    done = set(Label.trusted_in(project).filter(image__in=wanted).values_list("image", flat=True))
    return [each for each in wanted if each not in done]


def _check(project: Project, image_ids: Collection[int]) -> None:
    if project.images.filter(pk__in=image_ids).count() != len(set(image_ids)):
        raise PoserError("Not all of these images are in this project.")


def _refit_soon(project: Project) -> None:
    schedule.request_analysis(project, _REFIT_AFTER[project.state in Project.ACTIVE_STATES])
