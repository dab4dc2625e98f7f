"""What a table says of an image beside its label: its group, its box, who may see it, and more."""

import hashlib
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from django.db import transaction

from annotation.models import Assignment, Image, Project, Question
from annotation.services import leases, queue
from annotation.services.detectors import attributes
from annotation.services.reading.rows import LabelRow, plain_name, refuse
from training.decoding import UnreadableImage
from training.errors import PoserError
from training.images import cut_out
from training.overlap import overlapped

BOX_COLUMNS = ("x", "y", "width", "height")
_NEAR_MISS = re.compile(r"(?!expertsonly)(experts?only|onlyexperts?|forexperts?(only)?)")
# Not 1,234, which may be over a thousand.
_DECIMAL_COMMA = re.compile(r"-?(0,\d+|\d+,(\d{1,2}|\d{4,}))")
_YES, _NO = ("yes", "y", "true", "1", "x"), ("no", "n", "false", "0")


@dataclass(slots=True)
class Facts:
    row: LabelRow
    fields: dict[str, Any] = field(default_factory=dict)  # of Image; a blank cell changes nothing
    extra: dict[str, str] = field(default_factory=dict)


def parse(rows: Iterable[LabelRow]) -> list[Facts]:
    found, faults = [], []
    for row in rows:
        try:
            if row.others:
                found.append(_parse(row))
        except ValueError as error:
            faults.append(f"{row.where}: {error}")
    refuse(faults)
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
    return [each for each in found if each.fields or each.extra]


def with_subjects(
    found: list[Facts], content_of: Callable[[str], bytes], save: Callable[[str, bytes], object]
) -> list[Facts]:
    """Cuts out each box, and saves it by its digest."""

    def cut(facts: Facts) -> str:
        try:
            subject = cut_out(content_of(facts.row.path), facts.fields["box"])
        except UnreadableImage as error:
            return f"{facts.row.where}: {error}"
        facts.fields["subject_sha256"] = hashlib.sha256(subject).hexdigest()
        save(facts.fields["subject_sha256"], subject)
        return ""

    boxed = (each for each in found if "box" in each.fields)
    refuse([fault for fault in overlapped(cut, boxed, is_remote=False) if fault])
    return found


def check_box_columns(rows: Sequence[LabelRow]) -> None:
    """For a table that is given for its boxes alone."""
    if rows and (missing := set(BOX_COLUMNS) - set(map(plain_name, rows[0].others))):
        names = ", ".join(name for name in BOX_COLUMNS if name in missing)
        raise PoserError(f"{rows[0].where}: a box also needs the columns {names}.")


def _parse(row: LabelRow) -> Facts:
    cells = {plain_name(name): value for name, value in row.others.items()}
    for name in row.others:
        # Passed through as the user's own column, a slip here would put secrets before the crowd.
        if _NEAR_MISS.fullmatch(plain_name(name)):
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
        name: value for name, value in row.others.items() if value and plain_name(name) not in used
    }
    return facts


def _number(name: str, text: str) -> float:
    try:
        number = float(text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"the box's {name} is '{text}', and must be a number such as 12.5")
    return number


def by_image(found: list[Facts], digest_of: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    fields: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    first: defaultdict[str, dict[str, str]] = defaultdict(dict)  # by field and image
    faults = []
    for facts in found:
        digest = digest_of[facts.row.path]
        for name, value in facts.fields.items():
            where = first[name].setdefault(digest, facts.row.where)
            if fields[digest].setdefault(name, value) != value and name != "subject_sha256":
                faults.append(f"{facts.row.where}: the same image has another {name} in {where}")
    refuse(faults)
    return dict(fields)


def extras(found: list[Facts]) -> dict[str, dict[str, str]]:
    by_path: dict[str, dict[str, str]] = {}
    for facts in found:
        if facts.extra:
            by_path[facts.row.path] = by_path.get(facts.row.path, {}) | facts.extra
    return by_path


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


@transaction.atomic
def set_experts_only(image: Image, experts_only: bool) -> None:
    with taking_back_what_is_hidden(image.project):
        Image.objects.filter(pk=image.pk).update(experts_only=experts_only)
        queue.note_change(image.project)
        queue.start_over(image.project)


@contextmanager
def taking_back_what_is_hidden(project: Project) -> Iterator[None]:
    """Joining a group can hide an image too, so what is hidden is compared before and after."""
    hidden = Image.hidden_in(project).values_list("pk", flat=True)
    before = set(hidden.all())
    try:
        yield
    finally:
        if since := set(hidden.all()) - before:
            _take_back(project, since)


@transaction.atomic
def _take_back(project: Project, hidden: set[int]) -> None:
    attributes.take_back(project)
    held = project.questions.filter(state=Question.State.HELD)
    showing = [each.pk for each in held if hidden.intersection(each.shown_image_ids)]
    leases.release(project, Assignment.objects.filter(question__in=showing))
    project.questions.filter(pk__in=showing).update(state=Question.State.WITHDRAWN)
