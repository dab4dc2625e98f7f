"""A project's classes: named, renamed, merged and taken apart again."""

import unicodedata

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet, RestrictedError

from annotation.models import AuditItem, AuditVerdict, Category, Label, Project, Status, Verdict
from annotation.services import queue, schedule, verdicts
from training.errors import PoserError


def tidy(label: str) -> str:
    name = unicodedata.normalize("NFC", " ".join(label.split()))
    return name.lower() if name.lower() in Status.values[1:] else name


def ordinary(project: Project) -> QuerySet[Category]:
    """Neither merged into another, nor one of the words for a status."""
    return project.categories.filter(merged_into=None).exclude(name__in=Status.values[1:])


def offered(project: Project) -> QuerySet[Category]:
    """For a type-ahead: not one whose labels were all undone, which is likely a slip."""
    undone = Verdict.objects.filter(category=OuterRef("pk"), withdrawn_at__isnull=False)
    in_use = Label.trusted_in(project).filter(category=OuterRef("pk"))
    return ordinary(project).filter(Exists(in_use) | ~Exists(undone))


def merges(project: Project) -> dict[int, int]:
    return dict(project.categories.exclude(merged_into=None).values_list("pk", "merged_into"))


@transaction.atomic
def called(project: Project, label: str) -> Category:
    """The class by that name, whatever its case, or a new one."""
    name = _checked(label)
    return _spelt(project, name) or project.categories.create(name=name)


def require(project: Project, label: str) -> None:
    if tidy(label) not in Status.values[1:] and not _spelt(project, tidy(label)):
        raise PoserError(f"There is no class '{label}'. If it was just renamed, reload the page.")


@transaction.atomic
def rename(category: Category, label: str) -> None:
    project, old, new = category.project, category.name, _checked(label)
    if old in Status.values[1:] or new in Status.values[1:]:
        raise PoserError("The words unknown, empty and unidentifiable are not class names.")
    if (other := _spelt(project, new)) and other != category:
        raise PoserError(f"There is a class '{other}' already. Merge the two to make them one.")
    category.name = new
    category.save(update_fields=["name"])
    # An audit goes by names, as its experts wrote them.
    AuditItem.objects.filter(audit__project=project, label=old).update(label=new)
    said = AuditVerdict.objects.filter(item__audit__project=project)
    spellings = [
        each for each in said.values_list("label", flat=True) if each.casefold() == old.casefold()
    ]
    said.filter(label__in=set(spellings)).update(label=new)
    for audit in project.audits.all():
        audit.population = {
            new if name == old else name: size for name, size in audit.population.items()
        }
        audit.save(update_fields=["population"])


@transaction.atomic
def merge(category: Category, target: Category | None) -> None:
    """The evidence is left as it was given, so no target takes the class out again."""
    project = category.project
    if target:
        if ordinary(project).filter(pk__in=[category.pk, target.pk]).count() != 2:
            raise PoserError("A merge takes two different classes of this project.")
        Label.guessed_in(project).filter(category=category).update(category=target)
    project.categories.filter(pk=category.pk).update(merged_via=target)
    steps = dict(project.categories.exclude(merged_via=None).values_list("pk", "merged_via"))
    for each in {category.pk, *steps}:
        end = each
        while end in steps:
            end = steps[end]
        project.categories.filter(pk=each).update(merged_into=None if end == each else end)
    verdicts.show(project, verdicts.trusted_labels(project))
    queue.note_change(project)
    queue.start_over(project)
    schedule.request_analysis(project)


@transaction.atomic
def delete(category: Category, user: User) -> None:
    """For one's own slip, once it is undone. Any other use keeps a class."""
    try:
        if category.verdicts.filter(expert=user).exclude(withdrawn_at=None).delete()[0]:
            queue.note_change(category.project)
        category.delete()
    except RestrictedError:
        raise PoserError(f"'{category}' has been used. Merge it into another instead.") from None


def _checked(label: str) -> str:
    name = tidy(label)
    if not 0 < len(name) <= Category.NAME_LENGTH:
        raise PoserError(f"A class name has 1 to {Category.NAME_LENGTH} characters.")
    return name


def _spelt(project: Project, name: str) -> Category | None:
    # In Python: SQLite ignores the case of ASCII letters alone.
    found = (each for each in project.categories.all() if each.name.casefold() == name.casefold())
    return next(found, None)
