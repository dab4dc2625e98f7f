"""Importing images and expert labels. Every fault in a table is found before a row is written."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from django.contrib.auth.models import User
from django.db import transaction
from PIL import Image

from annotation.models import Project
from annotation.services import facts, files, projects, seeds
from annotation.services.filing import Filing, Plan
from annotation.services.reading.rows import LabelRow
from annotation.storage import Bucket, StorageError, storage
from training.arrays import chunks
from training.buckets import BucketError
from training.capture import Capture, read_capture
from training.listing import Skipped
from training.overlap import overlapped
from training.sources import ImageSource, plain_path

_FILES_AT_ONCE = 100


@dataclass(frozen=True)
class Report:
    project: Project
    added: int
    corrected: int
    skipped: list[Skipped]
    facts: str


def folder_rows(source: ImageSource) -> list[LabelRow]:
    return [LabelRow(path, path, label) for path, label in source.folder_labels().items()]


def is_storage_remote() -> bool:
    return isinstance(storage, Bucket)


def import_images(
    name: str,
    source: ImageSource | None,
    rows: Sequence[LabelRow] = (),
    burst_gap: float | None = None,
) -> Report:
    """Creates the project if it is new."""
    projects.check_name(name)
    known = Project.objects.filter(name=name).first()
    return take_in(known, source, rows, lambda: projects.get_or_create(name), burst_gap=burst_gap)


def take_in(
    known: Project | None,
    source: ImageSource | None,
    rows: Sequence[LabelRow],
    claim_project: Callable[[], Project],
    *,
    burst_gap: float | None = None,
    expert: User | None = None,
    publishing: Callable[[], AbstractContextManager[object]] = transaction.atomic,
    report: Callable[[int, int], object] = lambda done, total: None,
) -> Report:
    """`claim_project` is called once nothing is at fault. Each write is inside `publishing`."""
    stored = dict(known.paths.values_list("path", "image__sha256") if known else ())
    # Before the slow part, so that a mistyped row is reported at once.
    rows = seeds.match_rows(rows, source.paths if source else [], stored)
    seeds.check(known, (row for row in rows if row.label), lambda path: path)
    stated = facts.parse(rows)

    captures: dict[str, Capture] = {}
    saved: list[str] = []

    def save(digest: str, content: bytes) -> None:
        saved.append(digest)
        files.save_original(digest, content)

    def keep(digest: str, content: bytes, opened: Image.Image) -> None:
        save(digest, content)
        captures[digest] = read_capture(opened)

    with _deleted_on_failure(saved):
        digests: dict[str, str] = {}
        skipped: list[Skipped] = []
        if source:
            digests, skipped = source.scan(
                known=frozenset(stored.values()),
                is_whole=files.has_original,
                keep=keep,
                keeps_remotely=is_storage_remote(),
                report=report,
            )
        spelling = _stored_spellings(digests, stored)
        for path in [
            x for x in digests if stored.get(spelling.get(x, x), digests[x]) != digests[x]
        ]:
            del digests[path]
            reason = "the project has another image by this path; import it from a folder higher up"
            skipped.append(Skipped(path, reason))

        left_out, digest_of = {each.path for each in skipped}, stored | digests
        labelled = [row for row in rows if row.label and row.path not in left_out]
        labels = seeds.check(known, labelled, digest_of.__getitem__)
        stated = facts.with_subjects(
            [each for each in stated if each.row.path not in left_out],
            lambda path: files.read_original(digest_of[path]),
            save,
        )
        paths = {x: each for x, each in digests.items() if spelling.get(x, x) not in stored}
        plan = Plan(
            captures={each: captures[each] for each in paths.values() if each in captures},
            paths=paths,
            extras={spelling.get(x, x): each for x, each in facts.extras(stated).items()},
            fields=facts.by_image(stated, digest_of),
            labels=labels,
        )
        with publishing():
            project = claim_project()
            if burst_gap is not None:
                projects.configure(project, {"burst_gap": burst_gap})
        corrected = Filing(project, publishing).write(plan, expert)
    if source:
        _restore(source, {each: path for path, each in paths.items() if each in captures})
    _delete(captures.keys() - plan.captures.keys())

    unused = {row.path for row in rows if row.label} & left_out
    skipped = [
        Skipped(each.path, each.reason + "; its label was not used" * (each.path in unused))
        for each in skipped
    ]
    return Report(project, len(paths), corrected, skipped, facts.describe(stated) if stated else "")


def _stored_spellings(paths: Collection[str], stored: Collection[str]) -> dict[str, str]:
    """A folder that has been through a Mac comes back with its accents composed otherwise."""
    gone = {plain_path(each): each for each in stored if not each.isascii() and each not in paths}
    new = (each for each in paths if not each.isascii() and each not in stored)
    return {each: gone[plain_path(each)] for each in new if plain_path(each) in gone}


def _restore(source: ImageSource, path_of: Mapping[str, str]) -> None:
    """Until they had rows, the deletion of a project with the same files could take them along."""

    def restore(digests: Sequence[str]) -> None:
        for digest in digests:
            if not files.has_original(digest):
                files.save_original(digest, source.read(path_of[digest]))

    is_remote = is_storage_remote()
    turns = chunks(list(path_of), 1 if is_remote else len(path_of) + 1)
    list(overlapped(restore, turns, is_remote=is_remote))


@contextmanager
def _deleted_on_failure(digests: Collection[str]) -> Iterator[None]:
    """Files that no project lists could never be found again. But an interruption is resumed."""
    try:
        yield
    except (BucketError, StorageError):
        raise
    except Exception:
        _delete(digests)
        raise


def _delete(digests: Collection[str]) -> None:
    for some in chunks(list(digests), _FILES_AT_ONCE):
        files.delete_unused(some)
