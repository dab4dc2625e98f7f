"""Importing images and expert labels: all of it or, when a label is at fault, none."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass

from django.contrib.auth.models import User
from django.db import transaction

from annotation.models import Image, ImagePath, Project
from annotation.services import facts, files, projects, seeds
from annotation.services.tables import LabelRow
from training.capture import Capture, read_capture
from training.listing import Skipped
from training.sources import ImageSource


@dataclass(frozen=True)
class Report:
    project: Project
    added: int
    corrected: int
    skipped: list[Skipped]
    facts: str


def folder_rows(source: ImageSource) -> list[LabelRow]:
    return [LabelRow(path, path, label) for path, label in source.folder_labels().items()]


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
    report: Callable[[int, int], object] = lambda done, total: None,
) -> Report:
    """`claim_project` is called once, in the transaction that adds the images."""
    stored = dict(known.paths.values_list("path", "image__sha256") if known else ())
    # Before the slow part, so that a mistyped row is reported at once.
    rows = seeds.match_rows(rows, source.paths if source else [], stored)

    captures: dict[str, Capture] = {}

    def keep(digest: str, content: bytes) -> None:
        files.save_original(digest, content)
        captures[digest] = read_capture(content)

    with _kept_only_on_success(captures):
        digests, skipped = (
            source.scan(known=frozenset(stored.values()), keep=keep, report=report)
            if source
            else ({}, [])
        )
        for path in [path for path in digests if stored.get(path, digests[path]) != digests[path]]:
            del digests[path]
            reason = "the project has another image by this path; import it from a folder higher up"
            skipped.append(Skipped(path, reason))

        labelled, left_out = (
            {row.path for row in rows if row.label},
            {each.path for each in skipped},
        )
        rows, digest_of = [row for row in rows if row.path not in left_out], stored | digests
        stated = facts.read(rows, lambda path: files.read_original(digest_of[path]))
        with transaction.atomic():
            project = claim_project()
            # A project that was deleted meanwhile may have taken the same files along.
            for path, digest in digests.items():
                if source and digest in captures and not files.has_original(digest):
                    files.save_original(digest, source.read(path))
            added = _add_images(project, digests, captures)
            image_ids = dict(project.paths.values_list("path", "image_id"))
            corrected = seeds.record(project, (row for row in rows if row.label), image_ids, expert)
            facts.record(project, stated, image_ids)
            if burst_gap is not None:
                projects.configure(project, {"burst_gap": burst_gap})
            facts.find_bursts(project)
    skipped = [
        Skipped(each.path, f"{each.reason}; its label was not used")
        if each.path in labelled
        else each
        for each in skipped
    ]
    return Report(project, added, corrected, skipped, facts.describe(stated) if stated else "")


def _add_images(project: Project, digests: dict[str, str], captures: dict[str, Capture]) -> int:
    before = project.paths.count()
    Image.objects.bulk_create(
        # By digest: an id must say nothing of the folder, which is often the class.
        (
            Image(project=project, sha256=digest, subject_sha256=digest, **asdict(captures[digest]))
            for digest in sorted(captures.keys() & digests.values())
        ),
        ignore_conflicts=True,
    )
    ids = dict(project.images.values_list("sha256", "pk"))
    ImagePath.objects.bulk_create(
        (
            ImagePath(project=project, path=path, image_id=ids[each])
            for path, each in digests.items()
        ),
        ignore_conflicts=True,
    )
    return project.paths.count() - before


@contextmanager
def _kept_only_on_success(digests: Iterable[str]) -> Iterator[None]:
    """Files that no project lists could never be found, or deleted, again."""
    try:
        yield
    except BaseException:
        files.delete_unused(digests)
        raise
