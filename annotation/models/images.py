from django.contrib.auth.models import User
from django.db import models
from django.db.models import Q

from annotation.models.projects import Project


class Status(models.TextChoices):
    """An expert gives any but the first by using its word as a label."""

    IDENTIFIED = "identified"
    UNKNOWN = "unknown"
    EMPTY = "empty"
    UNIDENTIFIABLE = "unidentifiable"

    @property
    def is_learnt(self) -> bool:
        return self in (Status.IDENTIFIED, Status.EMPTY)


class Image(models.Model):
    """One image's content, however many paths it was imported under."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="images")
    sha256 = models.CharField(max_length=64)
    subject_sha256 = models.CharField(
        max_length=64,
        db_index=True,
        help_text="What the model and workers see: the file, or its box cut out.",
    )
    box = models.JSONField(null=True, blank=True)
    group = models.TextField(blank=True, help_text="From the user's table. It overrides the burst.")
    burst = models.TextField(blank=True, help_text="From the capture times.")
    experts_only = models.BooleanField(default=False)
    captured_at = models.CharField(max_length=19, blank=True)
    latitude = models.FloatField(null=True, blank=True)
    longitude = models.FloatField(null=True, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "sha256"], name="one_per_content")
        ]

    def __str__(self) -> str:
        return self.sha256[:12]

    @classmethod
    def hidden_in(cls, project: Project) -> models.QuerySet["Image"]:
        """Those for experts only, with the rest of their groups."""
        own = project.images.filter(experts_only=True)
        in_group = Q(group__in=own.exclude(group="").values("group"))
        in_burst = Q(group="", burst__in=own.filter(group="").exclude(burst="").values("burst"))
        return project.images.filter(Q(experts_only=True) | in_group | in_burst)

    @property
    def first_path(self) -> str:
        return min(entry.path for entry in self.paths.all())


class ImagePath(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="paths")
    image = models.ForeignKey(Image, models.CASCADE, related_name="paths")
    path = models.TextField()
    extra = models.JSONField(default=dict, help_text="The user's own columns.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "path"], name="one_per_path")]

    def __str__(self) -> str:
        return self.path


class Category(models.Model):
    """A class. One that was merged stays, as another name for the class that took it in."""

    NAME_LENGTH = 200

    project = models.ForeignKey(Project, models.CASCADE, related_name="categories")
    name = models.CharField(max_length=NAME_LENGTH)
    merged_into = models.ForeignKey(
        "self", models.RESTRICT, null=True, blank=True, related_name="aliases"
    )
    merged_via = models.ForeignKey(
        "self",
        models.RESTRICT,
        null=True,
        blank=True,
        related_name="+",
        help_text="The first step of a chain of merges.",
    )

    class Meta:
        verbose_name = "class"
        verbose_name_plural = "classes"
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_per_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def status(self) -> Status:
        return Status(self.name) if self.name in Status.values else Status.IDENTIFIED


class Verdict(models.Model):
    """An expert's label. A correction is a new row, and an image's latest standing one counts."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="verdicts")
    image = models.ForeignKey(Image, models.CASCADE, related_name="verdicts")
    category = models.ForeignKey(Category, models.RESTRICT, related_name="verdicts")
    expert = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    ms = models.PositiveIntegerField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)
    withdrawn_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.image}: {self.category}"


class Referral(models.Model):
    """A request for an expert's label. Such images are doubtful ones, and no fair sample."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="referrals")
    image = models.OneToOneField(Image, models.CASCADE)
    rank = models.PositiveIntegerField(null=True, help_text="Empty once it is off the list.")
    cost = models.PositiveBigIntegerField(null=True, help_text="Empty until it is labelled.")

    def __str__(self) -> str:
        return f"Referral of {self.image}"


class Claim(models.Model):
    """An image that an expert has on screen or has passed over, so that no time is spent twice."""

    class Task(models.TextChoices):
        SEEDS = "seeds"
        REVIEW = "review"
        AUDIT = "audit"
        GRID = "grid"

    project = models.ForeignKey(Project, models.CASCADE, related_name="claims")
    image = models.ForeignKey(Image, models.CASCADE, related_name="+")
    expert = models.ForeignKey(User, models.CASCADE, related_name="+")
    task = models.CharField(max_length=10, choices=Task)
    held_until = models.DateTimeField(null=True, help_text="Empty if the expert passed it over.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["image", "expert", "task"], name="one_claim")
        ]

    def __str__(self) -> str:
        return f"Claim on {self.image}"
