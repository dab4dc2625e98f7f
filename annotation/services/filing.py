"""Writing an import that has been checked, in short transactions so that workers never wait.

Each leaves the project in order, and a second run writes only what the first did not reach.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Model

from annotation.models import Image, ImagePath, Project
from annotation.services import batches, bursts, facts, files, queue, seeds
from training.arrays import chunks
from training.capture import Capture
from training.errors import PoserError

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
        self._note_columns(plan)
        with facts.taking_back_what_is_hidden(self.project):
            self._write_images(plan)
        batches.write(self._new_extras(plan), partial(self._save_paths, ["extra"]), self._turn)
        return self._write_labels(plan, expert)

    def _note_columns(self, plan: Plan) -> None:
        if names := dict.fromkeys(chain.from_iterable(plan.extras.values())):
            own = Project.objects.filter(pk=self.project.pk)
            with self._turn():
                own.update(own_columns=[*(dict.fromkeys(own.get().own_columns) | names)])

    def _write_images(self, plan: Plan) -> None:
        changes, paths_of = self._changes(plan), defaultdict(list)
        for path, digest in plan.paths.items():
            paths_of[digest].append((path, json.dumps(plan.extras.get(path, {}))))
        # By digest: an id must say nothing of the folder, which is often the class. But an image
        # that hides its group comes before the rest of it.
        order = sorted(paths_of.keys() | changes.keys())
        order.sort(key=lambda digest: not changes.get(digest, {}).get("experts_only"))

        def save(digests: list[str]) -> None:
            # Only what changes is written, so an edit that someone makes meanwhile stands.
            by_fields = defaultdict(list)
            for digest in digests:
                changed = changes.get(digest, {})
                by_fields[tuple(changed)].append(_row(digest, plan.captures.get(digest), changed))
            for names, rows in by_fields.items():
                self._upsert(Image, _IMAGE_COLUMNS, rows, names)
            ids = self._image_ids(digests)
            self._save_paths((), [(x, ids[d], own) for d in digests for x, own in paths_of[d]])
            if any(by_fields):
                queue.note_change(self.project)
                queue.start_over(self.project)

        batches.write(order, save, self._turn)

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
            if "subject_sha256" in changed and now["subject_sha256"] != digest:
                files.note_replaced(self.project.pk, str(now["subject_sha256"]))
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

    def _new_extras(self, plan: Plan) -> Iterator[tuple[str, int, str]]:
        for paths in chunks([x for x in plan.extras if x not in plan.paths], batches.MOST_ROWS):
            stored = self.project.paths.filter(path__in=paths).values_list(*_PATH_COLUMNS)
            for path, image, extra in stored:
                if not plan.extras[path].items() <= extra.items():
                    yield path, image, json.dumps(extra | plan.extras[path])

    def _write_labels(self, plan: Plan, expert: User | None) -> int:
        corrected = []

        def save(digests: list[str]) -> None:
            ids = self._image_ids(digests)
            chosen = {ids[each]: plan.labels[each] for each in digests}
            corrected.append(seeds.give(self.project, chosen, expert))

        names = dict.fromkeys(plan.labels.values())
        batches.write(names, partial(seeds.named, self.project), self._turn)
        batches.write(plan.labels, save, self._turn)
        return sum(corrected)

    def _save_paths(self, changed: Sequence[str], rows: list[Any]) -> None:
        self._upsert(ImagePath, _PATH_COLUMNS, rows, changed)

    def _upsert(
        self, model: type[Model], columns: Sequence[str], rows: list[Any], changed: Sequence[str]
    ) -> None:
        """The first column is the key."""
        updates = ", ".join(f'"{name}" = excluded."{name}"' for name in changed)
        action = f"UPDATE SET {updates}" if changed else "NOTHING"
        batches.insert(
            model,
            ["project", *columns],
            [(self.project.pk, *row) for row in rows],
            f"ON CONFLICT (project_id, {columns[0]}) DO {action}",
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


def _row(digest: str, capture: Capture | None, changed: Mapping[str, Any]) -> tuple[object, ...]:
    capture, fields = capture or Capture(), {"subject_sha256": digest, **_UNSTATED, **changed}
    fields["box"] = fields["box"] and json.dumps(fields["box"])
    return digest, capture.captured_at, capture.latitude, capture.longitude, *fields.values()
