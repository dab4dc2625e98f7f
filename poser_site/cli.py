"""The `poser` command: Django's management runner, with a help page of our own commands."""

import os
import sys
from importlib.metadata import version

HELP = """\
usage: poser COMMAND [OPTIONS]

  demo       Serve a project that is ready to answer
  serve      Run the site and its workers
  import     Add images and expert labels to a project
  start      Start or resume asking the crowd
  recruit    Pay for answers on Prolific or MTurk
  pause      Stop handing out questions
  status     Show a project's state and its invite link
  review     List the images most worth an expert's label
  fine-tune  Retrain a backbone on the project's labels
  unknowns   List images of none of the classes, and name a new class
  similar    List the images most like a given one
  audit      Measure the labels' accuracy on a random sample
  export     Write a label for every image
  predict    Run a project's classifier on new images
  detect     Run a part detector on new images
  simulate   Run the loop with a simulated crowd
  simulate-detector
             Grow a part detector with a simulated crowd
  compare    Plot simulated accuracy against dollars for every strategy
  token      Print the owner's API token
  backup     Copy the whole installation to a folder
  restore    Fill a new installation from a backup
  health     Check the database, the broker and the storage

'poser COMMAND --help' lists a command's options; 'poser help' adds Django's own commands.
Data is kept in $POSER_HOME (default: ~/.poser)."""


def main() -> None:
    arguments = sys.argv[1:]
    if arguments in ([], ["-h"], ["--help"]):
        print(HELP)
        return
    if arguments == ["--version"]:
        print(version("poser"))
        return

    if not arguments[0].startswith("-"):
        arguments[0] = arguments[0].replace("-", "_")  # a command is a module
    # Not setdefault: the shell may still point at another Django project.
    os.environ["DJANGO_SETTINGS_MODULE"] = "poser_site.settings"
    from django.core.management import execute_from_command_line

    try:
        execute_from_command_line(["poser", *arguments])
    except KeyboardInterrupt:
        sys.exit(130)
