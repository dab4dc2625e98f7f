"""The labels that a fit gives to the images that have no expert's, and writing them."""

import hashlib
from collections.abc import Iterator
from itertools import islice

import numpy as np

from annotation.models import Classifier, Label, Status
from annotation.services import batches, evidence
from training import inspection
from training.arrays import Bools, Floats, Ints
from training.classifier import NO_LABEL
from training.state import Beliefs
from training.streaming import in_parts, is_large

# A burst shares one label, but the animal may have left some frames: those this surely empty.
_SURELY_EMPTY = 0.9
# In a large project a label is rewritten only if its chance moved this far, or it has a new rival.
_MOVED, _RIVALS_CHANCE = 0.01, 0.05
_NO_CATEGORY = 0
_FIELDS = ("project", "image", "category", "status", "confidence", "source", "candidates", "doubt")
_UNLESS_EXPERTS = (
    "ON CONFLICT (image_id) DO UPDATE SET category_id = excluded.category_id, "
    + ", ".join(f"{name} = excluded.{name}" for name in _FIELDS[3:])
    + f" WHERE {Label._meta.db_table}.source <> '{Label.Source.EXPERT}'"
)
_READ_AT_ONCE = 20_000

Row = tuple[object, ...]


def save(rows: list[Row]) -> None:
    """An expert may have spoken while the strategy thought, and that label stays."""
    batches.insert(Label, _FIELDS, rows, _UNLESS_EXPERTS)


class Guesses:
    """Its arrays follow the snapshot's frames."""

    def __init__(self, snapshot: evidence.Snapshot, beliefs: Beliefs) -> None:
        self._snapshot, self._likeliest = snapshot, beliefs.likeliest
        state, rows = snapshot.state, snapshot.groups.row_of
        self._ids = np.array(snapshot.category_ids)
        classes, self._confidence = beliefs.labels[rows], beliefs.confidence[rows].astype(float)
        for blank in state.blank_classes:
            frames, chance = _surely_of(blank, snapshot, beliefs)
            classes[frames], self._confidence[frames] = blank, chance
        self._category = np.where(classes == NO_LABEL, _NO_CATEGORY, self._ids[classes])
        self._by_crowd = np.isin(rows, state.answers.votes.image) & ~state.is_trusted[rows]
        # One frame stands for its group.
        is_shown = snapshot.groups.shown[rows] == np.arange(len(rows))
        self._doubt = np.where(is_shown, inspection.doubt(state, beliefs)[rows], np.nan)
        self._statuses = {_NO_CATEGORY: Status.UNKNOWN.value} | {
            category: status.value for category, status in snapshot.statuses.items()
        }

    @property
    def digest(self) -> str:
        """Of every image's class, an expert's included."""
        snapshot = self._snapshot
        categories = (each or None for each in self._category.tolist())
        given = dict(zip(snapshot.frame_ids.tolist(), categories, strict=True))
        given |= snapshot.set_aside | snapshot.verdicts
        return hashlib.sha256(repr(sorted(given.items())).encode()).hexdigest()

    def to_write(self) -> Iterator[Row]:
        snapshot, project = self._snapshot, self._snapshot.project.pk
        is_due = ~snapshot.has_verdict
        if is_large(len(is_due)) and not self._has_lost_a_class():
            is_due &= ~self._is_stored()
        for image in snapshot.set_aside.keys() - snapshot.verdicts.keys():
            category, source = snapshot.set_aside[image], Label.Source.MODEL.value
            yield project, image, category, self._statuses[category], 1, source, "[]", None
        due = np.flatnonzero(is_due)
        # Class by class, a batch changes the fewest pages of the table and its indexes.
        for frames in in_parts(due[np.lexsort((self._confidence[due], self._category[due]))], 1):
            yield from self._rows(frames)

    def _rows(self, frames: Ints) -> Iterator[Row]:
        rows, project = self._snapshot.groups.row_of[frames], self._snapshot.project.pk
        classes, chances = self._likeliest.at(rows)
        pairs = np.stack([self._ids[classes], chances], axis=2)
        as_json = f"[{', '.join(['[%d, %.3f]'] * classes.shape[1])}]"
        sources = Label.Source.MODEL.value, Label.Source.CROWD.value
        columns = self._category, self._confidence, self._by_crowd, self._doubt
        for image, category, confidence, by_crowd, doubt, candidates in zip(
            self._snapshot.frame_ids[frames].tolist(),
            *(each[frames].tolist() for each in columns),
            pairs.reshape(len(frames), 2 * classes.shape[1]).tolist(),
            strict=True,
        ):
            yield (
                project,
                image,
                category or None,
                self._statuses[category],
                confidence,
                sources[by_crowd],
                as_json % tuple(candidates),
                doubt if doubt >= 0 else None,
            )

    def _has_lost_a_class(self) -> bool:
        """Since the last whole fit. If so, any stored label may list it among its candidates."""
        fits = self._snapshot.project.classifiers.filter(is_for_gold=False).order_by("-pk")
        whole = fits.exclude(evidence__in=[Classifier.WRITING, Classifier.STOPPED]).first()
        known = fits.filter(pk__gte=whole.pk if whole else 0).values_list("category_ids", flat=True)
        return not all(set(each) <= set(self._snapshot.category_ids) for each in known)

    def _is_stored(self) -> Bools:
        """Whether each frame has a label already that says much the same."""
        snapshot, is_stored = self._snapshot, np.zeros(len(self._category), bool)
        stored = Label.objects.filter(image__project=snapshot.project).values_list(
            "image", "category", "confidence", "doubt", "candidates__1__0", "source"
        )
        waiting = stored.iterator(_READ_AT_ONCE)
        while part := list(islice(waiting, _READ_AT_ONCE)):
            *numbers, sources = zip(*part, strict=True)
            image, category, confidence, doubt, rival = np.array(numbers, float)
            frames = snapshot.frames_of(image.astype(int))
            rows = snapshot.groups.row_of[frames]
            is_alike = (
                (np.nan_to_num(category) == self._category[frames])
                & (np.equal(sources, Label.Source.CROWD.value) == self._by_crowd[frames])
                & (abs(confidence - self._confidence[frames]) <= _MOVED)
                & np.isclose(doubt, self._doubt[frames], _MOVED, _MOVED, equal_nan=True)
                & (
                    (rival == self._ids[self._likeliest.classes[rows, 1]])
                    | (self._likeliest.chances[rows, 1] < _RIVALS_CHANCE)
                )
            )
            is_stored[frames[is_alike & (frames != evidence.ABSENT)]] = True
        return is_stored


def _surely_of(blank: int, snapshot: evidence.Snapshot, beliefs: Beliefs) -> tuple[Ints, Floats]:
    """The frames of groups that are, on their own, of a blank class."""
    groups = snapshot.groups
    frames = np.flatnonzero(groups.sizes[groups.row_of] > 1)
    chance = beliefs.head.table(snapshot.frame_features.embeddings)[
        frames, np.full(len(frames), blank)
    ]
    return frames[chance > _SURELY_EMPTY], chance[chance > _SURELY_EMPTY]
