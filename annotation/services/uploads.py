"""Imports over HTTP: the files arrive in pieces, and a job takes them in."""

import tempfile
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import asdict, replace
from datetime import timedelta
from functools import partial
from itertools import accumulate
from pathlib import PurePosixPath

from django.contrib.auth.models import User
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotation.models import Import, Job, Piece, Project, Role
from annotation.services import access, files, intake, schedule, seeds
from annotation.services.jobs import Run
from annotation.services.reading import cells
from annotation.services.reading.rows import parse_labels
from training.arrays import chunks
from training.errors import PoserError
from training.listing import Entry, Listing, Skipped
from training.overlap import overlapped
from training.sources import ImageSource

_ABANDONED = timedelta(days=2)
_SKIPPED_KEPT, _CLASSES_NAMED = 1000, 8
_TABLES = (Import.Kind.LABELS, Import.Kind.FACTS)


def visible(project: Project, user: User, role: Role) -> QuerySet[Import]:
    """An expert has to do with their own alone."""
    batches = project.imports.order_by("pk")
    return batches.filter(sender=user) if role == Role.EXPERT else batches


def receive(batch: Import, sent: list[tuple[str, File]], offset: int) -> None:
    """Sending a piece again replaces it."""
    _expect(batch, Import.State.RECEIVING)
    if len(dict(sent)) < len(sent):
        raise PoserError("Two of these files have the same path. Send each with its folder's name.")
    for path, file in sent if batch.kind in _TABLES else ():
        cells.check_size(path, size=offset + file.size)

    def save(part: tuple[str, File]) -> Piece:
        path, file = part
        name = default_storage.save(f"{_folder(batch)}/{uuid.uuid4().hex}", file)
        return Piece(batch=batch, path=path, offset=offset, size=file.size, file=name)

    pieces = list(overlapped(save, sent, is_remote=intake.is_storage_remote()))
    with transaction.atomic():
        _expect(batch, Import.State.RECEIVING)
        Piece.objects.bulk_create(
            pieces,
            update_conflicts=True,
            unique_fields=["batch", "path", "offset"],
            update_fields=["size", "file"],
        )
        batch.save(update_fields=["updated_at"])


@transaction.atomic
def start(batch: Import) -> None:
    """Also tries a failed one again. For one that is under way or done, it does nothing."""
    batch.refresh_from_db()
    if batch.state in (Import.State.RECEIVING, Import.State.FAILED):
        if not batch.pieces.exists():
            raise PoserError("No file was sent.")
        batch.state, batch.error = Import.State.QUEUED, ""
        batch.save()
        schedule.enqueue(batch.project, Job.Kind.SEARCH if batch.attribute else Job.Kind.IMPORT)


def discard(batch: Import) -> None:
    if not Import.objects.filter(pk=batch.pk).exclude(state=Import.State.QUEUED).delete()[0]:
        raise PoserError("This import is under way.")
    files.delete_folder(_folder(batch))
    default_storage.delete(result_name(batch))


def discard_abandoned() -> None:
    old = Import.objects.filter(updated_at__lt=timezone.now() - _ABANDONED)
    for batch in old.filter(state=Import.State.RECEIVING):
        discard(batch)


def queued(project: Project, *, searches: bool) -> QuerySet[Import]:
    return project.imports.filter(
        state=Import.State.QUEUED, attribute__isnull=not searches
    ).order_by("pk")


def import_queued(run: Run) -> None:
    work_through(run, queued(run.project, searches=False), _import)


def work_through(
    run: Run, batches: QuerySet[Import], handle: Callable[[Run, Import], list[Skipped]]
) -> None:
    while batch := batches.first():
        try:
            skipped = handle(run, batch)
            batch.state, batch.skipped = (
                Import.State.DONE,
                [asdict(each) for each in skipped[:_SKIPPED_KEPT]],
            )
            if len(skipped) > _SKIPPED_KEPT:
                batch.note += f" {len(skipped):,} files were skipped; the first are listed."
        except PoserError as error:
            batch.state, batch.error = Import.State.FAILED, str(error)
        with run.publishing():
            batch.save()
        if batch.state == Import.State.DONE:
            for some in chunks(list(batch.pieces.values_list("pk", flat=True)), 1000):
                Piece.objects.filter(pk__in=some).delete()
            files.delete_folder(_folder(batch))


def result_name(batch: Import) -> str:
    return f"{files.folder_of(batch.project_id)}/searches/{batch.pk}"


def _import(run: Run, batch: Import) -> list[Skipped]:
    if batch.kind == Import.Kind.BACKGROUNDS:
        return _add_backgrounds(run, batch)
    source, rows = None, []
    with ExitStack() as scratch:
        if batch.kind in _TABLES:
            for path, pieces in _files(batch):
                needs_labels = batch.kind == Import.Kind.LABELS
                rows += parse_labels(
                    _read(pieces, cells.MAX_BYTES + 1),
                    PurePosixPath(path),
                    needs_labels=needs_labels,
                )
        else:
            source = ImageSource(listing(batch, scratch))
        if (
            source
            and batch.kind == Import.Kind.FOLDERS
            and not (rows := intake.folder_rows(source))
        ):
            raise PoserError("These images lie in no folders. Send a folder for each class.")
        if not (
            batch.sender
            and access.projects_of(batch.sender, Role.RESEARCHER).filter(pk=batch.project_id)
        ):
            # The other columns are a researcher's to set. They also tell an export from seeds.
            seeds.check(run.project, (row for row in rows if row.label), lambda path: path)
            rows = [replace(row, others={}) for row in rows]
        known = set(run.project.categories.values_list("name", flat=True))
        report = intake.take_in(
            run.project,
            source,
            rows,
            lambda: Project.objects.get(pk=batch.project_id),
            expert=batch.sender,
            publishing=run.publishing,
            report=run.report,
        )
    left_out = {each.path for each in report.skipped}
    batch.added, batch.note = report.added, report.facts
    batch.labelled = sum(bool(row.label) and row.path not in left_out for row in rows)
    if new := sorted(run.project.categories.exclude(name__in=known).values_list("name", flat=True)):
        more = f", and {len(new) - _CLASSES_NAMED:,} more" * (len(new) > _CLASSES_NAMED)
        batch.note = f"New classes: {', '.join(new[:_CLASSES_NAMED])}{more}. {batch.note}"
    schedule.request_analysis(run.project)
    return report.skipped


def _add_backgrounds(run: Run, batch: Import) -> list[Skipped]:
    with ExitStack() as scratch:
        source = ImageSource(listing(batch, scratch))
        digests, skipped = source.scan(report=run.report)
        taken = set(run.project.images.values_list("sha256", flat=True))
        skipped += [
            Skipped(path, "it is one of the project's own images")
            for path, each in digests.items()
            if each in taken
        ]
        for path, digest in digests.items():
            if digest not in taken:
                content = source.read(path)
                with run.publishing():
                    files.save_original(digest, content)
                    batch.added += run.project.backgrounds.get_or_create(sha256=digest)[1]
    return skipped


def listing(batch: Import, scratch: ExitStack) -> Listing:
    found = Listing(is_remote=intake.is_storage_remote())
    for path, pieces in _files(batch):
        *_, name = path.split("/")
        if name.lower().endswith(".zip") and not name.startswith("."):
            joined = scratch.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            joined.writelines(files.read(piece.file) for piece in pieces)
            found.add_zip(joined, path, folder=path.removesuffix(name))
        else:
            found.add(path, Entry(sum(piece.size for piece in pieces), partial(_read, pieces)))
    return found


def _files(batch: Import) -> Iterator[tuple[str, list[Piece]]]:
    by_path: defaultdict[str, list[Piece]] = defaultdict(list)
    for piece in batch.pieces.order_by("offset", "pk"):
        by_path[piece.path].append(piece)
    for path, pieces in by_path.items():
        starts = accumulate((piece.size for piece in pieces), initial=0)
        if any(piece.offset != start for piece, start in zip(pieces, starts, strict=False)):
            raise PoserError(f"A part of {path} did not arrive. Send it again.")
        yield path, pieces


def _read(pieces: list[Piece], length: int) -> bytes:
    try:
        return b"".join(files.read(piece.file) for piece in pieces if piece.offset < length)[
            :length
        ]
    except OSError as error:  # it must not be skipped as if the user's file were at fault
        raise PoserError(f"Cannot read {pieces[0].path} back from storage: {error}") from error


def _expect(batch: Import, state: Import.State) -> None:
    if not Import.objects.filter(pk=batch.pk, state=state).exists():
        raise PoserError("This import takes no more files. Begin another.")


def _folder(batch: Import) -> str:
    return f"{files.folder_of(batch.project_id)}/imports/{batch.pk}"
