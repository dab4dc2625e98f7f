from django.contrib.auth.models import User
from django.db import models

from annotation.models.projects import Project


class Role(models.TextChoices):
    """Each may do all that the next may. Workers have no account, only a token."""

    OWNER = "owner"
    RESEARCHER = "researcher"
    EXPERT = "expert"

    def covers(self, other: str) -> bool:
        return Role.values.index(self) <= Role.values.index(other)


class Membership(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=10, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="one_role")]

    def __str__(self) -> str:
        return f"{self.user}: {self.role}"


class Invitation(models.Model):
    """A link that makes one person a member. Taking or revoking it deletes it."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="invitations")
    token_hash = models.CharField(max_length=64, unique=True)
    role = models.CharField(max_length=10, choices=Role)
    note = models.CharField(max_length=100, blank=True, help_text="Whom it is for.")
    inviter = models.ForeignKey(User, models.CASCADE, related_name="+")
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Invitation {self.pk}"
