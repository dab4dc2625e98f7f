from django.db import models
from django.db.models import F, Q

from annotation.models.projects import Project
from training.money import DEFAULT_ANSWER_PRICE, DEFAULT_EXPERT_PRICE


class Budget(models.Model):
    """Amounts are millionths of a dollar. Every lease and answer locks this row first."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True)
    limit = models.PositiveBigIntegerField(null=True, blank=True)
    answer_price = models.PositiveBigIntegerField(default=DEFAULT_ANSWER_PRICE)
    reserved = models.PositiveBigIntegerField(default=0)
    spent = models.PositiveBigIntegerField(default=0)
    expert_limit = models.PositiveBigIntegerField(default=0)
    expert_price = models.PositiveBigIntegerField(default=DEFAULT_EXPERT_PRICE)
    expert_spent = models.PositiveBigIntegerField(default=0)

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="budget_is_a_hard_cap",
                condition=Q(limit=None) | Q(limit__gte=F("reserved") + F("spent")),
            ),
            models.CheckConstraint(
                name="expert_budget_is_a_hard_cap", condition=Q(expert_limit__gte=F("expert_spent"))
            ),
            models.CheckConstraint(
                name="prices_are_positive", condition=Q(answer_price__gt=0, expert_price__gt=0)
            ),
        ]

    def __str__(self) -> str:
        return f"Budget of {self.project}"

    @property
    def answers_left(self) -> int | None:
        """How many more questions may be handed out; None when there is no limit."""
        if self.limit is None:
            return None
        return (self.limit - self.reserved - self.spent) // self.answer_price

    @property
    def expert_labels_left(self) -> int:
        return (self.expert_limit - self.expert_spent) // self.expert_price
