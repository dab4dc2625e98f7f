"""An attribute's life: named, given exemplars, started and stopped."""

from collections.abc import Mapping, Sequence

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Max, QuerySet

from annotation.models import Assignment, Attribute, Exemplar, Image, Job, Project, Question
from annotation.services import backbones, classes, files, leases, schedule
from annotation.services.detectors import results
from training.detectors.boxes import whole_box
from training.errors import PoserError
from training.images import upright_size


def named(project: Project, name: str) -> Attribute:
    if found := project.attributes.filter(name=name).first():
        return found
    known = ", ".join(project.attributes.order_by("name").values_list("name", flat=True))
    raise PoserError(f"'{project}' has no attribute '{name}'. It has: {known or 'none'}.")


@transaction.atomic
def save(attribute: Attribute, settings: Mapping[str, object]) -> Attribute:
    """Creates it, or changes it."""
    changed = {name for name, value in settings.items() if getattr(attribute, name) != value}
    vars(attribute).update(settings)
    attribute.name = classes.tidy(attribute.name)
    if attribute.project.attributes.filter(name=attribute.name).exclude(pk=attribute.pk).exists():
        raise PoserError(f"There is an attribute '{attribute.name}' already.")
    attribute.save(update_fields=settings if attribute.pk else None)
    if changed - {"name"}:
        start_over(attribute)
    return attribute


@transaction.atomic
def add_exemplar(
    attribute: Attribute, image: Image, box: Sequence[float], pose: str, expert: User
) -> Exemplar:
    if Image.hidden_in(attribute.project).filter(pk=image.pk).exists():
        raise PoserError("Workers are shown every exemplar, and this image is for experts only.")
    if attribute.project.backgrounds.filter(sha256=image.sha256).exists():
        raise PoserError("This image is also a background image, so it can hold no exemplar.")
    size = upright_size(files.read_original(image.sha256))
    x, y, width, height = whole_box(box, size, image.first_path)
    exemplar, is_new = attribute.exemplars.get_or_create(
        image=image,
        pose=classes.tidy(pose) or "default",
        x=x,
        y=y,
        width=width,
        height=height,
        defaults={"expert": expert},
    )
    if is_new:
        start_over(attribute)
        _retry(attribute)
    return exemplar


@transaction.atomic
def remove_exemplar(exemplar: Exemplar) -> None:
    attribute = exemplar.attribute
    if attribute.state == Attribute.State.RUNNING and attribute.exemplars.count() == 1:
        raise PoserError("This is the last exemplar. Draw another first, or stop the detector.")
    exemplar.delete()
    start_over(attribute)
    _retry(attribute)


def _retry(attribute: Attribute) -> None:
    """Other exemplars may mend a failure. One that halted the project waits for its Retry."""
    if not _failed_by_one(attribute.project):
        state = Attribute.State.FINISHED if attribute.steps.exists() else Attribute.State.DRAFT
        failed = Attribute.objects.filter(pk=attribute.pk, state=Attribute.State.FAILED)
        failed.update(state=state, reason="")


@transaction.atomic
def start(attribute: Attribute) -> None:
    """A project that is paused stays so. One that has no seeds needs none for this."""
    if not attribute.exemplars.exists():
        raise PoserError(f"'{attribute}' has no exemplar. Draw a box round at least one example.")
    project = attribute.project
    project.refresh_from_db()
    if attribute.state != Attribute.State.RUNNING:
        attribute.state, attribute.reason = Attribute.State.RUNNING, ""
        attribute.save(update_fields=["state", "reason"])
        start_over(attribute)
    if project.state in (Project.State.DRAFT, Project.State.FINISHED) or _failed_by_one(project):
        project.state, project.is_labelling, project.reason = Project.State.RUNNING, False, ""
    project.backbones = backbones.pretrained(project)
    project.save(update_fields=["state", "is_labelling", "reason", "backbones"])
    schedule.advance(project)


@transaction.atomic
def stop(attribute: Attribute) -> None:
    if attribute.state in (Attribute.State.RUNNING, Attribute.State.FAILED):
        start_over(attribute)
        attribute.state, attribute.reason = Attribute.State.FINISHED, "A researcher stopped it."
        attribute.save(update_fields=["state", "reason"])
        _look_again(attribute.project)


def fail(attribute: Attribute, cause: str) -> None:
    withdraw_unclaimed(attribute, with_practice=True)
    failed = Attribute.objects.filter(pk=attribute.pk)
    failed.update(state=Attribute.State.FAILED, reason=cause, wants_refit=False)


@transaction.atomic
def delete(attribute: Attribute) -> None:
    """For one that nobody has worked on: answers are never deleted."""
    if Assignment.objects.filter(grid__step__attribute=attribute).exists():
        raise PoserError(f"Workers have been asked about '{attribute}', so it can only be stopped.")
    start_over(attribute)
    files.delete_folder(results.folder_of(attribute))
    attribute.delete()
    _look_again(attribute.project)


def _failed_by_one(project: Project) -> bool:
    return project.state == Project.State.FAILED and not project.is_labelling


def _look_again(project: Project) -> None:
    if _failed_by_one(project):
        Project.objects.filter(pk=project.pk).update(state=Project.State.RUNNING, reason="")
        schedule.finish_if_done(project)


def questions_of(attribute: Attribute) -> QuerySet[Question]:
    return Question.objects.filter(grid__step__attribute=attribute)


def withdraw_unclaimed(attribute: Attribute, *, with_practice: bool) -> None:
    states = [*Question.UNCLAIMED, *([Question.State.TEMPLATE] if with_practice else [])]
    questions_of(attribute).filter(state__in=states).update(state=Question.State.WITHDRAWN)


def start_over(attribute: Attribute) -> None:
    """What its waiting grids were made from has changed."""
    withdraw_unclaimed(attribute, with_practice=True)
    attribute.first_step = attribute.steps.aggregate(last=Max("number", default=-1))["last"] + 1
    attribute.save(update_fields=["first_step"])
    if attribute.state == Attribute.State.RUNNING:
        schedule.cancel(attribute.project, Job.Kind.DETECTORS)


def take_back(project: Project) -> None:
    """An image has been hidden from the crowd, and any grid may show a patch of it."""
    for attribute in project.attributes.all():
        start_over(attribute)
    held = Assignment.objects.exclude(grid=None)
    leases.release(project, held)
    practising = held.filter(worker__project=project, state=Assignment.State.PRACTISING)
    practising.update(state=Assignment.State.PRACTISED)
