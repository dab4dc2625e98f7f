"""Captures in one folder that follow each other closely are taken for one subject."""

import posixpath
from collections.abc import Iterable
from datetime import datetime
from itertools import groupby


def find(captures: Iterable[tuple[str, str, str]], gap: float) -> dict[str, str]:
    """From each path, time and digest: the name of each digest's burst."""
    frames = sorted(
        (posixpath.dirname(path) or ".", time, digest) for path, time, digest in captures if time
    )
    bursts = {}
    for folder, inside in groupby(frames, lambda frame: frame[0]):
        last, name = None, ""
        for _, time, digest in inside:
            taken = datetime.fromisoformat(time)
            if last is None or (taken - last).total_seconds() > gap:
                name = f"{folder} {time}"
            bursts[digest], last = name, taken
    return bursts
