from django.db import models
from django.db.models import Q

from annotation.models.detectors import Grid
from annotation.models.images import Category, Image
from annotation.models.payments import Campaign, new_key
from annotation.models.projects import Project
from annotation.models.questions import Question


def pseudonym(worker_id: int) -> str:
    return f"worker-{worker_id}"


def place_of(remote_id: str) -> str:
    """What is paid once, however many people claim it: on MTurk, the HIT."""
    return remote_id.partition(":")[0]


class Worker(models.Model):
    LINK, PARTICIPANT_LENGTH = "link", 100

    project = models.ForeignKey(Project, models.CASCADE, related_name="workers")
    token_hash = models.CharField(max_length=64, unique=True)
    name = models.CharField(max_length=100, blank=True)
    channel = models.CharField(max_length=20, default=LINK)
    participant = models.CharField(
        max_length=PARTICIPANT_LENGTH, blank=True, help_text="Their id on the channel."
    )
    is_barred = models.BooleanField(default=False, help_text="They get no more paid tasks.")
    blocked_on = models.ForeignKey(Campaign, models.SET_NULL, null=True, related_name="+")
    consented_at = models.DateTimeField(auto_now_add=True)
    seen_at = models.DateTimeField()
    consent_text = models.TextField(blank=True)
    answered = models.PositiveIntegerField(default=0)
    agreed = models.PositiveIntegerField(default=0)
    disagreed = models.PositiveIntegerField(default=0)
    timed = models.PositiveIntegerField(default=0, help_text="The answers that `total_ms` covers.")
    total_ms = models.PositiveBigIntegerField(default=0)
    gold_asked = models.PositiveIntegerField(default=0)
    gold_right = models.PositiveIntegerField(default=0)
    hit_rate = models.FloatField(null=True, help_text="How often they agree with a right proposal.")
    false_alarm_rate = models.FloatField(null=True, help_text="And with a wrong one.")
    is_excluded = models.BooleanField(default=False, help_text="Their answers do not count.")
    erased_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["project", "seen_at"], name="workers_present")]
        constraints = [
            models.UniqueConstraint(
                fields=["project", "channel", "participant"],
                condition=~Q(channel="link") & ~Q(participant=""),
                name="one_person_one_worker",
            )
        ]

    def __str__(self) -> str:
        return self.name or self.pseudonym

    @property
    def pseudonym(self) -> str:
        return pseudonym(self.pk)

    @property
    def seconds_per_answer(self) -> float | None:
        return self.total_ms / self.timed / 1000 if self.timed else None


class Visit(models.Model):
    """One batch of questions, which ends in a payment, a code or a redirect."""

    worker = models.ForeignKey(Worker, models.CASCADE, related_name="visits")
    campaign = models.ForeignKey(Campaign, models.CASCADE, null=True, related_name="visits")
    remote_id = models.CharField(
        max_length=200, blank=True, help_text="MTurk passes one on to the next worker."
    )
    receipt = models.CharField(max_length=64, default=new_key)
    size = models.PositiveSmallIntegerField()
    is_confirmed = models.BooleanField(
        help_text="Until the marketplace vouches for it, its answers do not count."
    )
    is_over = models.BooleanField(
        default=False, help_text="It was handed in, returned or timed out."
    )
    is_last = models.BooleanField(
        default=False, help_text="Its worker gets no other task of this campaign."
    )
    started_at = models.DateTimeField(auto_now_add=True)
    waiting_since = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True, help_text="When the worker was told to hand it in.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["campaign", "remote_id", "worker"], name="visited_once")
        ]

    def __str__(self) -> str:
        return f"Visit {self.pk}"


class Assignment(models.Model):
    """One worker's lease on a question. While it is held, its price is reserved."""

    class State(models.TextChoices):
        HELD = "held"
        ANSWERED = "answered"
        RELEASED = "released"
        PRACTISING = "practising"  # free, and it never runs out
        PRACTISED = "practised"

    question = models.ForeignKey(Question, models.CASCADE, related_name="assignments")
    worker = models.ForeignKey(Worker, models.CASCADE, related_name="assignments", db_index=False)
    visit = models.ForeignKey(Visit, models.CASCADE, null=True, related_name="assignments")
    # Copied from the question, so that one index answers "has this worker judged it?".
    image = models.ForeignKey(Image, models.CASCADE, related_name="+", null=True)
    proposed = models.ForeignKey(Category, models.RESTRICT, related_name="+", null=True)
    grid = models.ForeignKey(Grid, models.CASCADE, related_name="+", null=True)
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
            models.Index(
                fields=["worker", "grid"], name="marked_by_worker", condition=Q(grid__isnull=False)
            ),
            models.Index(fields=["state", "expires_at"], name="leases_by_expiry"),
        ]

    def __str__(self) -> str:
        return f"Assignment {self.pk}"

    @classmethod
    def of(cls, question: Question, **fields: object) -> "Assignment":
        copied = {name: getattr(question, name) for name in ("image_id", "proposed_id", "grid_id")}
        return cls(question=question, **copied, **fields)


class Answer(models.Model):
    class Value(models.TextChoices):
        AGREE = "agree"
        DISAGREE = "disagree"
        IDK = "idk", "I don't know"
        MARKED = "marked", "Marked a grid"

    project = models.ForeignKey(Project, models.CASCADE, related_name="answers")
    assignment = models.OneToOneField(Assignment, models.CASCADE)
    value = models.CharField(max_length=8, choices=Value)
    clicked = models.JSONField(null=True, help_text="The places in a grid that do not match.")
    ms = models.PositiveIntegerField(null=True)
    cost = models.PositiveBigIntegerField()
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"Answer {self.pk}"

    @classmethod
    def counted(cls) -> models.QuerySet["Answer"]:
        """Those that are evidence: not an excluded worker's, nor of someone unconfirmed."""
        own = cls.objects.filter(assignment__worker__is_excluded=False)
        return own.exclude(assignment__visit__is_confirmed=False)


class Belief(models.Model):
    """What the first fit after an answer made of its image."""

    answer = models.OneToOneField(Answer, models.CASCADE, primary_key=True)
    in_proposed = models.FloatField()
    category = models.ForeignKey(Category, models.RESTRICT, null=True, related_name="+")
    confidence = models.FloatField()

    def __str__(self) -> str:
        return f"Belief after {self.answer}"


class Report(models.Model):
    """A worker's complaint about an image."""

    class Reason(models.TextChoices):
        UNCLEAR = "unclear", "Nothing can be made out"
        UPSETTING = "upsetting", "It is upsetting or offensive"
        PERSONAL = "personal", "It shows a person or private details"
        OTHER = "other", "Something else"

    project = models.ForeignKey(Project, models.CASCADE, related_name="reports")
    worker = models.ForeignKey(Worker, models.CASCADE, related_name="reports")
    image = models.ForeignKey(Image, models.CASCADE, related_name="reports")
    reason = models.CharField(max_length=10, choices=Reason)
    note = models.CharField(max_length=500, blank=True)
    is_open = models.BooleanField(default=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["worker", "image"], name="reported_once")]

    def __str__(self) -> str:
        return f"Report {self.pk}"
