from django.db import models
from django.db.models import Q

from annotation.models.projects import Project


class Job(models.Model):
    """Background work. This row is the truth: a message only says "look at job N"."""

    class Kind(models.TextChoices):
        FEATURES = "features"
        RETRAIN = "retrain"
        OUTLINES = "outlines"
        TUNING = "tuning"
        IMPORT = "import"
        ANALYSIS = "analysis"
        DELETION = "deletion"
        PAYMENTS = "payments"
        DETECTORS = "detectors"
        SEARCH = "search"
        HELP = "help"  # with a slice of another job's features

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"

    UNFINISHED = (State.QUEUED, State.RUNNING)
    # These run only while their project does, and it fails if they do.
    LOOP_KINDS = (Kind.FEATURES, Kind.RETRAIN, Kind.OUTLINES)
    # These need no model, so they never wait for the gpu queue.
    LIGHT_KINDS = (Kind.IMPORT, Kind.DELETION, Kind.PAYMENTS)

    project = models.ForeignKey(Project, models.CASCADE, related_name="jobs")
    kind = models.CharField(max_length=10, choices=Kind)
    part = models.PositiveIntegerField(default=0, help_text="Where a helper's slice starts.")
    state = models.CharField(max_length=10, choices=State, default=State.QUEUED, db_index=True)
    attempt = models.PositiveIntegerField(default=0, help_text="Only this run may publish.")
    deaths = models.PositiveIntegerField(default=0)
    heartbeat_at = models.DateTimeField(help_text="While queued: when its message was last sent.")
    done = models.PositiveIntegerField(default=0)
    total = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "kind", "part"],
                condition=Q(state__in=["queued", "running"]),
                name="one_unfinished_job",
            )
        ]

    def __str__(self) -> str:
        return f"{self.kind} job {self.pk}"
