"""Writing an import that has been checked, in short transactions so that workers never wait.

Each leaves the project in order, and a second run writes only what the first did not reach.
"""

import gc
import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any

from django.contrib.auth.models import User
from django.db import connection
from django.db.models import Model

from annotation import sql
from annotation.models import Image, ImagePath, Project
from annotation.services import bursts, facts, queue, seeds
from training.arrays import chunks
from training.capture import Capture
from training.errors import PoserError

_ROWS_AT_ONCE = 200
# SQLite has no queue for its lock: those who wait must find it free when they look again.
_PAUSE_SECONDS = 0.01
_UNSTATED = {"group": "", "burst": "", "experts_only": False, "box": None}
_IMAGE_COLUMNS = ("sha256", "captured_at", "latitude", "longitude", "subject_sha256", *_UNSTATED)
_PATH_COLUMNS = ("path", "image_id", "extra")


@dataclass
class Plan:
    """Images go by their digests."""

    captures: Mapping[str, Capture]  # of the images that are new
    paths: Mapping[str, str]  # the digest of each path that is new
    extras: Mapping[str, Mapping[str, str]]  # by path
    fields: Mapping[str, Mapping[str, Any]]
    labels: Mapping[str, str]


@dataclass
class Filing:
    project: Project
    transaction: Callable[[], AbstractContextManager[object]]

    def write(self, plan: Plan, expert: User | None) -> int:
        """Returns how many of the labels were corrections."""
        # Or the collector would walk through the whole plan now and then, while others wait.
        gc.freeze()
        try:
            with facts.taking_back_what_is_hidden(self.project):
                self._write_images(plan)
            self._write_extras(plan)
            return self._write_labels(plan, expert)
        finally:
            gc.unfreeze()

    def _write_images(self, plan: Plan) -> None:
        changes, paths_of = self._changes(plan), defaultdict(list)
        for path, digest in plan.paths.items():
            paths_of[digest].append((path, json.dumps(plan.extras.get(path, {}))))
        # By digest: an id must say nothing of the folder, which is often the class. But an image
        # that hides its group comes before the rest of it.
        order = sorted(paths_of.keys() | changes.keys())
        order.sort(key=lambda digest: not changes.get(digest, {}).get("experts_only"))
        for digests in chunks(order, _ROWS_AT_ONCE):
            # Only what changes is written, so an edit that someone makes meanwhile stands.
            by_fields = defaultdict(list)
            for digest in digests:
                changed = changes.get(digest, {})
                by_fields[tuple(changed)].append(_row(digest, plan.captures.get(digest), changed))
            with self._turn():
                for names, rows in by_fields.items():
                    self._upsert(Image, _IMAGE_COLUMNS, rows, names)
                ids = self._image_ids(digests)
                paths = [(x, ids[each], own) for each in digests for x, own in paths_of[each]]
                self._upsert(ImagePath, _PATH_COLUMNS, paths, ())
                if any(by_fields):
                    queue.note_change(self.project)
                    queue.start_over(self.project)

    def _changes(self, plan: Plan) -> dict[str, dict[str, Any]]:
        """The fields that are to differ from what each image has, or would have if it is new."""
        found, changes = self._bursts(plan), {}
        names = ("sha256", "subject_sha256", *_UNSTATED)
        images = self.project.images
        stored = images.all() if plan.fields or found else images.exclude(burst="")
        new = ({"sha256": each, "subject_sha256": each, **_UNSTATED} for each in plan.captures)
        for now in chain(stored.values(*names).iterator(), new):
            digest = str(now["sha256"])
            wanted = {**plan.fields.get(digest, {}), "burst": found.get(digest, "")}
            if changed := {name: value for name, value in wanted.items() if now[name] != value}:
                changes[digest] = changed
        return changes

    def _bursts(self, plan: Plan) -> dict[str, str]:
        if not self.project.burst_gap:
            return {}
        timed = self.project.paths.exclude(image__captured_at="")
        stored = list(timed.values_list("path", "image__captured_at", "image__sha256"))
        times = {digest: time for _, time, digest in stored}
        times |= {digest: each.captured_at for digest, each in plan.captures.items()}
        new = ((path, times.get(digest, ""), digest) for path, digest in plan.paths.items())
        return bursts.find(chain(stored, new), self.project.burst_gap)

    def _write_extras(self, plan: Plan) -> None:
        for paths in chunks([x for x in plan.extras if x not in plan.paths], _ROWS_AT_ONCE):
            stored = self.project.paths.filter(path__in=paths).values_list(*_PATH_COLUMNS)
            if rows := [
                (path, image, json.dumps(extra | plan.extras[path]))
                for path, image, extra in stored
                if not plan.extras[path].items() <= extra.items()
            ]:
                with self._turn():
                    self._upsert(ImagePath, _PATH_COLUMNS, rows, ["extra"])

    def _write_labels(self, plan: Plan, expert: User | None) -> int:
        for names in chunks(list(dict.fromkeys(plan.labels.values())), _ROWS_AT_ONCE):
            with self._turn():
                seeds.named(self.project, names)
        corrected = 0
        for digests in chunks(list(plan.labels), _ROWS_AT_ONCE):
            ids = self._image_ids(digests)
            with self._turn():
                chosen = {ids[each]: plan.labels[each] for each in digests}
                corrected += seeds.give(self.project, chosen, expert)
        return corrected

    def _upsert(
        self, model: type[Model], columns: Sequence[str], rows: list[Any], changed: Sequence[str]
    ) -> None:
        """The first column is the key. The ORM would hold the lock several times as long."""
        names = ", ".join(f'"{name}"' for name in columns)
        updates = ", ".join(f'"{name}" = excluded."{name}"' for name in changed)
        for some in chunks(rows, _ROWS_AT_ONCE):
            with connection.cursor() as cursor:
                cursor.execute(
                    f"INSERT INTO {model._meta.db_table} (project_id, {names}) "
                    f"VALUES {sql.marks(some, f'(%s, {sql.marks(columns)})')} "
                    f"ON CONFLICT (project_id, {columns[0]}) "
                    + (f"DO UPDATE SET {updates}" if changed else "DO NOTHING"),
                    [value for row in some for value in (self.project.pk, *row)],
                )

    def _image_ids(self, digests: Sequence[str]) -> dict[str, int]:
        return dict(self.project.images.filter(sha256__in=digests).values_list("sha256", "pk"))

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self.transaction():
            living = Project.objects.exclude(state=Project.State.DELETED)
            if not living.filter(pk=self.project.pk).exists():
                raise PoserError(f"'{self.project}' was deleted meanwhile.")
            yield
        time.sleep(_PAUSE_SECONDS)


def _row(digest: str, capture: Capture | None, changed: Mapping[str, Any]) -> tuple[object, ...]:
    capture, fields = capture or Capture(), {"subject_sha256": digest, **_UNSTATED, **changed}
    fields["box"] = fields["box"] and json.dumps(fields["box"])
    return digest, capture.captured_at, capture.latitude, capture.longitude, *fields.values()
