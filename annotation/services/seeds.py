"""Expert labels from a table: matching its rows to images and classes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from django.contrib.auth.models import User

from annotation.models import Category, Project
from annotation.services import classes, verdicts
from annotation.services.tables import LabelRow, refuse
from training.sources import plain_path


def match_rows(rows: Iterable[LabelRow], *path_sets: Iterable[str]) -> list[LabelRow]:
    """The rows with their paths spelt as the images spell them. Earlier sets of paths win."""
    indexes = [_PathIndex(paths) for paths in path_sets]
    matched, faults = [], []
    for row in rows:
        wanted = plain_path(row.path)
        found = next(filter(None, (index.exactly(wanted) for index in indexes)), None)
        found = found or next(filter(None, (index.ending_with(wanted) for index in indexes)), [])
        if len(found) == 1:
            matched.append(replace(row, path=found[0]))
        elif found:
            faults.append(f"{row.where}: '{row.path}' could be '{found[0]}' or '{found[1]}'")
        else:
            faults.append(f"{row.where}: there is no image '{row.path}'")
    refuse(faults)
    return matched


def record(
    project: Project,
    rows: Iterable[LabelRow],
    image_ids: Mapping[str, int],
    expert: User | None = None,
) -> int:
    """Adds a verdict wherever the label is new or differs; returns how many were corrections."""
    categories = {
        each.name.casefold(): each for each in project.categories.select_related("merged_into")
    }
    chosen: dict[int, tuple[LabelRow, Category]] = {}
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
        if name.casefold() not in categories:
            categories[name.casefold()] = project.categories.create(name=name)
        spelt = categories[name.casefold()]
        category = spelt.merged_into or spelt
        first, first_category = chosen.setdefault(image_ids[row.path], (row, category))
        if spelt.name != name:
            faults.append(f"{row.where}: '{name}' and '{spelt}' differ only by case")
        elif first_category != category:
            faults.append(
                f"{row.where}: '{row.path}' is labelled '{name}', but the same image is "
                f"'{first_category}' in {first.where}"
            )
    refuse(faults)

    before = verdicts.trusted_labels(project)
    given = verdicts.give(project, {image: each for image, (_, each) in chosen.items()}, expert)
    return sum(each.image_id in before for each in given)


class _PathIndex:
    def __init__(self, paths: Iterable[str]) -> None:
        self._by_name: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        self._by_path: defaultdict[str, list[str]] = defaultdict(list)
        for path in paths:
            plain = plain_path(path)
            self._by_name[PurePosixPath(plain).name].append((plain, path))
            self._by_path[plain].append(path)

    def exactly(self, wanted: str) -> list[str]:
        return self._by_path.get(wanted, [])

    def ending_with(self, wanted: str) -> list[str]:
        """A bare file name, or a path below a zip's wrapping folder."""
        named = self._by_name.get(PurePosixPath(wanted).name, [])
        return [path for plain, path in named if plain.endswith(f"/{wanted}")]
