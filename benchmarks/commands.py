"""The time and peak memory of each command, on a project that `benchmarks.rounds` has made.

python -m benchmarks.commands HOME [--only WORD ...]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMANDS = [
    "--help",
    "status large",
    "export large --output labels.csv",
    "export large --format jsonl --output labels.jsonl",
    "export large --format answers --output answers.csv",
    "export large --format classifier --output classifier.safetensors",
    "review large",
    "similar large card-0/IMG_7.jpg",
    "unknowns large",
    "audit large --size 100",
    "backup copy --no-features",
]


def measure(command, home):
    with tempfile.TemporaryDirectory() as scratch:
        began = time.perf_counter()
        child = subprocess.Popen(
            [sys.executable, "-m", "poser_site", *command.split()],
            env=os.environ | {"POSER_HOME": str(home.resolve())},
            cwd=scratch,
            stdout=subprocess.DEVNULL,
        )
        _, status, used = os.wait4(child.pid, 0)
        assert not status, command
        return f"{time.perf_counter() - began:6.2f} s {used.ru_maxrss / 1024:5.0f} MB  {command}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("--only", nargs="+", default=[""], help="the commands that hold a word")
    options = parser.parse_args()
    for command in COMMANDS:
        if any(word in command for word in options.only):
            print(measure(command, options.home), flush=True)


if __name__ == "__main__":
    main()
