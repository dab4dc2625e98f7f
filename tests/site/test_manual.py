"""The manual names no command, option or page that is not there."""

import re
import shlex
from pathlib import Path

from django.core.management import get_commands, load_command_class

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def test_each_command_line_is_accepted():
    lines = [line for page in PAGES for line in re.findall(r"^poser (.*)", page.read_text(), re.M)]

    for line in lines:
        name, *arguments = shlex.split(line.partition(" > ")[0], comments=True)
        module = name.replace("-", "_")
        command = load_command_class(get_commands()[module], module)
        command.create_parser("poser", name).parse_args(arguments)
    assert len(lines) > 20


def test_each_link_leads_to_a_file_and_a_heading():
    for page in PAGES:
        for path, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if heading:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                anchors = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in titles]
                assert heading in anchors, (page, heading)
