"""Each attribute's latest detector, and the boxes that it finds in the project."""

import tempfile
from pathlib import Path

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from annotation.models import Attribute, Job, Project
from annotation.services import files, schedule
from annotation.services.detectors import record
from training.detectors.detector import Detector
from training.detectors.findings import Findings
from training.errors import PoserError


def folder_of(attribute: Attribute) -> str:
    return f"{files.folder_of(attribute.project_id)}/attributes/{attribute.pk}"


def save(attribute: Attribute, detector: Detector, found: Findings) -> None:
    for name, content in (("detector", detector.to_bytes()), ("boxes", found.to_bytes())):
        default_storage.save(f"{folder_of(attribute)}/{name}", ContentFile(content))


def detector_bytes(attribute: Attribute) -> bytes:
    return _read(attribute, "detector")


def detector(attribute: Attribute) -> Detector:
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "detector")).write_bytes(detector_bytes(attribute))
        return Detector.load(file)


def boxes(attribute: Attribute) -> Findings:
    return Findings.from_bytes(_read(attribute, "boxes"))


def stale(project: Project) -> list[Attribute]:
    """Those that can be fitted, and whose results leave some image, exemplar or answer out."""
    fit = project.attributes.exclude(exemplars=None).exclude(state=Attribute.State.FAILED)
    return [each for each in fit if each.evidence != record.fingerprint(each)]


def are_current(project: Project) -> bool:
    """If not, they are brought up to date, and the caller asks again."""
    if waiting := stale(project):
        project.attributes.filter(pk__in=[each.pk for each in waiting]).update(wants_refit=True)
        schedule.enqueue(project, Job.Kind.DETECTORS)
    return not waiting


def _read(attribute: Attribute, name: str) -> bytes:
    if attribute.state == Attribute.State.FAILED:  # an earlier fit would leave something out
        raise PoserError(f"'{attribute}' has failed. {attribute.reason}")
    if not (attribute.evidence and attribute.exemplars.exists()):
        raise PoserError(f"'{attribute}' has no exemplar. Draw a box round at least one example.")
    return files.read(f"{folder_of(attribute)}/{name}")
