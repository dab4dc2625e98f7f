from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from annotation.channels import link
from annotation.management.base import PoserCommand, add_device_option
from annotation.models import Project
from annotation.services import installation
from poser_site.supervisor import ALL_ROLES, Site


class Command(PoserCommand):
    help = "Run the site and its workers, until Ctrl-C."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument(
            "--host", default="127.0.0.1", help="0.0.0.0 lets in others on your network"
        )
        parser.add_argument(
            "--public-url",
            default=settings.POSER_PUBLIC_URL,
            help="the address that others reach the site by",
        )
        parser.add_argument(
            "--dashboard-url",
            default=settings.POSER_DASHBOARD_URL,
            help="another for researchers and experts, if the public one is for workers alone",
        )
        parser.add_argument(
            "--role",
            action="append",
            choices=ALL_ROLES,
            help="run only this part, beside other machines; repeatable",
        )
        add_device_option(parser)

    def handle(self, **options: Any) -> None:
        with self.site(options) as site:
            if "web" in (options["role"] or ALL_ROLES):
                url = installation.site_url()
                self.stdout.write(f"Poser serves {settings.POSER_HOME} at {url}")
                self.print_links(list(Project.objects.filter(state__in=Project.ACTIVE_STATES)))
            site.run()

    def site(self, options: dict[str, Any]) -> Site:
        named = ("host", "port", "public_url", "dashboard_url", "device")
        return Site(options["role"] or ALL_ROLES, **{name: options[name] for name in named})

    def print_links(self, projects: list[Project]) -> None:
        for project in projects:
            self.stdout.write(f"  Answer questions ({project}): {link.invite_url(project)}")
        task = "Sign in" if installation.owner().has_usable_password() else "Set up your account"
        self.stdout.write(f"  {task} (private, works once): {installation.sign_in_url()}")
        self.stdout.write("Ctrl-C stops it.")
        self.stdout.flush()
