import secrets
from dataclasses import fields
from typing import TYPE_CHECKING

from django.core.validators import MaxValueValidator, MinValueValidator, URLValidator
from django.db import models

from training.settings import DEFAULT_STRATEGY, MAX_GROUP_SIZE, STRATEGY_NAMES, Settings

if TYPE_CHECKING:
    from annotation.models.labels import Classifier


DEFAULT_CONSENT = (
    "The researchers may keep and use my answers, the time each took, and any name that I give. "
    "I can stop at any time."
)


def new_invite() -> str:
    return secrets.token_hex(12)


def new_random_seed() -> int:
    return secrets.randbits(31)


class Project(models.Model):
    class State(models.TextChoices):
        DRAFT = "draft"
        PREPARING = "preparing"
        RUNNING = "running"
        PAUSED = "paused"
        FINISHED = "finished"
        FAILED = "failed"
        DELETED = "deleted"  # nobody sees it, and a job is removing its rows and files

    class Outline(models.TextChoices):
        SHARED = "shared", "What the classes share (the paper's)"
        SEPARATING = "separating", "What separates the classes"
        NONE = "none", "No outline"

    ACTIVE_STATES = (State.PREPARING, State.RUNNING)

    name = models.CharField(max_length=100, unique=True)
    state = models.CharField(max_length=10, choices=State, default=State.DRAFT)
    reason = models.TextField(blank=True, help_text="Why it finished or failed.")
    is_labelling = models.BooleanField(
        default=True, help_text="If not, it runs for its detectors alone."
    )
    labels_lack_money = models.BooleanField(
        default=False, help_text="They stopped for that alone, and go on when there is more."
    )
    invite = models.CharField(max_length=64, unique=True, default=new_invite)
    noun = models.CharField(
        max_length=40, default="specimen", help_text="What one image shows: bird, pollen grain."
    )
    consent_text = models.TextField(max_length=20_000, default=DEFAULT_CONSENT)
    participant_parameter = models.CharField(
        max_length=50,
        blank=True,
        help_text="The name in the invite link's URL that holds a worker's id.",
    )
    completion_code = models.CharField(max_length=100, blank=True)
    completion_url = models.CharField(
        max_length=1000,
        blank=True,
        validators=[URLValidator(["http", "https"])],
        help_text="{id} stands for the worker's id.",
    )
    questions_per_visit = models.PositiveSmallIntegerField(
        default=20,
        validators=[MinValueValidator(4), MaxValueValidator(10_000)],
        help_text="Before the completion code or URL.",
    )
    strategy = models.CharField(
        max_length=20, choices=[(name, name) for name in STRATEGY_NAMES], default=DEFAULT_STRATEGY
    )
    backbones = models.JSONField(
        default=list, blank=True, help_text="timm names or weights folders; empty for the default."
    )
    threshold = models.FloatField(
        default=Settings.threshold,
        validators=[MinValueValidator(0), MaxValueValidator(1)],
        help_text="θ: ssl-hf asks about an image only above this confidence.",
    )
    group_size = models.PositiveSmallIntegerField(
        default=Settings.group_size,
        validators=[MinValueValidator(1), MaxValueValidator(MAX_GROUP_SIZE)],
        help_text="K: the images in Group A, and in Group B.",
    )
    max_rounds = models.PositiveSmallIntegerField(
        default=Settings.max_rounds,
        validators=[MinValueValidator(1)],
        help_text="τ: ssl-hf stops after this many rounds.",
    )
    target_accuracy = models.FloatField(
        null=True,
        blank=True,
        validators=[MinValueValidator(0), MaxValueValidator(1)],
        help_text="adaptive stops when its own estimate of the labels' accuracy reaches this.",
    )
    balanced = models.BooleanField(
        default=Settings.balanced, help_text="adaptive cares equally for every class, however rare."
    )
    flag_unknowns = models.BooleanField(
        default=Settings.flag_unknowns, help_text="adaptive flags images of none of the classes."
    )
    burst_gap = models.FloatField(default=0, help_text="Seconds; zero ties no captures together.")
    facts_version = models.PositiveIntegerField(
        default=0, help_text="Counts the changes that add no evidence, such as a merge."
    )
    analysis_due_at = models.DateTimeField(null=True, blank=True)
    own_columns = models.JSONField(
        default=list, blank=True, help_text="In order, which PostgreSQL's JSON does not keep."
    )
    listed_cores = models.JSONField(default=list, blank=True, help_text="Of the unknown clusters.")
    show_class_names = models.BooleanField(default=False)
    show_group_b = models.BooleanField("show Group B", default=True)
    outline = models.CharField(max_length=10, choices=Outline, default=Outline.SHARED)
    first_round = models.PositiveIntegerField(
        default=1, help_text="Starting a finished project again counts rounds anew from here."
    )
    random_seed = models.PositiveIntegerField(default=new_random_seed)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name

    @property
    def latest_classifier(self) -> "Classifier | None":
        return self.classifiers.filter(is_for_gold=False).order_by("pk").last()

    @property
    def settings(self) -> Settings:
        return Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})
