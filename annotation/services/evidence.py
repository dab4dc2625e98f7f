"""A project's evidence as arrays for a strategy, with the way back to the database's ids."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from itertools import compress

import numpy as np
from django.db.models import Count, Max
from django.utils import timezone

from annotation.models import Answer, Budget, Project, Question, Status
from annotation.services import (
    backbones,
    classes,
    files,
    fingerprints,
    projects,
    queue,
    schedule,
    verdicts,
)
from annotation.services.paid import accounts, supply
from training import state as arrays
from training.arrays import Bools, Ints
from training.classifier import NO_LABEL
from training.errors import PoserError
from training.features.library import Library, Source
from training.groups import Groups
from training.space import Space

ABSENT = -1
_READ_AT_ONCE = 10_000
_VALUES = {
    Answer.Value.AGREE.value: arrays.AGREE,
    Answer.Value.DISAGREE.value: arrays.DISAGREE,
    Answer.Value.IDK.value: arrays.DONT_KNOW,
}


def complete_snapshot(project: Project, device: str) -> "Snapshot":
    """With any missing features computed here and now."""
    snapshot = Snapshot(project)
    snapshot.library.complete(snapshot.digests, files.read_original, device)
    return snapshot


class Snapshot:
    """Read without a lock. The fingerprint comes first, so it may understate but never overstate.

    Frames are the images that take part: all but those that an expert has set aside. A row of
    the state is a group of frames, or a lone one. Class numbers follow `category_ids`.
    """

    def __init__(self, project: Project) -> None:
        self.taken_at = timezone.now()
        project.refresh_from_db()
        self.project, self.fingerprint = project, fingerprints.of(project)
        project.refresh_from_db()
        self._checked = _expert_changes(project), False
        self.verdicts = verdicts.trusted_labels(project)
        if missing := projects.missing_seeds(project):
            raise PoserError(missing)
        self.backbones = backbones.in_use(project)
        self.library = backbones.library(self.backbones)
        self.statuses = {each.pk: each.status for each in project.categories.all()}
        # A class whose seeds were all corrected away has nothing to show or learn from.
        self.category_ids = sorted(
            each for each in set(self.verdicts.values()) if self.statuses[each].is_learnt
        )
        self._read_images()

        # In this order, a question that is answered meanwhile is seen as one or the other.
        self._last_answer = project.answers.aggregate(last=Max("pk", default=0))["last"]
        self._held = _held_images(project)
        self.answer_ids, self.answers = _answers(project, set(self.category_ids))
        self.budget = Budget.objects.get(project=project)
        self.spent = accounts.dollars_spent(project, self.budget)
        self.spent_pence = accounts.spent(project, "GBP")
        self._answers_left = supply.answers_left(project, self.budget)
        self._answer_price = supply.answer_price(project, self.budget)
        self.last_round = _last_whole_round(project)
        self._present = list(schedule.present_workers(project).values_list("pk", flat=True))
        self._referred = list(project.referrals.exclude(cost=None).values_list("image", flat=True))

    @property
    def is_outdated(self) -> bool:
        """Its questions could show an image since hidden or relabelled, or lack a new class."""
        changes = _expert_changes(self.project)
        if changes != self._checked[0]:
            now = verdicts.trusted_labels(self.project)
            is_same = self.verdicts.items() <= now.items()
            self._checked = changes, not is_same or {*self.verdicts.values()} != {*now.values()}
        return self._checked[1] or changes[0] != self.project.facts_version

    def images_asked_since(self) -> set[int]:
        """Workers go on while a strategy thinks."""
        answered = fingerprints.about_labels(self.project).filter(pk__gt=self._last_answer)
        return {*_held_images(self.project), *answered.values_list("assignment__image", flat=True)}

    @cached_property
    def frame_features(self) -> Source:
        """Every frame's features must be in the library by now."""
        return self.library.open(self.digests).held_if_small()

    @cached_property
    def groups(self) -> Groups:
        return self._grouped(self.frame_features)

    def row_features(self, library: Library, device: str) -> Source:
        """The same rows, through other backbones."""
        library.complete(self.digests, files.read_original, device)
        return self._grouped(library.open(self.digests).held_if_small()).features

    @cached_property
    def image_ids(self) -> list[int]:
        """The image that stands for each row."""
        return list(self.frame_ids[self.groups.shown].tolist())

    @cached_property
    def has_verdict(self) -> Bools:
        """For each frame."""
        return np.isin(self.frame_ids, list(self.verdicts))

    def frames_of(self, image_ids: Ints) -> Ints:
        """ABSENT for an image that takes no part."""
        frames = np.searchsorted(self.frame_ids, image_ids).clip(max=len(self.frame_ids) - 1)
        return np.where(self.frame_ids[frames] == image_ids, frames, ABSENT)

    def rows_of(self, image_ids: Iterable[int]) -> Ints:
        """Those that take no part are left out."""
        frames = self.frames_of(np.fromiter(image_ids, int))
        return self.groups.row_of[frames[frames != ABSENT]]

    @cached_property
    def state_answer_ids(self) -> Ints:
        return self.answer_ids[self.frames_of(self.answers.image) != ABSENT]

    @cached_property
    def state(self) -> arrays.State:
        labelled = self.frame_ids[self.has_verdict].tolist()
        trusted = np.full(len(self.image_ids), NO_LABEL)
        trusted[self.rows_of(labelled)] = np.searchsorted(
            self.category_ids, [self.verdicts[each] for each in labelled]
        )
        answers = self.answers.where(self.frames_of(self.answers.image) != ABSENT)
        return arrays.State(
            space=Space(self.groups.features),
            classes=len(self.category_ids),
            trusted=trusted,
            answers=replace(
                answers,
                image=self.rows_of(answers.image),
                proposed=np.searchsorted(self.category_ids, answers.proposed),
            ),
            settings=self.project.settings,
            seed=self.project.random_seed,
            last_round=self.last_round,
            rounds_done=self.last_round + 1 - self.project.first_round,
            answers_left=self._answers_left,
            expert_labels_left=self.budget.expert_labels_left,
            answer_price=self._answer_price,
            expert_price=self.budget.expert_price,
            referred=self.rows_of(self._referred),
            pending=self.rows_of(self._held),
            present=np.array(self._present, dtype=int),
            experts_only=self.rows_of(self._experts_only),
            blank_classes=np.flatnonzero(
                [self.statuses[each] == Status.EMPTY for each in self.category_ids]
            ),
            sizes=self.groups.sizes,
        )

    def _read_images(self) -> None:
        """A frame's key is its own id, or a negative number that its group shares."""
        fields = "pk", "subject_sha256", "group", "burst", "experts_only"
        images = self.project.images.order_by("pk").values_list(*fields)
        numbers: dict[object, int] = {}
        ids, digests, keys, self._experts_only = [], [], [], []
        for pk, digest, group, burst, experts_only in images.iterator(_READ_AT_ONCE):
            name = ("group", group) if group else burst
            ids.append(pk)
            digests.append(digest)
            keys.append(numbers.setdefault(name, ~len(numbers)) if name else pk)
            if experts_only:
                self._experts_only.append(pk)
        all_ids, all_keys = np.array(ids), np.array(keys)
        self.set_aside = self._set_aside(all_ids, all_keys)
        takes_part = ~np.isin(all_ids, list(self.set_aside))
        self.frame_ids, self._keys = all_ids[takes_part], all_keys[takes_part]
        self.digests: list[str] = list(compress(digests, takes_part.tolist()))

    def _set_aside(self, ids: Ints, keys: Ints) -> dict[int, int]:
        """The unknown and unidentifiable, with their groups unless an expert named a frame."""

        def among(chosen: Bools) -> Iterable[tuple[int, int]]:
            return zip(ids[chosen].tolist(), keys[chosen].tolist(), strict=True)

        has_verdict = np.isin(ids, list(self.verdicts))
        of_group: dict[int, int] = {}
        for image, key in among(has_verdict):
            is_named = key in of_group and self.statuses[of_group[key]].is_learnt
            if self.statuses[self.verdicts[image]] != Status.EMPTY and not is_named:
                of_group[key] = self.verdicts[image]
        said = {
            image: self.verdicts.get(image) or of_group[key]
            for image, key in among(has_verdict | np.isin(keys, list(of_group)))
        }
        return {image: each for image, each in said.items() if not self.statuses[each].is_learnt}

    def _grouped(self, features: Source) -> Groups:
        """A frame leaves its group if an expert called it empty, or not what its fellows are."""
        keys = self._keys.copy()
        class_of: dict[int, int] = {}
        for frame in np.flatnonzero(self.has_verdict):
            verdict = self.verdicts[self.frame_ids[frame]]
            is_empty = self.statuses[verdict] == Status.EMPTY
            if is_empty or class_of.setdefault(keys[frame], verdict) != verdict:
                keys[frame] = self.frame_ids[frame]
        _, first, group = np.unique(keys, return_index=True, return_inverse=True)
        return Groups.of(features, first[group], self.has_verdict)


def _expert_changes(project: Project) -> tuple[int, object]:
    """Quick to read, and different whenever the trusted labels may be."""
    marks = project.verdicts.aggregate(Count("pk"), Count("withdrawn_at"))
    return Project.objects.values_list("facts_version", flat=True).get(pk=project.pk), marks


def _last_whole_round(project: Project) -> int:
    """One whose job died while writing its questions is planned again, under the same number."""
    if (latest := schedule.latest_round(project)) is None:
        return 0
    return latest.number - (latest.overlap == latest.size and latest.number >= project.first_round)


def _answers(project: Project, category_ids: set[int]) -> tuple[Ints, arrays.Answers]:
    """The ids of those that count, and their columns, which hold the database's ids.

    A "disagree" between classes that are now one says nothing. Nor does a worker's second answer on
    the same image and class, which a late one can bring about.
    """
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
    given = (
        (answer, proposed, image, now, worker, _VALUES[value], number)
        for answer, image, proposed, worker, value, number in rows.iterator(_READ_AT_ONCE)
        if (now := merged.get(proposed, proposed)) in category_ids
    )
    ids, asked, *columns = np.fromiter(given, np.dtype((np.int64, 7))).T
    answers = arrays.Answers(*columns)
    answers.value[np.isin(ids, list(void))] = arrays.DONT_KNOW
    judged = np.column_stack([answers.image, asked, answers.worker])
    is_first = np.zeros(len(ids), bool)
    is_first[np.unique(judged, axis=0, return_index=True)[1]] = True
    return ids[is_first], answers.where(is_first)


def _held_images(project: Project) -> list[int]:
    held = queue.verifying(project).filter(state=Question.State.HELD)
    return [
        *held.values_list("image", flat=True),
        *supply.unconfirmed(project).filter(grid=None).values_list("image", flat=True),
    ]
