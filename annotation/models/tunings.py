from django.db import models

from annotation.models.projects import Project


class Tuning(models.Model):
    """One try at fine-tuning. The latest that was kept adds its backbone to the project's."""

    class Result(models.TextChoices):
        PENDING = "pending"
        KEPT = "kept"
        DISCARDED = "discarded"
        FAILED = "failed"

    project = models.ForeignKey(Project, models.CASCADE, related_name="tunings")
    result = models.CharField(max_length=10, choices=Result, default=Result.PENDING)
    backbone = models.CharField(max_length=200, blank=True)
    account = models.TextField(blank=True, help_text="How it scored, or why it failed.")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"Tuning {self.pk}"
