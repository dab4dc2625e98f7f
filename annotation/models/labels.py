from django.db import models

from annotation.models.images import Category, Image, Status
from annotation.models.projects import Project


class Classifier(models.Model):
    """One fit. Its weights are a safetensors file in storage."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="classifiers")
    weights = models.CharField(max_length=200)
    backbones = models.JSONField()
    category_ids = models.JSONField(help_text="The class of each output.")
    evidence = models.TextField(help_text="Tells whether the evidence has changed since.")
    labels_digest = models.CharField(max_length=64, blank=True, help_text="Of the labels it gave.")
    is_for_gold = models.BooleanField(default=False, help_text="Fitted without its gold images.")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"Classifier {self.pk}"


class Label(models.Model):
    """Derived from the evidence, and replaced at every fit."""

    class Source(models.TextChoices):
        EXPERT = "expert"
        CROWD = "crowd"
        MODEL = "model"

    image = models.OneToOneField(Image, models.CASCADE, primary_key=True)
    category = models.ForeignKey(Category, models.RESTRICT, related_name="labels", null=True)
    status = models.CharField(max_length=14, choices=Status)
    confidence = models.FloatField()
    source = models.CharField(max_length=6, choices=Source)

    def __str__(self) -> str:
        return f"{self.image}: {self.category}"

    @classmethod
    def guessed_in(cls, project: Project) -> models.QuerySet["Label"]:
        """Those that no expert gave: what the model's estimate and an audit are both about."""
        return cls.objects.filter(image__project=project).exclude(source=cls.Source.EXPERT)
