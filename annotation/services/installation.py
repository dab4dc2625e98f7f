"""What belongs to the installation and to no project: its database, owner and address."""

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

OWNER_NAME = "owner"
DEFAULT_URL = "http://127.0.0.1:8000"


def ensure_database() -> None:
    with FileLock(settings.POSER_HOME / "migrate.lock"):
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0, interactive=False)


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
    return site_url() + reverse("sign-in", args=[default_token_generator.make_token(owner())])


def serve_lock_file() -> Path:
    return settings.POSER_HOME / "serve.lock"


def is_served() -> bool:
    try:
        with FileLock(serve_lock_file(), timeout=0):
            return False
    except Timeout:
        return True


def site_url() -> str:
    """Where the site was last served, so that other commands print links that work."""
    return _url_file().read_text() if _url_file().exists() else DEFAULT_URL


def remember_site_url(url: str) -> None:
    _url_file().write_text(url)


def _url_file() -> Path:
    return settings.POSER_HOME / "site_url"
