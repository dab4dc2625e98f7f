"""Writing an import that has been checked, in short transactions so that workers never wait.

Each leaves the project in order, and a second run writes only what the first did not reach.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any

from django.contrib.auth.models import User

from annotation.models import Image, ImagePath, Project
from annotation.services import bursts, facts, queue, seeds
from training.arrays import chunks
from training.capture import Capture
from training.errors import PoserError

_ROWS_AT_ONCE = 200
# SQLite has no queue for its lock: those who wait must find it free when they look again.
_PAUSE_SECONDS = 0.01
_UNSTATED = {"group": "", "burst": "", "experts_only": False, "box": None}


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
        with facts.taking_back_what_is_hidden(self.project):
            self._write_images(plan)
        self._write_extras(plan)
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

    def _write_images(self, plan: Plan) -> None:
        changes, paths_of = self._changes(plan), defaultdict(list)
        for path, digest in plan.paths.items():
            paths_of[digest].append(path)
        # By digest: an id must say nothing of the folder, which is often the class. But an image
        # that hides its group comes before the rest of it.
        order = sorted(paths_of.keys() | changes.keys())
        order.sort(key=lambda digest: not changes.get(digest, {}).get("experts_only"))
        for digests in chunks(order, _ROWS_AT_ONCE):
            # Only what changes is written, so an edit that someone makes meanwhile stands.
            by_fields = defaultdict(list)
            for digest in digests:
                changed = changes.get(digest, {})
                image = self._image(digest, plan.captures.get(digest, Capture()), changed)
                by_fields[tuple(changed)].append(image)
            paths = [
                (ImagePath(project_id=self.project.pk, path=x, extra=plan.extras.get(x, {})), each)
                for each in digests
                for x in paths_of.get(each, ())
            ]
            with self._turn():
                for names, images in by_fields.items():
                    _upsert(Image, images, "sha256", names)
                ids = self._image_ids(digests)
                for row, digest in paths:
                    row.image_id = ids[digest]
                _upsert(ImagePath, [row for row, _ in paths], "path", ())
                if not changes.keys().isdisjoint(digests):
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
            digest = now["sha256"]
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
            rows = [
                ImagePath(
                    project_id=self.project.pk,
                    image_id=each.image_id,
                    path=each.path,
                    extra=each.extra | plan.extras[each.path],
                )
                for each in self.project.paths.filter(path__in=paths)
                if not plan.extras[each.path].items() <= each.extra.items()
            ]
            if rows:
                with self._turn():
                    _upsert(ImagePath, rows, "path", ["extra"])

    def _image(self, digest: str, capture: Capture, changed: Mapping[str, Any]) -> Image:
        return Image(
            project_id=self.project.pk,
            sha256=digest,
            captured_at=capture.captured_at,
            latitude=capture.latitude,
            longitude=capture.longitude,
            **{"subject_sha256": digest, **changed},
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


def _upsert(model: Any, rows: Sequence[Any], key: str, changed: Sequence[str]) -> None:
    """Many times faster than bulk_update."""
    if changed:
        model.objects.bulk_create(
            rows, update_conflicts=True, unique_fields=["project", key], update_fields=changed
        )
    else:
        model.objects.bulk_create(rows, ignore_conflicts=True)
