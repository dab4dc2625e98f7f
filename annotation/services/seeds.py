"""Expert labels: matching a table's rows to images, and recording them as verdicts."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from annotation.models import Category, Project, Question, Verdict
from annotation.services import queue, review
from annotation.services.tables import LabelRow
from training.errors import PoserError
from training.sources import plain_path

_FAULTS_SHOWN = 10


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
            matched.append(LabelRow(row.where, found[0], row.label))
        elif found:
            faults.append(f"{row.where}: '{row.path}' could be '{found[0]}' or '{found[1]}'")
        else:
            faults.append(f"{row.where}: there is no image '{row.path}'")
    _refuse(faults)
    return matched


def record(project: Project, rows: Iterable[LabelRow], image_ids: Mapping[str, int]) -> int:
    """Adds a verdict wherever the label is new or differs; returns how many were corrections."""
    categories = {_class_key(each.name): each for each in project.categories.all()}
    chosen: dict[int, tuple[LabelRow, Category]] = {}
    faults = []
    for row in rows:
        name = unicodedata.normalize("NFC", " ".join(row.label.split()))
        if not 0 < len(name) <= Category.NAME_LENGTH:
            faults.append(f"{row.where}: a class name has 1 to {Category.NAME_LENGTH} characters")
            continue
        if _class_key(name) not in categories:
            categories[_class_key(name)] = project.categories.create(name=name)
        category = categories[_class_key(name)]
        first, first_category = chosen.setdefault(image_ids[row.path], (row, category))
        if category.name != name:
            faults.append(f"{row.where}: '{name}' and '{category}' differ only by case")
        elif first_category != category:
            faults.append(
                f"{row.where}: '{row.path}' is labelled '{name}', but the same image is "
                f"'{first_category}' in {first.where}"
            )
    _refuse(faults)

    current = trusted_labels(project)
    changed = {image: each for image, (_, each) in chosen.items() if current.get(image) != each.pk}
    Verdict.objects.bulk_create(
        Verdict(project=project, image_id=image, category=category)
        for image, category in changed.items()
    )
    review.settle(project, changed)
    if changed.keys() & current.keys():
        # They may show the corrected image as an example of its old class.
        queue.withdraw_unclaimed(project, with_gold=True)
    settled = project.questions.filter(state__in=Question.UNCLAIMED, purpose=Question.Purpose.REAL)
    settled.filter(image__verdicts__isnull=False).update(state=Question.State.WITHDRAWN)
    return len(changed.keys() & current.keys())


def _class_key(name: str) -> str:
    return name.casefold()


def _refuse(faults: list[str]) -> None:
    if faults:
        more = [f"and {len(faults) - _FAULTS_SHOWN} more"] if len(faults) > _FAULTS_SHOWN else []
        raise PoserError("\n".join([*faults[:_FAULTS_SHOWN], *more, "Nothing was imported."]))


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
