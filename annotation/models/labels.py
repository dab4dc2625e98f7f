from django.db import models

from annotation.models.images import Category, Image, Status
from annotation.models.projects import Project


class Classifier(models.Model):
    """One fit. Its weights are a safetensors file in storage."""

    # In place of `evidence`, while its labels are being written, or if they never all were.
    WRITING, STOPPED = "writing", "stopped"

    project = models.ForeignKey(Project, models.CASCADE, related_name="classifiers")
    weights = models.CharField(max_length=200)
    backbones = models.JSONField()
    category_ids = models.JSONField(help_text="The class of each output.")
    evidence = models.TextField(help_text="Tells whether the evidence has changed since.")
    taken_at = models.DateTimeField(null=True, help_text="When it read the evidence.")
    labels_digest = models.CharField(max_length=64, blank=True, help_text="Of the labels it gave.")
    confusions = models.JSONField(default=list, help_text="The pairs that it mixes up most.")
    is_for_gold = models.BooleanField(default=False, help_text="Fitted without its gold images.")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"Classifier {self.pk}"

    @property
    def has_labels(self) -> bool:
        return self.evidence not in (self.WRITING, self.STOPPED)


class Label(models.Model):
    """Derived from the evidence: an expert's at once, and the rest at every fit."""

    class Source(models.TextChoices):
        EXPERT = "expert"
        CROWD = "crowd"
        MODEL = "model"

    image = models.OneToOneField(Image, models.CASCADE, primary_key=True)
    project = models.ForeignKey(Project, models.CASCADE, related_name="labels", db_index=False)
    category = models.ForeignKey(Category, models.RESTRICT, related_name="labels", null=True)
    status = models.CharField(max_length=14, choices=Status)
    confidence = models.FloatField()
    source = models.CharField(max_length=6, choices=Source)
    candidates = models.JSONField(default=list, help_text="The likeliest [class, chance] pairs.")
    doubt = models.FloatField(null=True, help_text="The wrong labels that an expert's would mend.")

    class Meta:
        indexes = [
            models.Index(fields=["project", "source", "category", "confidence"], name="tallies"),
            models.Index(
                fields=["project", "confidence", "source", "status", "category", "image"],
                name="gallery",
            ),
            models.Index(fields=["project", "doubt"], name="review_queue"),
        ]

    def __str__(self) -> str:
        return f"{self.image}: {self.category}"

    @classmethod
    def guessed_in(cls, project: Project) -> models.QuerySet["Label"]:
        """Those that no expert gave: what the model's estimate and an audit are both about."""
        return project.labels.filter(source__in=[cls.Source.CROWD, cls.Source.MODEL])

    @classmethod
    def trusted_in(cls, project: Project) -> models.QuerySet["Label"]:
        return project.labels.filter(source=cls.Source.EXPERT)


class Progress(models.Model):
    """Where a project stood at its last fit within a round. Round 0 is the seeds alone."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="progress")
    round = models.PositiveIntegerField()
    answers = models.PositiveIntegerField()
    spent = models.PositiveBigIntegerField()
    spent_pence = models.PositiveBigIntegerField(default=0, help_text="From accounts in pounds.")
    estimated_accuracy = models.FloatField(null=True)
    by_expert = models.PositiveIntegerField()
    by_crowd = models.PositiveIntegerField()
    sure = models.PositiveIntegerField()

    class Meta:
        verbose_name_plural = "progress"
        constraints = [models.UniqueConstraint(fields=["project", "round"], name="one_a_round")]

    def __str__(self) -> str:
        return f"After round {self.round}"


class Analysis(models.Model):
    """What pages show and could not work out in the time of a request. Images go by their ids."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True)
    evidence = models.TextField(blank=True)
    taken_at = models.DateTimeField(null=True, help_text="When it read the evidence.")
    starters = models.JSONField(default=list, help_text="A varied set to label first.")
    suspects = models.JSONField(default=list, help_text="[image, class, likelier class, chance]")
    duplicates = models.JSONField(default=list, help_text="Pairs of near-identical seeds.")
    clusters = models.JSONField(default=list, help_text="[size, typical images] of unknown ones.")

    class Meta:
        verbose_name_plural = "analyses"

    def __str__(self) -> str:
        return f"Analysis of {self.project}"
