"""The one place that says who may see a project."""

from django.contrib.auth.models import AnonymousUser, User
from django.db.models import QuerySet

from annotation.models import Project


def researched_by(user: User | AnonymousUser) -> QuerySet[Project]:
    return Project.objects.all() if user.is_superuser else Project.objects.none()
