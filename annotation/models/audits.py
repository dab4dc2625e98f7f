from django.contrib.auth.models import User
from django.db import models

from annotation.models.images import Image
from annotation.models.labels import Classifier
from annotation.models.projects import Project


class Audit(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="audits")
    classifier = models.ForeignKey(Classifier, models.RESTRICT, related_name="audits")
    is_stratified = models.BooleanField()
    population = models.JSONField(help_text="How many images had each label when it was drawn.")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"Audit {self.pk}"


class AuditItem(models.Model):
    audit = models.ForeignKey(Audit, models.CASCADE, related_name="items")
    image = models.ForeignKey(Image, models.CASCADE, related_name="+")
    label = models.TextField(help_text="As it stood when the sample was drawn.")
    weight = models.FloatField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["audit", "image"], name="drawn_once")]

    def __str__(self) -> str:
        return f"Audit item {self.pk}"


class AuditVerdict(models.Model):
    """Kept apart from the labels that it judges. An item's latest standing one counts."""

    item = models.ForeignKey(AuditItem, models.CASCADE, related_name="verdicts")
    label = models.TextField(blank=True, help_text="Blank for a skip.")
    expert = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    ms = models.PositiveIntegerField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)
    withdrawn_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"Audit verdict {self.pk}"
