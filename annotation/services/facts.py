"""What a table says of an image beside its label: its group, its box, who may see it, and more."""

import hashlib
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import groupby
from pathlib import PurePosixPath
from typing import Any

from django.db import transaction

from annotation.models import Assignment, Image, Project, Question
from annotation.services import files, leases, queue, tables
from annotation.services.detectors import attributes
from annotation.services.tables import LabelRow
from training.images import UnreadableImage, cut_out

BOX_COLUMNS = ("x", "y", "width", "height")
_YES, _NO = ("yes", "y", "true", "1", "x"), ("no", "n", "false", "0")


@dataclass
class Facts:
    row: LabelRow
    fields: dict[str, Any] = field(default_factory=dict)  # of Image; a blank cell changes nothing
    extra: dict[str, str] = field(default_factory=dict)


def read(rows: Iterable[LabelRow], content_of: Callable[[str], bytes]) -> list[Facts]:
    """Also cuts out each box, which is too slow for a transaction."""
    found, faults = [], []
    for row in rows:
        try:
            found.append(_parse(row))
        except ValueError as error:
            faults.append(f"{row.where}: {error}")
    # A detector may find several things in one image, and the largest is taken for the subject.
    boxed = sorted(
        (each for each in found if "box" in each.fields),
        key=lambda each: math.prod(each.fields["box"][2:]),
    )
    largest = {each.row.path: each for each in boxed}
    for facts in boxed:
        if facts is not largest[facts.row.path]:
            del facts.fields["box"]
            facts.extra = {}
            continue
        try:
            subject = cut_out(content_of(facts.row.path), facts.fields["box"])
        except UnreadableImage as error:
            faults.append(f"{facts.row.where}: {error}")
            continue
        facts.fields["subject_sha256"] = hashlib.sha256(subject).hexdigest()
        files.save_original(facts.fields["subject_sha256"], subject)
    tables.refuse(faults)
    return [each for each in found if each.fields or each.extra]


def labels_alone(rows: Iterable[LabelRow]) -> list[LabelRow]:
    """Without the columns that only a researcher may set."""
    own = {"group", "expertsonly", *BOX_COLUMNS}
    return [
        replace(
            row,
            others={
                name: cell
                for name, cell in row.others.items()
                if tables.plain_name(name) not in own
            },
        )
        for row in rows
    ]


def _parse(row: LabelRow) -> Facts:
    cells = {tables.plain_name(name): value for name, value in row.others.items()}
    for name in row.others:
        # Passed through as the user's own column, a slip here would put secrets before the crowd.
        if re.fullmatch(
            r"(?!expertsonly)(experts?only|onlyexperts?|forexperts?(only)?)",
            tables.plain_name(name),
        ):
            raise ValueError(f"the column '{name}' must be named experts_only")
    facts, used = Facts(row), {"group", "expertsonly"}
    if cells.get("group"):
        facts.fields["group"] = cells["group"]
    if mark := cells.get("expertsonly", "").lower():
        if mark not in _YES + _NO:
            raise ValueError(f"experts_only is '{mark}', and must be yes or no")
        facts.fields["experts_only"] = mark in _YES
    if all(name in cells for name in BOX_COLUMNS):
        used |= set(BOX_COLUMNS)
        if any(cells[name] for name in BOX_COLUMNS):
            facts.fields["box"] = [_number(name, cells[name]) for name in BOX_COLUMNS]
    facts.extra = {
        name: value
        for name, value in row.others.items()
        if value and tables.plain_name(name) not in used
    }
    return facts


def _number(name: str, text: str) -> float:
    try:
        if math.isfinite(float(text)):
            return float(text)
    except ValueError:
        pass
    raise ValueError(f"the box's {name} is '{text}', and must be a number such as 12.5")


def record(project: Project, found: list[Facts], image_ids: Mapping[str, int]) -> None:
    if not found:
        return
    images, paths = project.images.in_bulk(), {each.path: each for each in project.paths.all()}
    stated: dict[tuple[int, str], Facts] = {}
    changed, faults = {}, []
    for facts in found:
        image = images[image_ids[facts.row.path]]
        paths[facts.row.path].extra |= facts.extra
        for name, value in facts.fields.items():
            first = stated.setdefault((image.pk, name), facts)
            if first.fields[name] != value and name != "subject_sha256":
                faults.append(
                    f"{facts.row.where}: the same image has another {name} in {first.row.where}"
                )
            if getattr(image, name) != value:
                setattr(image, name, value)
                changed[image.pk] = image
    tables.refuse(faults)
    project.paths.bulk_update(
        [paths[each.row.path] for each in found if each.extra], ["extra"], 500
    )
    _change(project, list(changed.values()), ["group", "experts_only", "box", "subject_sha256"])


def describe(found: list[Facts]) -> str:
    """What was understood, so that a column that was not can be noticed."""
    counts = {
        words: sum(bool(each.fields.get(name)) for each in found)
        for name, words in (
            ("group", "in groups"),
            ("box", "with a box"),
            ("experts_only", "for experts only"),
        )
    }
    own = ", ".join(dict.fromkeys(name for each in found for name in each.extra)) or "none"
    understood = ", ".join(f"{words}: {count:,}" for words, count in counts.items())
    return f"Images {understood}. Your own columns: {own}."


def find_bursts(project: Project) -> None:
    """Ties together the captures in one folder that follow each other within the project's gap."""
    timed = project.paths.exclude(image__captured_at="").values_list(
        "path", "image__captured_at", "image"
    )
    frames = sorted((str(PurePosixPath(path).parent), time, image) for path, time, image in timed)
    bursts = {}
    for folder, inside in groupby(frames if project.burst_gap else [], lambda frame: frame[0]):
        last, name = None, ""
        for _, time, image in inside:
            taken = datetime.fromisoformat(time)
            if last is None or (taken - last).total_seconds() > project.burst_gap:
                name = f"{folder} {time}"
            bursts[image], last = name, taken
    changed = [
        Image(pk=image, burst=bursts.get(image, ""))
        for image, burst in project.images.values_list("pk", "burst")
        if burst != bursts.get(image, "")
    ]
    _change(project, changed, ["burst"])


@transaction.atomic
def set_experts_only(image: Image, experts_only: bool) -> None:
    _change(image.project, [Image(pk=image.pk, experts_only=experts_only)], ["experts_only"])


def _change(project: Project, images: list[Image], fields: list[str]) -> None:
    """Joining a group can hide an image too, so what is hidden is compared before and after."""
    if not images:
        return
    hidden = Image.hidden_in(project).values_list("pk", flat=True)
    before = set(hidden.all())
    Image.objects.bulk_update(images, fields, 500)
    queue.note_change(project)
    queue.start_over(project)
    _take_back(project, set(hidden.all()) - before)


def _take_back(project: Project, hidden: set[int]) -> None:
    if hidden:
        attributes.take_back(project)
    held = project.questions.filter(state=Question.State.HELD)
    showing = [each.pk for each in held if hidden.intersection(each.shown_image_ids)]
    leases.release(project, Assignment.objects.filter(question__in=showing))
    project.questions.filter(pk__in=showing).update(state=Question.State.WITHDRAWN)
