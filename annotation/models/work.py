from django.db import models
from django.db.models import Q

from annotation.models.images import Category, Image
from annotation.models.projects import Project
from annotation.models.questions import Question


class Worker(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="workers")
    token_hash = models.CharField(max_length=64, unique=True)
    name = models.CharField(max_length=100, blank=True)
    consented_at = models.DateTimeField(auto_now_add=True)
    seen_at = models.DateTimeField()
    answered = models.PositiveIntegerField(default=0)

    class Meta:
        indexes = [models.Index(fields=["project", "seen_at"], name="workers_present")]

    def __str__(self) -> str:
        return self.name or f"Worker {self.pk}"


class Assignment(models.Model):
    """One worker's lease on a question. While it is held, its price is reserved."""

    class State(models.TextChoices):
        HELD = "held"
        ANSWERED = "answered"
        RELEASED = "released"

    question = models.ForeignKey(Question, models.CASCADE, related_name="assignments")
    worker = models.ForeignKey(Worker, models.CASCADE, related_name="assignments", db_index=False)
    # Copied from the question, so that one index answers "has this worker judged it?".
    image = models.ForeignKey(Image, models.CASCADE, related_name="+")
    proposed = models.ForeignKey(Category, models.RESTRICT, related_name="+")
    state = models.CharField(max_length=10, choices=State, default=State.HELD)
    price = models.PositiveBigIntegerField()
    expires_at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["question", "worker"], name="asked_once"),
            models.UniqueConstraint(
                fields=["question"], condition=Q(state="held"), name="one_holder"
            ),
        ]
        indexes = [
            models.Index(fields=["worker", "state"], name="leases_of_worker"),
            models.Index(fields=["worker", "image", "proposed"], name="judged_by_worker"),
            models.Index(fields=["state", "expires_at"], name="leases_by_expiry"),
        ]

    def __str__(self) -> str:
        return f"Assignment {self.pk}"


class Answer(models.Model):
    class Value(models.TextChoices):
        AGREE = "agree"
        DISAGREE = "disagree"
        IDK = "idk", "I don't know"

    project = models.ForeignKey(Project, models.CASCADE, related_name="answers")
    assignment = models.OneToOneField(Assignment, models.CASCADE)
    value = models.CharField(max_length=8, choices=Value)
    ms = models.PositiveIntegerField(null=True)
    cost = models.PositiveBigIntegerField()
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"Answer {self.pk}"
