"""Expert labels from a table: matching its rows to images and classes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import TypeVar

from django.contrib.auth.models import User

from annotation.models import Category, Project
from annotation.services import classes, verdicts
from annotation.services.reading.rows import LabelRow, refuse
from training.sources import plain_path

Key = TypeVar("Key")


def match_rows(rows: Sequence[LabelRow], *path_sets: Iterable[str]) -> list[LabelRow]:
    """The rows with their paths spelt as the images spell them. Earlier sets of paths win ties."""
    indexes = [_PathIndex(paths) for paths in path_sets]
    matched, faults = [], []
    spelt_out = cache(lambda: {plain_path(row.path) for row in rows})
    for row in rows:
        rivals: list[str] = []
        for index in indexes:
            if found := index.exactly(row.path):
                # A second card's IMG_1.JPG must not take its label to the first card's.
                found = found + [each for each in rivals if plain_path(each) not in spelt_out()]
                break
            rivals = rivals or index.ending_with(row.path)
        found = found or rivals
        if len(found) == 1:
            matched.append(row if row.path == found[0] else replace(row, path=found[0]))
        elif found:
            faults.append(f"{row.where}: '{row.path}' could be '{found[0]}' or '{found[1]}'")
        else:
            like = next(filter(None, (index.like(row.path) for index in indexes)), None)
            hint = f"; the nearest is '{like}'" if like else ""
            faults.append(f"{row.where}: there is no image '{row.path}'{hint}")
    refuse(faults)
    return matched


def check(
    project: Project | None, rows: Iterable[LabelRow], image_of: Callable[[str], Key]
) -> dict[Key, str]:
    """The class name that each image is to get. It writes nothing."""
    known = project.categories.select_related("merged_into") if project else []
    # By a name in any case: how it is spelt, and what it goes by after merges.
    names = {each.name.casefold(): (each.name, (each.merged_into or each).name) for each in known}
    chosen: dict[Key, tuple[LabelRow, str]] = {}
    faults = []
    for row in rows:
        name = classes.tidy(row.label)
        if row.others.get("source") in ("crowd", "model") and "confidence" in row.others:
            faults.append(
                f"{row.where}: this is an exported label, and no expert's. Keep "
                "only the rows that an expert checked, "
                "and delete the 'source' column"
            )
            continue
        if not 0 < len(name) <= Category.NAME_LENGTH:
            faults.append(f"{row.where}: a class name has 1 to {Category.NAME_LENGTH} characters")
            continue
        spelt, meant = names.setdefault(name.casefold(), (name, name))
        first, first_meant = chosen.setdefault(image_of(row.path), (row, meant))
        if spelt != name:
            faults.append(f"{row.where}: '{name}' and '{spelt}' differ only by case")
        elif first_meant != meant:
            faults.append(
                f"{row.where}: '{row.path}' is labelled '{name}', but the same image is "
                f"'{first_meant}' in {first.where}"
            )
    refuse(faults)
    return {image: classes.tidy(row.label) for image, (row, _) in chosen.items()}


def give(project: Project, chosen: Mapping[int, str], expert: User | None) -> int:
    """Adds a verdict wherever the label is new or differs; returns how many were corrections."""
    categories = named(project, chosen.values())
    before = verdicts.trusted_labels(project, among=chosen)
    given = verdicts.give(project, {image: categories[x] for image, x in chosen.items()}, expert)
    return sum(each.image_id in before for each in given)


def named(project: Project, names: Iterable[str]) -> dict[str, Category]:
    """Those that are new are created, in this order."""
    wanted = dict.fromkeys(names)
    found = {each.name: each for each in project.categories.filter(name__in=wanted)}
    new = [Category(project=project, name=name) for name in wanted if name not in found]
    return found | {each.name: each for each in Category.objects.bulk_create(new)}


def record(project: Project, rows: Iterable[LabelRow], image_ids: Mapping[str, int]) -> None:
    give(project, check(project, rows, image_ids.__getitem__), None)


class _PathIndex:
    """Each way to look a path up is built when a row first needs it."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = dict.fromkeys(paths)
        self._by_ending: dict[int, dict[str, list[str]]] = {}

    def exactly(self, wanted: str) -> list[str]:
        return [wanted] if wanted in self._paths else self._by_plain.get(plain_path(wanted), [])

    def ending_with(self, wanted: str) -> list[str]:
        """A bare file name, or a path below a zip's wrapping folder."""
        plain = plain_path(wanted)
        parts = plain.count("/") + 1
        if parts > self._deepest:
            return []
        if parts not in self._by_ending:
            index = self._by_ending[parts] = defaultdict(list)
            for each, paths in self._by_plain.items():
                index["/".join(each.split("/")[-parts:])] += paths
        return self._by_ending[parts].get(plain, [])

    def like(self, wanted: str) -> str | None:
        """One whose name is the same but for its case, its extension or its folders."""
        return self._by_stem.get(_stem(plain_path(wanted)))

    @cached_property
    def _by_plain(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for path in self._paths:
            index[plain_path(path)].append(path)
        return index

    @cached_property
    def _by_stem(self) -> dict[str, str]:
        return {_stem(plain): paths[0] for plain, paths in self._by_plain.items()}

    @cached_property
    def _deepest(self) -> int:
        return max((each.count("/") + 1 for each in self._by_plain), default=0)


def _stem(path: str) -> str:
    return path.rpartition("/")[2].rsplit(".", 1)[0].casefold()
