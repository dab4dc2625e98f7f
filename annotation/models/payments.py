"""Paid work. Amounts here are whole cents of the marketplace account's currency."""

import secrets

from django.contrib.auth.models import User
from django.db import models
from django.db.models import F, Q

from annotation.models.projects import Project, new_invite


def new_key() -> str:
    return secrets.token_hex(16)


class Campaign(models.Model):
    """One offer on one marketplace. Its terms never change; other terms are another campaign."""

    class State(models.TextChoices):
        QUOTED = "quoted"  # nothing is published, or reserved
        LIVE = "live"
        STOPPING = "stopping"  # for good, but work that was begun is still paid
        CLOSED = "closed"

    OPEN_STATES = (State.LIVE, State.STOPPING)

    project = models.ForeignKey(Project, models.CASCADE, related_name="campaigns")
    channel = models.CharField(max_length=20)
    state = models.CharField(max_length=10, choices=State, default=State.QUOTED)
    key = models.CharField(max_length=64, unique=True, default=new_key, help_text="Never public.")
    invite = models.CharField(max_length=64, unique=True, default=new_invite)
    endpoint = models.CharField(max_length=500)
    url = models.CharField(max_length=500)
    reference = models.CharField(max_length=200, blank=True, help_text="The marketplace's own id.")

    title = models.CharField(max_length=128)
    description = models.CharField(max_length=2000)
    minutes = models.PositiveSmallIntegerField()
    questions = models.PositiveSmallIntegerField(
        help_text="In one task, practice and gold included."
    )
    currency = models.CharField(max_length=3)
    reward = models.PositiveIntegerField()
    price = models.PositiveIntegerField(help_text="Of one task, with fees.")
    at_once = models.PositiveSmallIntegerField(help_text="The most tasks on offer or under way.")
    qualifications = models.JSONField(default=dict)
    confirmed_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    confirmed_at = models.DateTimeField(null=True)

    budget = models.PositiveBigIntegerField()
    reserved = models.PositiveBigIntegerField(default=0)
    spent = models.PositiveBigIntegerField(default=0)
    overrun = models.PositiveBigIntegerField(
        default=0, help_text="Charged past the budget, by what Poser did not order."
    )
    places = models.PositiveIntegerField(default=0, help_text="Ever offered, or about to be.")
    places_held = models.PositiveIntegerField(default=0, help_text="Those with money reserved.")

    balance = models.BigIntegerField(null=True)
    on_sale = models.PositiveIntegerField(default=0)
    working = models.PositiveIntegerField(default=0)
    problem = models.TextField(blank=True)
    failures = models.PositiveIntegerField(default=0, help_text="Polls in a row that met one.")
    polled_at = models.DateTimeField(null=True)
    poll_at = models.DateTimeField(null=True, db_index=True)

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="cash_budget_is_a_hard_cap",
                condition=Q(budget__gte=F("reserved") + F("spent") - F("overrun")),
            ),
            models.UniqueConstraint(
                fields=["project", "channel"], condition=Q(state="live"), name="one_live_campaign"
            ),
        ]

    def __str__(self) -> str:
        return f"Campaign {self.pk} on {self.channel}"

    @property
    def available(self) -> int:
        return max(0, self.budget - self.reserved - self.spent)

    @property
    def hourly(self) -> int:
        return round(self.reward * 60 / self.minutes)


class Submission(models.Model):
    """A task as the marketplace lists it. What becomes of it is the marketplace's to say."""

    class Status(models.TextChoices):
        SUBMITTED = "submitted"
        APPROVED = "approved"
        REJECTED = "rejected"
        GONE = "gone", "Returned or timed out"

    class Decision(models.TextChoices):
        APPROVE = "approve"
        REJECT = "reject"

    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="submissions")
    remote_id = models.CharField(max_length=200)
    participant = models.CharField(max_length=100, blank=True)
    visit = models.OneToOneField("Visit", models.SET_NULL, null=True, related_name="handed_in")
    status = models.CharField(max_length=10, choices=Status)
    came_back = models.BooleanField(default=False, help_text="After it was returned or timed out.")
    decision = models.CharField(max_length=10, choices=Decision, blank=True)
    reason = models.TextField(blank=True, help_text="For a rejection.")
    doubt = models.TextField(blank=True, help_text="Why a researcher should look at it.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["campaign", "remote_id"], name="listed_once")
        ]

    def __str__(self) -> str:
        return f"Submission {self.pk}"


class Bonus(models.Model):
    class State(models.TextChoices):
        WANTED = "wanted"
        SENDING = "sending"  # stored before the request, which is never sent twice
        PAID = "paid"
        FAILED = "failed"
        UNKNOWN = "unknown"

    UNSETTLED = (State.WANTED, State.SENDING, State.UNKNOWN)

    submission = models.ForeignKey(Submission, models.CASCADE, related_name="bonuses")
    key = models.CharField(max_length=64, help_text="The caller's, so that asking twice pays once.")
    amount = models.PositiveIntegerField()
    price = models.PositiveIntegerField(help_text="With fees.")
    reason = models.CharField(max_length=1000)
    state = models.CharField(max_length=10, choices=State, default=State.WANTED)
    error = models.TextField(blank=True)
    sent_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name_plural = "bonuses"
        constraints = [models.UniqueConstraint(fields=["submission", "key"], name="asked_for_once")]

    def __str__(self) -> str:
        return f"Bonus {self.pk}"


class Entry(models.Model):
    """A line of the ledger. A campaign's `reserved` and `spent` are the sums of its lines."""

    class Kind(models.TextChoices):
        RESERVE = "reserve", "Reserved"
        RELEASE = "release", "Released"
        REWARD = "reward", "Task paid"
        BONUS = "bonus", "Bonus paid"
        CORRECTION = "correction", "Corrected to the marketplace's total"

    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="entries")
    kind = models.CharField(max_length=10, choices=Kind)
    reserved = models.BigIntegerField()
    spent = models.BigIntegerField()
    submission = models.ForeignKey(Submission, models.CASCADE, null=True, related_name="entries")
    bonus = models.ForeignKey(Bonus, models.CASCADE, null=True, related_name="entries")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        verbose_name_plural = "entries"
        constraints = [
            models.UniqueConstraint(
                fields=["submission"], condition=Q(kind="reward"), name="task_paid_once"
            ),
            models.UniqueConstraint(
                fields=["bonus"], condition=Q(kind="bonus"), name="bonus_paid_once"
            ),
        ]

    def __str__(self) -> str:
        return f"Entry {self.pk}"
