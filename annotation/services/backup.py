"""A whole installation as a folder of plain files, which either database can be filled from."""

import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from django.apps import apps
from django.conf import settings
from django.core.files.base import ContentFile
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models import JSONField, Model

from annotation.models import Campaign, Project
from annotation.services import files, installation, mirror
from annotation.storage import storage
from training.disk import write_whole
from training.errors import PoserError

T = TypeVar("T")
FORMAT = 1
# Written last, so a folder without it is no backup.
_MANIFEST = "backup.json"
_REMADE = ("renditions/", "thumbnails/")
# In the data folder, beside the storage; with a bucket, in that too.
_MIRRORED = ("tuned", "features")
_ROWS_AT_ONCE, _FILES_AT_ONCE = 2000, 8


def back_up(folder: Path, *, with_features: bool) -> dict[str, int]:
    """Files are copied before the tables are read and again after, so that none is missed."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise PoserError(f"{folder} is not empty. Name a new folder.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    mirrored = _MIRRORED[: 1 + with_features]
    _copy_out(folder, mirrored)
    (folder / "tables").mkdir()
    with _one_moment():
        counts = {each._meta.db_table: _dump(each, folder) for each in _models(apps)}
    copied = _copy_out(folder, mirrored)
    migrations = MigrationExecutor(connection).loader.graph.leaf_nodes()
    manifest = {"format": FORMAT, "migrations": migrations, "rows": counts, "bytes": _size(folder)}
    write_whole(folder / _MANIFEST, json.dumps(manifest, indent=1).encode())
    return {"rows": sum(counts.values()), "files": copied}


def restore(folder: Path) -> dict[str, int]:
    """Into an installation with no project. An older backup is loaded as it was, then migrated."""
    if not (folder / _MANIFEST).is_file():
        raise PoserError(f"{folder} is not a finished backup: it has no {_MANIFEST}.")
    manifest = json.loads((folder / _MANIFEST).read_text())
    made_at = [tuple(each) for each in manifest["migrations"]]
    known = MigrationExecutor(connection).loader.graph.nodes
    if manifest["format"] > FORMAT or not all(each in known for each in made_at):
        raise PoserError("This backup was made by a later Poser. Upgrade first.")
    if _size(folder) < manifest["bytes"]:
        raise PoserError(f"{folder} is not whole: some of it is missing. Copy it again.")
    tables = connection.introspection.table_names()
    if Project._meta.db_table in tables and Project.objects.exists():
        raise PoserError("This installation has projects. Restore into a new one.")
    if installation.is_served_here():
        raise PoserError("Stop 'poser serve' first.")

    copied = _copy_in(folder)
    with connection.schema_editor() as editor:
        for table in {each._meta.db_table for each in _models(apps)} | {"django_migrations"}:
            if table in tables:
                editor.execute(editor.sql_delete_table % {"table": editor.quote_name(table)})
    models = _models(MigrationExecutor(connection).migrate(made_at).apps)
    with transaction.atomic(), connection.cursor() as cursor:
        for model in models:
            table = model._meta.db_table
            model._base_manager.all().delete()  # whatever a migration has put there
            if _load(model, folder) != manifest["rows"][table]:
                raise PoserError(f"The backup's table {table} is not whole.")
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)
    installation.ensure_database()
    return {"rows": sum(manifest["rows"].values()), "files": copied}


def open_campaigns() -> int:
    return Campaign.objects.filter(state__in=Campaign.OPEN_STATES).count()


def _models(registry: Any) -> list[type[Model]]:
    return [each for each in registry.get_models(include_auto_created=True) if each._meta.managed]


@contextmanager
def _one_moment() -> Iterator[None]:
    """Unlike `atomic`, it holds up no writer."""
    is_sqlite = connection.vendor == "sqlite"
    with connection.cursor() as cursor:
        cursor.execute("BEGIN" if is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def _dump(model: type[Model], folder: Path) -> int:
    """A line of names, then a line for each row."""
    names, count = [each.attname for each in model._meta.concrete_fields], 0
    rows = model._base_manager.order_by("pk").values_list(*names).iterator(_ROWS_AT_ONCE)
    with _table_file(model, folder).open("w", encoding="utf-8") as stream:
        print(json.dumps(names), file=stream)
        for row in rows:
            print(json.dumps(row, default=str), file=stream)
            count += 1
    return count


def _load(model: type[Model], folder: Path) -> int:
    count = 0
    with _table_file(model, folder).open(encoding="utf-8") as stream:
        try:
            fields: list[Any] = [model._meta.get_field(each) for each in json.loads(next(stream))]
            for field in fields:
                field.auto_now = field.auto_now_add = False
            for lines in _batches(stream, _ROWS_AT_ONCE):
                model._base_manager.bulk_create(_row(model, fields, line) for line in lines)
                count += len(lines)
        except (json.JSONDecodeError, StopIteration):
            return -1
    return count


def _row(model: type[Model], fields: list[Any], line: str) -> Model:
    values = zip(fields, json.loads(line), strict=True)
    return model(
        **{f.attname: each if isinstance(f, JSONField) else f.to_python(each) for f, each in values}
    )


def _table_file(model: type[Model], folder: Path) -> Path:
    return folder / "tables" / f"{model._meta.db_table}.jsonl"


def _copy_out(folder: Path, mirrored: tuple[str, ...]) -> int:
    """Only a project's own files ever change. One that has just been deleted is not missed."""
    is_bucket = mirror.is_needed()

    def copy(name: str) -> None:
        is_beside = name.split("/")[0] in _MIRRORED
        target = folder / name if is_beside else folder / "files" / name
        if not target.exists() or name.startswith(("projects/", "tuned/")):
            with suppress(FileNotFoundError):
                is_local = is_beside and not is_bucket
                content = (
                    (settings.POSER_HOME / name).read_bytes() if is_local else files.read(name)
                )
                write_whole(target, content)

    def names() -> Iterator[str]:
        left_out = (*_REMADE, *(f"{each}/" for each in _MIRRORED if each not in mirrored))
        yield from (name for name, _ in storage.under("") if not name.startswith(left_out))
        for top in () if is_bucket else mirrored:
            for file in settings.POSER_HOME.glob(f"{top}/*/[!.]*"):
                if file.suffix in mirror.SUFFIXES:
                    yield file.relative_to(settings.POSER_HOME).as_posix()

    return _for_each(copy, names())


def _copy_in(folder: Path) -> int:
    def copy(file: Path) -> None:
        top, *rest = file.relative_to(folder).parts
        if top == "files" or mirror.is_needed():
            name = "/".join(rest if top == "files" else [top, *rest])
            storage.save(name, ContentFile(file.read_bytes()))
        else:
            (target := settings.POSER_HOME.joinpath(top, *rest)).parent.mkdir(0o700, True, True)
            shutil.copyfile(file, target)

    return _for_each(copy, _files_in(folder, "files", *_MIRRORED))


def _size(folder: Path) -> int:
    """Without the features, which can be computed again."""
    return sum(each.stat().st_size for each in _files_in(folder, "tables", "files", "tuned"))


def _files_in(folder: Path, *tops: str) -> Iterator[Path]:
    return filter(Path.is_file, (each for top in tops for each in (folder / top).rglob("[!.]*")))


def _for_each(work: Callable[[T], None], items: Iterable[T]) -> int:
    with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
        return sum(len(list(pool.map(work, some))) for some in _batches(items, 1000))


def _batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while some := list(islice(remaining, size)):
        yield some
