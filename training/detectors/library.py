"""The patches of a set of images: computed if they are new, and loaded."""

from collections.abc import Callable, Sequence
from pathlib import Path

from training.detectors.patches import Patches
from training.detectors.settings import Backbones
from training.errors import PoserError
from training.features.library import Library, follow
from training.features.store import Shards

CELLS = "-cells"


class PatchLibrary:
    """Images go by the SHA-256 of their files, so every attribute and project shares it."""

    def __init__(self, cache: Path, backbones: Backbones) -> None:
        self._backbones = backbones
        self._cells = Shards(cache, backbones.dense, CELLS)
        self._contexts = Library(cache, backbones.context)

    def missing(self, keys: Sequence[str]) -> set[str]:
        return self._cells.missing(keys) | self._contexts.missing(keys)

    def complete(
        self,
        keys: Sequence[str],
        read: Callable[[str], bytes],
        device: str,
        carry_on: Callable[[int, int], bool] = lambda done, total: True,
    ) -> bool:
        """Computes what is missing, while `carry_on` agrees. Returns whether all is there.

        An image counts twice in `done` and `total`: once for its context, once for its cells.
        """
        keys = list(dict.fromkeys(keys))
        missing, total = self._cells.missing(keys), 2 * len(keys)
        have = len(keys) - len(missing)
        wanted = True

        def after_contexts(done: int, _: int) -> bool:
            nonlocal wanted
            return (wanted := carry_on(have + done, total))

        has_contexts = self._contexts.complete(keys, read, device, after_contexts)
        if not (missing and wanted):
            return has_contexts and not missing
        from training.detectors.extraction import extract_cells

        batches = extract_cells(self._cells, sorted(missing), read, device)
        return follow(
            batches, "Patches", have, len(keys), lambda done, _: carry_on(len(keys) + done, total)
        )

    def load(self, keys: Sequence[str]) -> Patches:
        """A row for each distinct key, in their order."""
        if not (keys := list(dict.fromkeys(keys))):
            raise PoserError("There are no images to search.")
        stored, contexts = self._cells.read(keys), self._contexts.load(keys).embeddings
        return Patches(self._backbones, keys, stored["sizes"], stored["cells"], contexts)
