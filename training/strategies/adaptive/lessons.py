"""One step of self-training. It needs only sums, so the images pass through a few at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from training.arrays import Floats, Ints, members_of
from training.calibration import Calibration
from training.discriminant import Discriminant
from training.space import Space
from training.streaming import Streamed, Table, held_if_small, in_parts, in_threads

FOLDS = 10
Fits = list[tuple[Floats, Floats]]  # each backbone's weights and bias


def deal_folds(trusted: Ints) -> Ints:
    """Each image's. They are dealt class by class, so that no fold takes all of a class's seeds."""
    shuffled = np.random.default_rng(0).permutation(len(trusted))
    fold_of = np.empty(len(trusted), int)
    fold_of[shuffled[np.argsort(trusted[shuffled], kind="stable")]] = (
        np.arange(len(trusted)) % FOLDS
    )
    return fold_of


class Classroom:
    """The images that teach. Any image can be scored, by the folds that it is not in."""

    def __init__(
        self,
        space: Space,
        classes: int,
        weights: Floats,
        fold_of: Ints,
        rows: Ints,
        shrunk_for: int,
    ) -> None:
        self.space, self.classes, self.weights, self.fold_of = space, classes, weights, fold_of
        self._folds = [rows[each] for each in members_of(fold_of[rows], fold_of.max() + 1)]
        self.discriminants = [
            Discriminant(block, weights, self._folds, shrunk_for) for block in space.blocks
        ]

    def teach(self, posterior: Callable[[Ints], Floats], counted: Floats) -> "Lesson":
        """`counted` has a column of zeros and ones for each count of the classes that is wanted."""
        blocks = self.space.blocks

        def tally(fold: Ints) -> tuple[list[Floats], Floats, Floats]:
            sums = [np.zeros((self.classes, each.rows.shape[1]), np.float32) for each in blocks]
            counts = np.zeros(self.classes, np.float32)
            sizes = np.zeros((counted.shape[1], self.classes), np.float32)
            for rows in in_parts(fold, self.classes):
                chances = posterior(rows)
                labels = self.teaching_labels(chances, rows)
                for total, block in zip(sums, blocks, strict=True):
                    total += labels.T @ block.take(rows)
                counts += labels.sum(axis=0)
                sizes += counted[rows].T @ chances
            return sums, counts, sizes

        sums, counts, sizes = zip(*in_threads(tally, self._folds), strict=True)
        by_backbone = [np.array(each) for each in zip(*sums, strict=True)]
        return Lesson(self, posterior, by_backbone, np.array(counts), np.sum(sizes, axis=0))

    def teaching_labels(self, posterior: Floats, rows: Ints) -> Floats:
        """Each image with the weight that the discriminants' covariances gave it."""
        total = np.maximum(posterior.sum(axis=1, keepdims=True), 1e-30)
        return posterior * (self.weights[rows] / total)


@dataclass(frozen=True)
class Lesson:
    room: Classroom
    posterior: Callable[[Ints], Floats]  # what it was taught
    sums: list[Floats]  # (folds, classes, dimensions), for each backbone
    counts: Floats  # (folds, classes)
    sizes: Floats  # (counts that were wanted, classes)

    def fits(self, without: Ints) -> Fits:
        """From all the folds, less some images."""
        labels = self.room.teaching_labels(self.posterior(without), without)
        return [
            each.fit(sums, self.counts, without, labels)
            for each, sums in zip(self.room.discriminants, self.sums, strict=True)
        ]

    def out_of_fold(self) -> "OutOfFold":
        pairs = zip(self.room.discriminants, self.sums, strict=True)
        by_backbone = [each.out_of_fold(sums, self.counts) for each, sums in pairs]
        return OutOfFold(self.room, [list(each) for each in zip(*by_backbone, strict=True)])


@dataclass(frozen=True)
class OutOfFold:
    room: Classroom
    fits: list[Fits]  # for each fold, from the others

    def scores(self, rows: Ints) -> Floats:
        """(backbones, rows, classes)"""
        room, folds = self.room, self.room.fold_of[rows]
        if len(rows) and (folds == folds[0]).all():
            return room.space.scores(self.fits[folds[0]], rows)
        scores = np.empty((len(room.discriminants), len(rows), room.classes), np.float32)
        for fits, at in zip(self.fits, members_of(folds, len(self.fits)), strict=True):
            scores[:, at] = room.space.scores(fits, rows[at])
        return scores

    def prior(self, calibration: Calibration, log_prior: Floats) -> Table:
        def rows_of(rows: Ints) -> Floats:
            return calibration.probabilities(self.scores(rows), log_prior, rows)

        room = self.room
        shape = len(room.space), room.classes
        return held_if_small(Streamed(shape, rows_of, room.fold_of), room.classes)
