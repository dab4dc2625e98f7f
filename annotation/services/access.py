"""The one place that says who may do what, for pages, the API and files alike."""

from django.contrib.auth.models import AnonymousUser, User
from django.core.exceptions import PermissionDenied
from django.db.models import OuterRef, QuerySet, Subquery, Value
from django.http import Http404

from annotation.models import Membership, Project, Role

Visitor = User | AnonymousUser


def projects_of(user: Visitor, at_least: Role = Role.EXPERT) -> QuerySet[Project]:
    """Each has the user's `role` in it. An administrator owns every project."""
    living = Project.objects.exclude(state=Project.State.DELETED)
    if user.is_superuser:
        return living.annotate(role=Value(Role.OWNER.value))
    own = Membership.objects.filter(project=OuterRef("pk"), user__pk=user.pk or 0)
    enough = [role for role in Role if role.covers(at_least)]
    return living.annotate(role=Subquery(own.values("role"))).filter(role__in=enough)


def enter(user: Visitor, project_id: int, needed: Role) -> tuple[Project, Role]:
    """To someone outside it, a project does not exist."""
    project = projects_of(user).filter(pk=project_id).first()
    if project is None:
        raise Http404("There is no such project.")
    role = Role(vars(project)["role"])
    require(role, needed)
    return project, role


def require(role: Role, needed: Role) -> None:
    if not role.covers(needed):
        raise PermissionDenied(f"This is for the project's {needed}s.")


def role_to_manage(role: str) -> Role:
    """Who may give this role, or take it away."""
    return Role.RESEARCHER if role == Role.EXPERT else Role.OWNER


def may_create_projects(user: Visitor) -> bool:
    return user.is_superuser or projects_of(user, Role.RESEARCHER).exists()
