from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from annotation.management.base import PoserCommand, add_device_option, add_json_option
from annotation.management.options import whole_number
from annotation.management.wording import audit_sentence, interval
from annotation.models import Project
from annotation.services import audits, labels, projects
from annotation.services.reading.rows import read_labels
from training.errors import PoserError


class Command(PoserCommand):
    help = "Draw a random sample for experts, take their verdicts, or show the measured accuracy."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("project")
        step = parser.add_mutually_exclusive_group()
        step.add_argument(
            "--size", type=whole_number(1), metavar="N", help="draw, and print the paths"
        )
        step.add_argument("--verdicts", type=Path, metavar="FILE", help="a table of path and label")
        parser.add_argument("--stratified", action="store_true", help="draw by predicted class")
        parser.add_argument(
            "--afresh",
            action="store_true",
            help="drop a stale sample whose verdicts are not all in",
        )
        add_device_option(parser)
        add_json_option(parser)

    def handle(self, **options: Any) -> None:
        project = projects.named(options["project"])
        if options["size"]:
            self._draw(project, options)
            return
        audit = audits.latest(project)
        if audit is None:
            raise PoserError(
                f"'{project}' has no audit. Draw one: poser audit {project} --size 100"
            )
        if options["verdicts"]:
            audits.record_verdicts(audit, read_labels(options["verdicts"]))
        labels.current_classifier(project, options["device"])
        report = audits.report(audit)
        if names := report["other_names"]:
            self.note(
                f"Not among the classes, so taken as 'unknown': {', '.join(names)}. "
                "Mend any typing slip and give the file again."
            )
        if options["json"]:
            self.print_json(report)
            return
        self.stdout.write(audit_sentence(report))
        for name, figures in report["classes"].items():
            shown = (
                figures
                if figures == "unaudited"
                else f"{interval(figures)} of {figures['audited']}"
            )
            self.stdout.write(f"  {name}: {shown}")

    def _draw(self, project: Project, options: dict[str, Any]) -> None:
        before = audits.latest(project)
        labels.current_classifier(project, options["device"])
        audit = audits.draw(
            project,
            options["size"],
            stratified=options["stratified"],
            afresh=options["afresh"],
        )
        paths = audits.paths(audit)
        if audit == before:
            why = (
                "Its labels have changed since; --afresh draws anew."
                if audits.is_stale(audit)
                else "The same labels are sampled only once."
            )
            self.note(f"This is the sample of {len(paths)} that was drawn before. {why}")
        elif before:
            self.note("The labels have changed, so this is a new sample. It replaces the last.")
        if audit != before and project.state in Project.ACTIVE_STATES:
            self.note("The project is running, so its next answers will make this audit stale.")
        if options["json"]:
            self.print_json({"paths": paths})
        else:
            self.stdout.write("\n".join(paths))
