"""Who belongs to a project, and the links that let them in."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from annotation.models import Invitation, Membership, Project, Role
from annotation.services import access, installation, tokens
from training.errors import PoserError

INVITATION_DAYS = 14


def invite(project: Project, inviter: User, role: str, note: str) -> tuple[Invitation, str]:
    """The link cannot be shown again."""
    token = tokens.new()
    invitation = project.invitations.create(
        token_hash=tokens.hashed(token),
        role=role,
        note=note,
        inviter=inviter,
        expires_at=timezone.now() + timedelta(days=INVITATION_DAYS),
    )
    return invitation, installation.address().dashboard_url + reverse("invitation", args=[token])


def open_invitations() -> QuerySet[Invitation]:
    return Invitation.objects.filter(expires_at__gt=timezone.now()).order_by("pk")


def invitation_with(token: str) -> Invitation | None:
    return open_invitations().filter(token_hash=tokens.hashed(token)).first()


@transaction.atomic
def accept(invitation: Invitation, user: User) -> None:
    """It never lowers the role of someone who is a member already."""
    if not Invitation.objects.filter(pk=invitation.pk).delete()[0]:
        raise PoserError("This invitation has been used or revoked. Ask for a new one.")
    membership, _ = invitation.project.memberships.get_or_create(
        user=user, defaults={"role": invitation.role}
    )
    if not Role(membership.role).covers(invitation.role):
        membership.role = invitation.role
        membership.save()


@transaction.atomic
def set_role(membership: Membership, role: str | None) -> None:
    """No role removes the member. The links that they could no longer give are revoked."""
    project = membership.project
    owners = project.memberships.filter(role=Role.OWNER).exclude(pk=membership.pk)
    if membership.role == Role.OWNER != role and not owners.exists():
        raise PoserError("A project needs an owner. Make someone else an owner first.")
    allowed = [each for each in Role if role and Role(role).covers(access.role_to_manage(each))]
    project.invitations.filter(inviter=membership.user).exclude(role__in=allowed).delete()
    if role:
        membership.role = role
        membership.save()
    else:
        membership.delete()
