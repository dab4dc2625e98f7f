"""One round of the loop, as a pure function of the evidence. The site and the simulator call it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from training.arrays import Floats
from training.detectors import asking, progress
from training.detectors.boxes import Detection, Patch, touching, whole_box
from training.detectors.detector import Detector, Scored, ranked
from training.detectors.evidence import Evidence, Grid, Round
from training.detectors.fitting import PoseFit
from training.detectors.patches import Patches
from training.detectors.settings import PAPER_RULE, DetectorSettings
from training.detectors.votes import Tally, Votes, WorkerRates
from training.errors import PoserError

# Of a verdict, which runs from -1 to 1: anything nearer to zero is still in doubt.
_SETTLED = 0.5
# The classifier never outweighs one reliable worker, in log odds.
_MOST_PRIOR = 3.0
_PASSES = 2


@dataclass(frozen=True)
class Step:
    detector: Detector
    top: list[Detection]  # best first, without overlaps or hard negatives
    hard_negatives: list[Patch]
    confirmed: list[Patch]
    grids: list[Grid]  # empty if and only if there is a reason to `stop`
    stop: str | None
    warning: str | None
    workers: dict[str, WorkerRates]

    @property
    def round(self) -> Round:
        """What to add to the evidence, with the responses to its grids as they come."""
        return Round(self.top, self.grids)


def advance(
    patches: Patches,
    evidence: Evidence,
    settings: DetectorSettings,
    patches_left: int | None = None,
) -> Step:
    """Refits, ranks, and plans grids that show at most `patches_left`, repeats and checks too."""
    _check(patches, evidence)
    votes = Votes(evidence.rounds)
    is_kept = (votes.tally().support > 0) & (settings.rule != PAPER_RULE)
    fits = [
        PoseFit(patches, evidence, pose, votes.tiles, is_kept, settings.seed)
        for pose in sorted({each.pose for each in evidence.exemplars})
    ]
    tally, log_odds = _believe(fits, votes)
    verdicts = _verdicts(log_odds, tally)
    taught = -1.0 * (tally.support < 0) if settings.rule == PAPER_RULE else verdicts
    hard_negatives = [tile.patch for tile, x in zip(votes.tiles, taught, strict=True) if x < 0]
    is_confirmed = (verdicts > 0) & (tally.support > 0)
    confirmed = [tile.patch for tile, sure in zip(votes.tiles, is_confirmed, strict=True) if sure]

    poses = []
    scored: list[Scored] = []
    fresh: list[Scored] = []
    rejected = patches.locate(hard_negatives)
    for fit in fits:
        pose, scores = fit.pose(fit.weights(taught))
        poses.append(pose)
        is_out = fit.is_background | touching(fit.found.rows, fit.found.boxes, *rejected)
        for into, kept in ((scored, ~is_out), (fresh, ~is_out & fit.is_new)):
            into.append((fit.name, fit.found.take(kept), scores[kept]))
    top = list(islice(ranked(patches, scored), settings.top))

    grids: list[Grid] = []
    stop = progress.reason_to_stop(evidence.rounds[settings.earlier_rounds :], top, settings)
    if not stop:
        plan = asking.Plan(patches, evidence, settings, votes, tally, log_odds)
        strays = [patch for fit in fits for patch in fit.wild.strays]
        grids, stop = plan.grids(top, ranked(patches, fresh), strays, patches_left)
    warning = progress.warning(evidence, confirmed, fits, verdicts, is_over=bool(stop))
    detector = Detector(patches.backbones, poses)
    return Step(detector, top, hard_negatives, confirmed, grids, stop, warning, tally.workers)


def _check(patches: Patches, evidence: Evidence) -> None:
    if not evidence.exemplars:
        raise PoserError("This attribute has no exemplar. Draw a box round at least one example.")
    shown = [tile.patch for each in evidence.rounds for tile in each.asked()]
    for patch in [*(each.patch for each in evidence.exemplars), *shown]:
        image = f"image {patch.digest[:12]}"
        if patch.digest not in patches.row_of:
            raise PoserError(f"A box lies in {image}, which is not among the images searched.")
        whole_box(patch.box, patches.sizes[patches.row_of[patch.digest]].tolist(), image)
    if {each.patch.digest for each in evidence.exemplars} & set(evidence.backgrounds):
        raise PoserError("An image with an exemplar in it cannot also be a background image.")


def _believe(fits: Sequence[PoseFit], votes: Votes) -> tuple[Tally, Floats]:
    """Each judged patch's log odds: its clicks, and what the other patches say of it."""
    tally, priors = votes.tally(), np.zeros(len(votes.tiles))
    for _ in range(_PASSES if votes.tiles else 1):
        verdicts = _verdicts(priors + tally.support, tally)
        for fit in fits:
            priors[fit.is_own] = fit.calibrate(fit.weights(verdicts), tally.support)[fit.is_own]
        priors = priors.clip(-_MOST_PRIOR, _MOST_PRIOR)
        tally = votes.tally(priors)
    return tally, priors + tally.support


def _verdicts(log_odds: Floats, tally: Tally) -> Floats:
    """From -1 to 1; zero for a patch in doubt, and for one that nobody judged in earnest."""
    verdicts = np.tanh(log_odds / 2)
    return verdicts * (np.abs(verdicts) > _SETTLED) * (tally.support != 0)
