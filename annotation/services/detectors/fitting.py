"""Fitting a project's detectors on its images, which are loaded once for all of them."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from django.conf import settings

from annotation.models import Attribute, Image, Project
from annotation.services import backbones, files, outages
from annotation.services.detectors import attributes, record, results
from training.detectors import findings, loop
from training.detectors.evidence import Evidence
from training.detectors.library import CELLS, PatchLibrary
from training.detectors.patches import Patches
from training.detectors.settings import Backbones, DetectorSettings
from training.errors import PoserError


class Fit(NamedTuple):
    step: loop.Step
    evidence: Evidence
    found: findings.Findings
    fingerprint: str
    patches_shown: int


class Fitter:
    def __init__(self, project: Project) -> None:
        self._project = project
        # Before the images are listed, so that one added meanwhile leaves the results stale.
        self._fingerprints = {
            each.pk: record.fingerprint(each) for each in project.attributes.all()
        }
        self._digest_of = dict(project.paths.order_by("path").values_list("path", "image__sha256"))
        self._backgrounds = list(
            project.backgrounds.order_by("pk").values_list("sha256", flat=True)
        )
        self._hidden = set(Image.hidden_in(project).values_list("sha256", flat=True))
        self._digests = sorted({*self._digest_of.values(), *self._backgrounds})
        names = backbones.located(backbones.pretrained(project))
        self._backbones = Backbones.of(names)
        self._library = PatchLibrary(settings.POSER_FEATURES, self._backbones)

    def complete(self, device: str, carry_on: Callable[[int, int], bool] = lambda *_: True) -> bool:
        self._share()
        try:
            return self._library.complete(self._digests, files.read_original, device, carry_on)
        finally:
            self._share()

    def _share(self) -> None:
        backbones.share_features(self._backbones.context)
        backbones.share_features([self._backbones.dense], CELLS)

    def fit(self, attribute: Attribute) -> Fit:
        """Images for experts only are searched, but neither learnt from nor asked about."""
        usable = self._for_crowd.row_of.keys()
        rounds, shown = record.rounds(attribute, usable), record.patches_shown(attribute)
        drawn = record.exemplars(attribute)
        evidence = Evidence(
            [each for each in drawn if each.patch.digest not in self._hidden],
            list(rounds.values()),
            [each for each in self._backgrounds if each in usable],
        )
        if drawn and not evidence.exemplars:
            raise PoserError("Each of its exemplars is on an image for experts only. Draw another.")
        chosen = DetectorSettings(
            attribute.rule,
            seed=self._project.random_seed,
            earlier_rounds=sum(number < attribute.first_step for number in rounds),
        )
        step = loop.advance(
            self._for_crowd, evidence, chosen, max(0, attribute.patch_limit - shown)
        )
        pose_of = {tile.patch: tile.pose for each in evidence.rounds for tile in each.asked()}
        confirmed = {patch: pose_of[patch] for patch in step.confirmed}
        found = findings.search(
            step.detector, self._all, self._digest_of, drawn, confirmed, step.hard_negatives
        )
        return Fit(step, evidence, found, self._fingerprints.get(attribute.pk, ""), shown)

    @cached_property
    def _all(self) -> Patches:
        return self._library.load(self._digests)

    @cached_property
    def _for_crowd(self) -> Patches:
        searchable = self._all.searchable()
        is_shown = ~np.isin(searchable.digests, list(self._hidden))
        return searchable if is_shown.all() else searchable.take(np.flatnonzero(is_shown))


def bring_up_to_date(project: Project, device: str) -> None:
    """Here and now, for a command."""
    if stale := results.stale(project):
        fitter = Fitter(project)
        fitter.complete(device)
        for attribute in stale:
            try:
                publish(attribute, fitter.fit(attribute))
            except PoserError as error:  # the others go on
                if outages.behind(error):
                    raise
                attributes.fail(attribute, str(error))


def publish(attribute: Attribute, fit: Fit) -> None:
    results.save(attribute, fit.step.detector, fit.found)
    Attribute.objects.filter(pk=attribute.pk).update(
        evidence=fit.fingerprint,
        wants_refit=False,
        warning=fit.step.warning or "",
        worker_rates={worker: vars(rates) for worker, rates in fit.step.workers.items()},
    )
