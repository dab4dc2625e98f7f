"""What belongs to the installation and to no project: its database, owner and address."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.core.management import call_command
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.urls import reverse
from filelock import FileLock, Timeout
from rest_framework.authtoken.models import Token

from annotation import sql
from annotation.models import Address

OWNER_NAME = "owner"
_MIGRATING = int.from_bytes(b"migrate")


def ensure_database() -> None:
    with _migrating_alone():
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0, interactive=False)


@contextmanager
def _migrating_alone() -> Iterator[None]:
    if connection.vendor == "sqlite":
        with FileLock(settings.POSER_HOME / "migrate.lock"):
            yield
        return
    sql.run("SELECT pg_advisory_lock(%s)", _MIGRATING)
    try:
        yield
    finally:
        sql.run("SELECT pg_advisory_unlock(%s)", _MIGRATING)


def owner() -> User:
    """The first administrator, made without a password if there is none."""
    first = User.objects.filter(is_superuser=True, is_active=True).order_by("pk").first()
    return first or User.objects.create_superuser(OWNER_NAME)


def owner_token() -> str:
    return Token.objects.get_or_create(user=owner())[0].key


@transaction.atomic
def new_token(user: User) -> str:
    Token.objects.filter(user=user).delete()
    return Token.objects.create(user=user).key


def sign_in_url() -> str:
    """Signing in moves the owner's last login, which the token is made from: it works once."""
    return address().dashboard_url + reverse(
        "sign-in", args=[default_token_generator.make_token(owner())]
    )


def serve_lock_file() -> Path:
    return settings.POSER_HOME / "serve.lock"


def is_served_here() -> bool:
    try:
        with FileLock(serve_lock_file(), timeout=0):
            return False
    except Timeout:
        return True


def address() -> Address:
    return Address.objects.first() or Address()


def site_url() -> str:
    """The one that workers are sent to."""
    return address().public_url


def remember_site_url(url: str, dashboard_url: str = "") -> None:
    urls = {"public_url": url, "dashboard_url": dashboard_url or url}
    Address.objects.update_or_create(pk=1, defaults=urls)
