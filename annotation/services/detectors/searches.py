"""A detector on images that are not the project's."""

import shutil
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from annotation.models import Attribute, Import
from annotation.services import files, uploads
from annotation.services.detectors import fitting, results
from annotation.services.jobs import GivesWay, Run
from training.detectors import findings
from training.detectors.detector import Detector
from training.detectors.library import PatchLibrary
from training.detectors.settings import LEAST_SCORE
from training.errors import PoserError
from training.listing import Skipped
from training.sources import ImageSource


def search(
    detector: Detector,
    source: ImageSource,
    cache: Path,
    device: str,
    carry_on: Callable[[int, int], bool] = lambda *_: True,
) -> tuple[findings.Findings, list[Skipped]]:
    digest_of, skipped = source.scan()
    path_of = {digest: path for path, digest in digest_of.items()}
    if not path_of:
        raise PoserError(f"None of these files is an image that Poser reads: {skipped[0].reason}.")
    library = PatchLibrary(cache, detector.backbones)
    keys = list(path_of)
    if not library.complete(keys, lambda each: source.read(path_of[each]), device, carry_on):
        raise GivesWay
    found = findings.search(detector, library.load(keys), digest_of)
    return found, skipped + found.too_small


def run_queued(run: Run) -> None:
    uploads.work_through(run, uploads.queued(run.project, searches=True), _search)


def found_in(batch: Import) -> findings.Findings:
    if batch.kind != Import.Kind.SEARCH or batch.state != Import.State.DONE:
        raise PoserError("This is not a search that has finished.")
    return findings.Findings.from_bytes(files.read(uploads.result_name(batch)))


def _search(run: Run, batch: Import) -> list[Skipped]:
    if batch.attribute is None:
        raise PoserError("A search needs an attribute.")
    detector = _current(run, batch.attribute)
    # Not the shared cache: nothing is to be left of images that belong to no project.
    cache = settings.POSER_FEATURES / "searches" / str(batch.pk)
    with ExitStack() as scratch:
        scratch.push(lambda kind, *_: _drop(cache, is_kept=kind is GivesWay))
        source = ImageSource(uploads.listing(batch, scratch))
        found, skipped = search(detector, source, cache, settings.POSER_DEVICE, run.carry_on)
    default_storage.save(uploads.result_name(batch), ContentFile(found.to_bytes()))
    batch.added, batch.labelled = len(found.images), len(found.above(LEAST_SCORE))
    return skipped


def _current(run: Run, attribute: Attribute) -> Detector:
    """The job that refits it may have given way to this one."""
    if attribute not in results.stale(run.project):
        return results.detector(attribute)
    fitter = fitting.Fitter(run.project)
    if not fitter.complete(settings.POSER_DEVICE, run.carry_on):
        raise GivesWay
    return fitter.fit(attribute).step.detector


def _drop(cache: Path, *, is_kept: bool) -> None:
    if not is_kept:
        shutil.rmtree(cache, ignore_errors=True)
