"""Expert labels: matching a table's rows to images, and recording them as verdicts."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from annotation.models import Category, Project, Question, Status, Verdict
from annotation.services import queue, review
from annotation.services.tables import LabelRow, refuse
from training.sources import plain_path


def trusted_labels(project: Project) -> dict[int, int]:
    """Each expert-labelled image's id, with the id of its latest class."""
    return dict(project.verdicts.order_by("pk").values_list("image_id", "category_id"))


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


def record(project: Project, rows: Iterable[LabelRow], image_ids: Mapping[str, int]) -> int:
    """Adds a verdict wherever the label is new or differs; returns how many were corrections."""
    categories = {each.name.casefold(): each for each in project.categories.all()}
    chosen: dict[int, tuple[LabelRow, Category]] = {}
    faults = []
    for row in rows:
        name = tidy(row.label)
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
        category = categories[name.casefold()]
        first, first_category = chosen.setdefault(image_ids[row.path], (row, category))
        if category.name != name:
            faults.append(f"{row.where}: '{name}' and '{category}' differ only by case")
        elif first_category != category:
            faults.append(
                f"{row.where}: '{row.path}' is labelled '{name}', but the same image is "
                f"'{first_category}' in {first.where}"
            )
    refuse(faults)

    current = trusted_labels(project)
    changed = {image: each for image, (_, each) in chosen.items() if current.get(image) != each.pk}
    Verdict.objects.bulk_create(
        Verdict(project=project, image_id=image, category=category)
        for image, category in changed.items()
    )
    review.settle(project, changed)
    has_new_class = not {each.pk for each in changed.values()} <= set(current.values())
    if has_new_class or changed.keys() & current.keys():
        # The waiting questions know nothing of the class, or show the image under its old one.
        queue.start_over(project)
    settled = project.questions.filter(state__in=Question.UNCLAIMED, purpose=Question.Purpose.REAL)
    settled.filter(image__verdicts__isnull=False).update(state=Question.State.WITHDRAWN)
    return len(changed.keys() & current.keys())


def tidy(label: str) -> str:
    name = unicodedata.normalize("NFC", " ".join(label.split()))
    return name.lower() if name.lower() in Status.values[1:] else name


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
