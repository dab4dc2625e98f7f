"""What a strategy is given, and what it returns. Images and classes are row numbers here."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from training.arrays import Bools, Floats, Ints
from training.classifier import NO_LABEL
from training.head import Head
from training.money import DEFAULT_ANSWER_PRICE, DEFAULT_EXPERT_PRICE
from training.settings import Settings
from training.space import Space
from training.streaming import Likeliest, Table
from training.twins import later_twins

AGREE, DISAGREE, DONT_KNOW = 1, -1, 0


def _none() -> Ints:
    return np.zeros(0, int)


class Answer(NamedTuple):
    image: int
    proposed: int
    worker: int
    value: int
    round: int


@dataclass(frozen=True)
class Answers:
    """Columns, in the order that the answers came."""

    image: Ints
    proposed: Ints
    worker: Ints
    value: Ints
    round: Ints

    @classmethod
    def of(cls, answers: Iterable[Answer]) -> "Answers":
        return cls(*np.array(list(answers), dtype=np.int64).reshape(-1, len(Answer._fields)).T)

    def __len__(self) -> int:
        return len(self.image)

    def where(self, kept: Bools) -> "Answers":
        return Answers(*(column[kept] for column in vars(self).values()))

    @property
    def votes(self) -> "Answers":
        return self.where(self.value != DONT_KNOW)


@dataclass(frozen=True)
class State:
    space: Space
    classes: int
    trusted: Ints  # each image's expert label, or NO_LABEL
    answers: Answers
    settings: Settings
    seed: int
    last_round: int = 0
    rounds_done: int = 0  # since the latest start
    answers_left: int | None = None
    expert_labels_left: int = 0
    answer_price: int = DEFAULT_ANSWER_PRICE
    expert_price: int = DEFAULT_EXPERT_PRICE
    referred: Ints = field(default_factory=_none)  # labelled by an expert at the strategy's request
    pending: Ints = field(default_factory=_none)  # images being asked about now
    present: Ints = field(default_factory=_none)  # workers at work now, where that is known
    experts_only: Ints = field(default_factory=_none)  # images that the crowd must never see
    blank_classes: Ints = field(default_factory=_none)  # learnt, but never put to the crowd
    sizes: Ints | int = 1  # how many frames each image stands for

    @property
    def is_trusted(self) -> Bools:
        return self.trusted != NO_LABEL

    @property
    def is_seed(self) -> Bools:
        is_seed = self.is_trusted
        is_seed[self.referred] = False
        return is_seed

    @property
    def is_twin(self) -> Bools:
        return later_twins(self.space.joined, self.trusted)

    @property
    def is_only_label(self) -> Bools:
        """Without such an image its class cannot be predicted, which says nothing of a fit."""
        counts = np.bincount(self.trusted[self.is_trusted], minlength=self.classes)
        return self.is_trusted & (counts[self.trusted] == 1)

    @property
    def askable(self) -> Bools:
        askable = ~self.is_trusted
        askable[self.pending] = askable[self.referred] = False
        return askable

    @property
    def showable(self) -> Bools:
        showable = np.ones(len(self.trusted), bool)
        showable[self.experts_only] = False
        return showable

    def random(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, self.last_round, purpose])


@dataclass(frozen=True)
class Beliefs:
    head: Head
    probabilities: Table  # (images, classes): what proposals and rivals are drawn from
    prior: Table  # the same shape: the classifier alone, for an image that it was not told about
    labels: Ints  # NO_LABEL for an outsider
    confidence: Floats
    outside: Floats  # the chance of being of none of the classes
    exemplars: Ints  # the labels that Group A and Group B may show, or NO_LABEL
    likeliest: Likeliest  # by `probabilities`


@dataclass(frozen=True)
class Gold:
    """Questions whose answer is known, from a head that was fitted without their images."""

    images: Ints
    proposed: Ints
    head: Head
    probabilities: Floats  # a row for each of `images`


@dataclass(frozen=True)
class Plan:
    """Asks whether `images[i]` is of class `proposed[i]`, best first, or says why not."""

    images: Ints = field(default_factory=_none)
    proposed: Ints = field(default_factory=_none)
    for_experts: Ints = field(default_factory=_none)
    stop: str = ""
    gold: Gold | None = None
    overlap: float = 0  # the share of the round that may be unanswered when the next is planned


Believed = TypeVar("Believed", bound=Beliefs)


class Strategy(Protocol[Believed]):
    """A strategy keeps nothing between calls: all that it knows is in the state."""

    def believe(self, state: State) -> Believed: ...

    def plan(self, state: State, beliefs: Believed) -> Plan: ...
