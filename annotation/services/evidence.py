"""A project's evidence as arrays for a strategy, with the way back to the database's ids."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from django.db import transaction
from django.db.models import Max, QuerySet

from annotation.models import Answer, Budget, Project, Question, Status, Visit
from annotation.services import backbones, classes, files, projects, queue, schedule, verdicts
from annotation.services.paid import accounts, supply
from training import state as arrays
from training.arrays import Ints
from training.classifier import NO_LABEL
from training.errors import PoserError
from training.features.library import Features, Library
from training.groups import Groups
from training.space import Space

_VALUES = {
    Answer.Value.AGREE.value: arrays.AGREE,
    Answer.Value.DISAGREE.value: arrays.DISAGREE,
    Answer.Value.IDK.value: arrays.DONT_KNOW,
}


class Given(NamedTuple):
    answer: int
    image: int
    proposed: int
    worker: int
    value: int
    round: int


def fingerprint(project: Project) -> str:
    """Evidence is only ever added, so the latest ids tell whether a fit is out of date."""
    tables = project.images, project.verdicts, _about_labels(project)
    latest = [table.order_by("-pk").values_list("pk", flat=True).first() for table in tables]
    own = Project.objects.values_list("facts_version", "strategy", "balanced", "flag_unknowns")
    # These change what counts among the rows that are there already.
    marked = {
        "confirmed": Visit.objects.filter(campaign__project=project, is_confirmed=True).count(),
        "withdrawn": project.verdicts.exclude(withdrawn_at=None).count(),
    }
    marks = [each for each in marked.items() if each[1]]
    return repr([*latest, *own.get(pk=project.pk), backbones.in_use(project), *marks])


def complete_snapshot(project: Project, device: str) -> "Snapshot":
    """With any missing features computed here and now."""
    snapshot = Snapshot(project)
    snapshot.library.complete(snapshot.digests, files.read_original, device)
    return snapshot


class Snapshot:
    """Read in one transaction.

    `frames` are the images that take part: all but those that an expert has set aside. A row of
    the state is a group of frames, or a lone one. Class numbers follow `category_ids`.
    """

    @transaction.atomic
    def __init__(self, project: Project) -> None:
        project.refresh_from_db()
        if missing := projects.missing_seeds(project):
            raise PoserError(missing)
        self.project = project
        self.fingerprint = fingerprint(project)
        self.backbones = backbones.in_use(project)
        self.library = backbones.library(self.backbones)
        self.verdicts = verdicts.trusted_labels(project)
        self.statuses = {each.pk: each.status for each in project.categories.all()}
        # A class whose seeds were all corrected away has nothing to show or learn from.
        self.category_ids = sorted(
            each for each in set(self.verdicts.values()) if self.statuses[each].is_learnt
        )
        images: list[Any] = list(
            project.images.order_by("pk").values_list(
                "pk", "subject_sha256", "group", "burst", "experts_only", named=True
            )
        )
        self.set_aside = self._set_aside(images)
        self.frames = [each for each in images if each.pk not in self.set_aside]
        self.digests = [each.subject_sha256 for each in self.frames]

        self.answers = _answers(project, set(self.category_ids))
        self.budget = Budget.objects.get(project=project)
        self.spent = self.budget.spent + self.budget.expert_spent + accounts.spent(project)
        self._answers_left = supply.answers_left(project, self.budget)
        self._answer_price = supply.answer_price(project, self.budget)
        latest = schedule.latest_round(project)
        self.last_round = latest.number if latest else 0
        self._held = _held_images(project)
        self._last_answer = project.answers.aggregate(last=Max("pk", default=0))["last"]
        self._present = list(schedule.present_workers(project).values_list("pk", flat=True))
        self._referred = list(project.referrals.exclude(cost=None).values_list("image", flat=True))

    @property
    def is_outdated(self) -> bool:
        """Its questions could show an image since hidden or relabelled, or lack a new class."""
        facts_version = Project.objects.get(pk=self.project.pk).facts_version
        now = verdicts.trusted_labels(self.project)
        return (
            facts_version != self.project.facts_version
            or not self.verdicts.items() <= now.items()
            or set(self.verdicts.values()) != set(now.values())
        )

    def images_asked_since(self) -> set[int]:
        """Workers go on while a strategy thinks."""
        answered = _about_labels(self.project).filter(pk__gt=self._last_answer)
        return {*_held_images(self.project), *answered.values_list("assignment__image", flat=True)}

    @cached_property
    def frame_features(self) -> Features:
        """Every frame's features must be in the library by now."""
        return self.library.load(self.digests)

    @cached_property
    def groups(self) -> Groups:
        return self._grouped(self.frame_features)

    def row_features(self, library: Library, device: str) -> Features:
        """The same rows, through other backbones."""
        library.complete(self.digests, files.read_original, device)
        return self._grouped(library.load(self.digests)).features

    @cached_property
    def image_ids(self) -> list[int]:
        """The image that stands for each row."""
        return [self.frames[frame].pk for frame in self.groups.shown]

    @cached_property
    def row_of(self) -> dict[int, int]:
        return dict(
            zip((each.pk for each in self.frames), self.groups.row_of.tolist(), strict=True)
        )

    @cached_property
    def state(self) -> arrays.State:
        row = self.row_of
        column = {category: number for number, category in enumerate(self.category_ids)}
        trusted = np.full(len(self.image_ids), NO_LABEL)
        for image in self.verdicts.keys() & row.keys():
            trusted[row[image]] = column[self.verdicts[image]]

        def rows(images: list[int]) -> Ints:
            return np.array([row[image] for image in images if image in row], dtype=int)

        return arrays.State(
            space=Space(self.groups.features),
            classes=len(column),
            trusted=trusted,
            answers=arrays.Answers.of(
                arrays.Answer(row[image], column[proposed], worker, value, number)
                for _, image, proposed, worker, value, number in self.answers
                if image in row
            ),
            settings=self.project.settings,
            seed=self.project.random_seed,
            last_round=self.last_round,
            rounds_done=self.last_round + 1 - self.project.first_round,
            answers_left=self._answers_left,
            expert_labels_left=self.budget.expert_labels_left,
            answer_price=self._answer_price,
            expert_price=self.budget.expert_price,
            referred=rows(self._referred),
            pending=rows(self._held),
            present=np.array(self._present, dtype=int),
            experts_only=rows([each.pk for each in self.frames if each.experts_only]),
            blank_classes=np.flatnonzero([self.statuses[each] == Status.EMPTY for each in column]),
            sizes=self.groups.sizes,
        )

    def _set_aside(self, images: list[Any]) -> dict[int, int]:
        """The unknown and unidentifiable, with their groups unless an expert named a frame."""
        of_group: dict[object, int] = {}
        for image in images:
            status = self.statuses.get(self.verdicts.get(image.pk, 0), Status.EMPTY)
            if status != Status.EMPTY and of_group.get(_group_key(image)) not in self.category_ids:
                of_group[_group_key(image)] = self.verdicts[image.pk]
        said = {
            each.pk: self.verdicts.get(each.pk) or of_group.get(_group_key(each)) for each in images
        }
        return {
            image: each
            for image, each in said.items()
            if each and not self.statuses[each].is_learnt
        }

    def _grouped(self, features: Features) -> Groups:
        """A frame leaves its group if an expert called it empty, or not what its fellows are."""
        numbers: dict[object, int] = {}
        class_of: dict[object, int] = {}
        group_ids = []
        for frame in self.frames:
            key = _group_key(frame)
            verdict = self.verdicts.get(frame.pk)
            if verdict and (
                self.statuses[verdict] == Status.EMPTY
                or class_of.setdefault(key, verdict) != verdict
            ):
                key = frame.pk
            group_ids.append(numbers.setdefault(key, len(numbers)))
        is_labelled = np.array([each.pk in self.verdicts for each in self.frames])
        return Groups.of(features, np.array(group_ids), is_labelled)


def _answers(project: Project, category_ids: set[int]) -> list[Given]:
    """Those that count. A "disagree" between classes that are now one says nothing."""
    merged = classes.merges(project)
    counted = Answer.counted().filter(project=project, assignment__grid=None).order_by("pk")
    disputed = counted.filter(
        value=Answer.Value.DISAGREE, assignment__proposed__in=[*merged, *merged.values()]
    ).values_list("pk", "assignment__proposed", "assignment__question__rivals")
    void = {
        answer
        for answer, proposed, rivals in disputed
        if merged.get(proposed, proposed) in [merged.get(each, each) for each in rivals]
    }
    rows = counted.values_list(
        "pk",
        "assignment__image",
        "assignment__proposed",
        "assignment__worker",
        "value",
        "assignment__question__round__number",
    )
    return [
        Given(
            answer,
            image,
            now,
            worker,
            arrays.DONT_KNOW if answer in void else _VALUES[value],
            number,
        )
        for answer, image, proposed, worker, value, number in rows
        if (now := merged.get(proposed, proposed)) in category_ids
    ]


def _about_labels(project: Project) -> QuerySet[Answer]:
    return project.answers.filter(assignment__grid=None)


def _group_key(image: Any) -> object:
    return ("group", image.group) if image.group else image.burst or image.pk


def _held_images(project: Project) -> list[int]:
    held = queue.verifying(project).filter(state=Question.State.HELD)
    return [
        *held.values_list("image", flat=True),
        *supply.unconfirmed(project).filter(grid=None).values_list("image", flat=True),
    ]
