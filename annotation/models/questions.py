import uuid

from django.db import models
from django.db.models import Q

from annotation.models.detectors import Grid
from annotation.models.images import Category, Image
from annotation.models.labels import Classifier
from annotation.models.projects import Project


class Round(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="rounds")
    number = models.PositiveIntegerField()
    size = models.PositiveIntegerField()
    overlap = models.PositiveIntegerField(
        default=0, help_text="The next round is planned when this many are unclaimed."
    )
    is_closing = models.BooleanField(
        default=False, help_text="Nothing follows unless the answers still out change that."
    )
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "number"], name="round_runs_once")
        ]

    def __str__(self) -> str:
        return f"Round {self.number}"


class Question(models.Model):
    """What one worker is shown, kept as it was shown."""

    class Kind(models.TextChoices):
        VERIFY = "verify"
        GRID = "grid"  # it has a grid, and no image, class or groups

    class Purpose(models.TextChoices):
        REAL = "real"
        GOLD = "gold"
        PRACTICE = "practice"

    class State(models.TextChoices):
        PLANNED = "planned"  # its outline is still to be drawn
        TEMPLATE = "template"  # gold or practice, copied for each worker who gets it
        PRACTICE = "practice"  # such a copy, which is in no queue and is no evidence
        PREVIEW = "preview"  # shown to researchers only
        OPEN = "open"
        HELD = "held"
        ANSWERED = "answered"
        WITHDRAWN = "withdrawn"

    UNCLAIMED = (State.PLANNED, State.OPEN)
    UNANSWERED = (*UNCLAIMED, State.HELD)

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    project = models.ForeignKey(Project, models.CASCADE, related_name="questions", db_index=False)
    round = models.ForeignKey(Round, models.CASCADE, related_name="questions", null=True)
    classifier = models.ForeignKey(Classifier, models.RESTRICT, related_name="questions", null=True)
    grid = models.ForeignKey(Grid, models.CASCADE, related_name="questions", null=True)
    position = models.PositiveIntegerField()
    kind = models.CharField(max_length=10, choices=Kind, default=Kind.VERIFY)
    purpose = models.CharField(max_length=10, choices=Purpose, default=Purpose.REAL)
    state = models.CharField(max_length=10, choices=State, default=State.PLANNED)
    image = models.ForeignKey(Image, models.CASCADE, related_name="questions", null=True)
    proposed = models.ForeignKey(Category, models.RESTRICT, related_name="+", null=True)
    confidence = models.FloatField(null=True)
    is_right = models.BooleanField(null=True, help_text="Of the proposal, in gold and practice.")
    rivals = models.JSONField(default=list, help_text="The class of each image in Group B.")
    group_a = models.JSONField(default=list)
    group_b = models.JSONField(default=list)
    shows_names = models.BooleanField(default=False)
    outline = models.JSONField(
        default=list, help_text="Polygons, in fractions of the query's sides."
    )

    class Meta:
        indexes = [models.Index(fields=["project", "state", "position"], name="question_queue")]
        constraints = [
            models.CheckConstraint(
                name="a_grid_or_a_proposal",
                condition=Q(kind="grid", grid__isnull=False)
                | Q(kind="verify", image__isnull=False, proposed__isnull=False),
            )
        ]

    def __str__(self) -> str:
        return str(self.id)

    @property
    def shown_image_ids(self) -> list[int]:
        return [self.image_id, *self.group_a, *self.group_b] if self.image_id else []
