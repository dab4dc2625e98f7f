"""Part and attribute detectors. Boxes are in whole pixels of the upright original."""

from typing import Any

from django.contrib.auth.models import User
from django.core.validators import MinValueValidator
from django.db import models

from annotation.models.images import Image
from annotation.models.projects import Project
from training.detectors.settings import DEFAULT_RULE, RULES, SMALLEST_GRID


class Attribute(models.Model):
    class State(models.TextChoices):
        DRAFT = "draft"
        RUNNING = "running"
        FINISHED = "finished"
        FAILED = "failed"

    project = models.ForeignKey(Project, models.CASCADE, related_name="attributes")
    name = models.CharField(max_length=200)
    state = models.CharField(max_length=10, choices=State, default=State.DRAFT)
    reason = models.TextField(blank=True, help_text="Why it finished or failed.")
    warning = models.TextField(blank=True, help_text="That it has stalled or drifted.")
    rule = models.CharField(
        max_length=20, choices=[(each, each) for each in RULES], default=DEFAULT_RULE
    )
    patch_limit = models.PositiveIntegerField(
        default=600,
        validators=[MinValueValidator(SMALLEST_GRID)],
        help_text="The most patches shown in all, checks and repeats included.",
    )
    first_step = models.PositiveIntegerField(
        default=0, help_text="Rounds are counted anew from here."
    )
    evidence = models.TextField(
        blank=True, help_text="What the stored detector and boxes are from."
    )
    wants_refit = models.BooleanField(default=False)
    worker_rates = models.JSONField(default=dict)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "name"], name="one_attribute_per_name")
        ]

    def __str__(self) -> str:
        return self.name


class Exemplar(models.Model):
    attribute = models.ForeignKey(Attribute, models.CASCADE, related_name="exemplars")
    image = models.ForeignKey(Image, models.CASCADE, related_name="+")
    pose = models.CharField(max_length=100, default="default")
    x = models.PositiveIntegerField()
    y = models.PositiveIntegerField()
    width = models.PositiveIntegerField()
    height = models.PositiveIntegerField()
    expert = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")

    def __str__(self) -> str:
        return f"Exemplar {self.pk}"

    @property
    def box(self) -> tuple[int, int, int, int]:
        return self.x, self.y, self.width, self.height


class Background(models.Model):
    """An image that shows none of the attributes. It gets no label, and is never searched."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="backgrounds")
    sha256 = models.CharField(max_length=64, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "sha256"], name="one_background")]

    def __str__(self) -> str:
        return self.sha256[:12]


class Step(models.Model):
    """One fit of a detector, and the round that it planned. A patch is [digest, x, y, w, h]."""

    attribute = models.ForeignKey(Attribute, models.CASCADE, related_name="steps")
    number = models.PositiveIntegerField(help_text="0 is from the exemplars alone.")
    exemplars = models.JSONField(help_text="As workers were shown them.")
    top = models.JSONField(help_text="[patch, score, pose], best first.")
    hard_negatives = models.JSONField(help_text="All that are known by now.")
    confirmed = models.PositiveIntegerField()
    patches_shown = models.PositiveIntegerField(help_text="Before it.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["attribute", "number"], name="step_runs_once")
        ]

    def __str__(self) -> str:
        return f"Step {self.number}"


class Grid(models.Model):
    """Each of its questions goes to another worker."""

    step = models.ForeignKey(Step, models.CASCADE, related_name="grids")
    tiles = models.JSONField(help_text="[patch, pose, whether a hidden check is a match].")
    workers = models.PositiveSmallIntegerField(help_text="None for practice.")

    def __str__(self) -> str:
        return f"Grid {self.pk}"

    @property
    def patches(self) -> list[Any]:
        """All that a worker sees: the exemplars, then the tiles."""
        return [*self.step.exemplars, *(tile[0] for tile in self.tiles)]
