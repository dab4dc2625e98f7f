"""Fitting one pose's classifier to its exemplars, the crowd's verdicts and the wild."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from training.arrays import Bools, Floats, shares
from training.detectors.boxes import touching
from training.detectors.detector import Pose, log_fit
from training.detectors.evidence import Evidence, Tile
from training.detectors.locator import Locator, box_fits
from training.detectors.patches import Patches
from training.detectors.svm import Samples, platt_scale
from training.detectors.wild import Wild

# Beside a hard negative's weight of one.
_WILD_WEIGHT, _MATCH_WEIGHT, _EXEMPLAR_WEIGHT = 0.3, 2.0, 3.0
# Of the pool's look-alikes, this share is too likely a match to count as a negative.
_LIKELY_SHARE = 0.1
# What a box loses in margin for fitting e times worse.
_FIT_MARGIN = 0.5
_CERTAIN = 10.0


class PoseFit:
    """The samples are the exemplars, the judged tiles, the wild's strays and its look-alikes."""

    def __init__(
        self,
        patches: Patches,
        evidence: Evidence,
        name: str,
        tiles: Sequence[Tile],
        is_kept: Bools,
        seed: int,
    ) -> None:
        """`is_kept` are the tiles that may show which features matter, as the exemplars do."""
        self.name, self._patches = name, patches
        exemplars = [each.patch for each in evidence.exemplars if each.pose == name]
        self._locator = Locator.train(patches, *patches.locate(exemplars))
        maps = self._locator.maps(patches)
        self.found = found = self._locator.propose(patches, maps)
        self._inside = patches.inside(found.rows, found.boxes)

        taken = [each.patch for each in evidence.exemplars] + [tile.patch for tile in tiles]
        backgrounds = set(evidence.backgrounds)
        is_background = np.array([digest in backgrounds for digest in patches.digests])
        self.wild = Wild.draw(patches, found, self._locator.aspect, taken, is_background, seed)
        self.is_background = is_background[found.rows]
        self.is_new = ~touching(found.rows, found.boxes, *patches.locate(taken))
        self.is_own = np.array([tile.pose == name for tile in tiles], bool)

        listed = [*exemplars, *(tile.patch for tile in tiles), *self.wild.strays]
        self._exemplars = slice(len(exemplars))
        self._tiles = slice(len(exemplars), len(exemplars) + len(tiles))
        self._look_alikes = slice(len(listed), None)
        (rows, boxes), alike = patches.locate(listed), self.wild.look_alikes
        fits = log_fit(np.append(box_fits(patches, maps, rows, boxes), found.fits[alike]))
        self._usual_fit = float(np.median(fits[self._exemplars]))
        self._by_fit = _FIT_MARGIN * (fits - self._usual_fit)

        inside = np.vstack([patches.inside(rows, boxes), self._inside[alike]])
        rows = np.append(rows, found.rows[alike])
        is_match = np.zeros(len(rows), bool)
        is_match[self._exemplars], is_match[self._tiles] = True, is_kept & self.is_own
        self._samples = Samples([inside, *(x[rows] for x in patches.contexts)], rows, is_match)

    def weights(self, verdicts: Floats) -> Floats:
        """The tiles' `verdicts` run from -1 for a sure non-match to 1 for a sure match."""
        weights = np.full(len(self._by_fit), -_WILD_WEIGHT)
        weights[self._exemplars] = _EXEMPLAR_WEIGHT
        # A match that another pose found may look nothing like this one.
        weights[self._tiles] = verdicts * np.where(verdicts > 0, _MATCH_WEIGHT * self.is_own, 1)
        if not self.wild.is_clean:
            # By the matches' mean: an SVM would already have learnt these as non-matches.
            matches = shares(weights.clip(min=0))
            likeness = (self._samples.products @ matches + self._by_fit)[self._look_alikes]
            likely = np.argsort(-likeness)[: math.ceil(_LIKELY_SHARE * len(likeness))]
            weights[self._look_alikes][likely] = 0
        return weights

    def calibrate(self, weights: Floats, support: Floats) -> Floats:
        """Sets the scale. Returns each tile's log odds, from a fit that never saw it."""
        margins = self._samples.unseen_margins(weights) + self._by_fit
        exemplars, tiles = margins[self._exemplars], margins[self._tiles]
        self._slope, self._intercept = platt_scale(
            np.append(exemplars, tiles[self.is_own]),
            np.append(np.full(len(exemplars), _CERTAIN), support[self.is_own]),
        )
        return self._slope * tiles + self._intercept

    def pose(self, weights: Floats) -> tuple[Pose, Floats]:
        """The classifier, and the log odds of `found`."""
        normal, bias = self._samples.plane(weights)
        pose = Pose(
            self.name,
            self._locator,
            (self._slope * np.append(normal, _FIT_MARGIN)).astype(np.float32),
            float(self._slope * (bias - _FIT_MARGIN * self._usual_fit) + self._intercept),
        )
        return pose, pose.log_odds(self._patches, self.found, self._inside)

    def exemplars_by_the_crowd(self, verdicts: Floats) -> Floats:
        """The chance that each exemplar matches, to a classifier of the crowd's matches alone."""
        weights = self.weights(verdicts)
        weights[self._exemplars] = 0
        margins = (self._samples.margins(weights) + self._by_fit)[self._exemplars]
        return expit(self._slope * margins + self._intercept)
