from django.contrib.auth.models import User
from django.db import models

from annotation.models.detectors import Attribute
from annotation.models.projects import Project


class Import(models.Model):
    """Files sent from a browser or a script, which wait in storage until a job takes them in."""

    class Kind(models.TextChoices):
        IMAGES = "images", "Images"
        FOLDERS = "folders", "Seeds in class folders"
        LABELS = "labels", "A table of labels"
        FACTS = "facts", "A table of groups, boxes or other columns"
        BACKGROUNDS = "backgrounds", "Images with none of the attributes"
        SEARCH = "search", "Images to run a detector on"

    class State(models.TextChoices):
        RECEIVING = "receiving"
        QUEUED = "queued"
        DONE = "done"
        FAILED = "failed"

    project = models.ForeignKey(Project, models.CASCADE, related_name="imports")
    sender = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    attribute = models.ForeignKey(
        Attribute, models.CASCADE, null=True, related_name="+", help_text="Of a search."
    )
    kind = models.CharField(max_length=20, choices=Kind, default=Kind.IMAGES)
    state = models.CharField(max_length=10, choices=State, default=State.RECEIVING, db_index=True)
    added = models.PositiveIntegerField(default=0)
    labelled = models.PositiveIntegerField(default=0)
    skipped = models.JSONField(default=list)
    note = models.TextField(blank=True)
    error = models.TextField(blank=True)
    updated_at = models.DateTimeField(auto_now=True)

    def __str__(self) -> str:
        return f"Import {self.pk}"


class Piece(models.Model):
    """A file, or a part of a large one. The user's path is never a name in storage."""

    batch = models.ForeignKey(Import, models.CASCADE, related_name="pieces")
    path = models.CharField(max_length=1000)
    offset = models.PositiveBigIntegerField()
    size = models.PositiveBigIntegerField()
    file = models.CharField(max_length=200)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["batch", "path", "offset"], name="sent_once")
        ]

    def __str__(self) -> str:
        return self.path
