"""A project's evidence as arrays for a strategy, with the way back to the database's ids."""

from functools import cached_property

import numpy as np
from django.db import transaction
from django.db.models import Max

from annotation.models import Answer, Budget, Project, Question
from annotation.services import backbones, schedule, seeds
from training import state as arrays
from training.classifier import NO_LABEL
from training.space import Space

_VALUES = {
    Answer.Value.AGREE.value: arrays.AGREE,
    Answer.Value.DISAGREE.value: arrays.DISAGREE,
    Answer.Value.IDK.value: arrays.DONT_KNOW,
}


def fingerprint(project: Project) -> str:
    """Evidence is only ever added, so the latest ids tell whether a fit is out of date."""
    tables = project.images, project.verdicts, project.answers
    latest = [table.aggregate(latest=Max("pk"))["latest"] for table in tables]
    return repr([*latest, project.strategy, backbones.in_use(project)])


class Snapshot:
    """Read in one transaction. Row numbers follow `image_ids`; class numbers `category_ids`."""

    @transaction.atomic
    def __init__(self, project: Project) -> None:
        self.project = project
        self.fingerprint = fingerprint(project)
        self.backbones = backbones.in_use(project)
        self.library = backbones.library(self.backbones)
        images = dict(project.images.order_by("pk").values_list("pk", "sha256"))
        self.image_ids, self.digests = list(images), list(images.values())
        self._trusted = seeds.trusted_labels(project)
        # A class whose seeds were all corrected away has nothing to show or learn from.
        self.category_ids = sorted(set(self._trusted.values()))
        self._answers = list(
            project.answers.filter(assignment__proposed__in=self.category_ids)
            .order_by("pk")
            .values_list(
                "assignment__image",
                "assignment__proposed",
                "assignment__worker",
                "value",
                "assignment__question__round__number",
            )
        )
        self._budget = Budget.objects.get(project=project)
        latest = schedule.latest_round(project)
        self.last_round = latest.number if latest else 0
        self._held = _held_images(project)
        self._last_answer = project.answers.aggregate(last=Max("pk", default=0))["last"]
        self._present = list(schedule.present_workers(project).values_list("pk", flat=True))
        self._referred = list(project.referrals.exclude(cost=None).values_list("image", flat=True))

    def images_asked_since(self) -> set[int]:
        """Workers go on while a strategy thinks."""
        answered = self.project.answers.filter(pk__gt=self._last_answer)
        return {*_held_images(self.project), *answered.values_list("assignment__image", flat=True)}

    @cached_property
    def state(self) -> arrays.State:
        """Every image's features must be in the library by now."""
        row = {image: number for number, image in enumerate(self.image_ids)}
        column = {category: number for number, category in enumerate(self.category_ids)}
        trusted = np.full(len(row), NO_LABEL)
        for image, category in self._trusted.items():
            trusted[row[image]] = column[category]
        return arrays.State(
            space=Space(self.library.load(self.digests)),
            classes=len(column),
            trusted=trusted,
            answers=arrays.Answers.of(
                arrays.Answer(row[image], column[proposed], worker, _VALUES[value], number)
                for image, proposed, worker, value, number in self._answers
            ),
            settings=self.project.settings,
            seed=self.project.random_seed,
            last_round=self.last_round,
            rounds_done=self.last_round + 1 - self.project.first_round,
            answers_left=self._budget.answers_left,
            expert_labels_left=self._budget.expert_labels_left,
            answer_price=self._budget.answer_price,
            expert_price=self._budget.expert_price,
            referred=np.array([row[image] for image in self._referred], dtype=int),
            present=np.array(self._present, dtype=int),
            pending=np.array([row[image] for image in self._held], dtype=int),
        )


def _held_images(project: Project) -> list[int]:
    held = project.questions.filter(state=Question.State.HELD)
    return list(held.values_list("image_id", flat=True))
