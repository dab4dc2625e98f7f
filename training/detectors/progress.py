"""When the loop ends, and when a researcher should look at it."""

from collections.abc import Sequence

import numpy as np

from training.arrays import Floats
from training.detectors.boxes import Detection, Patch
from training.detectors.evidence import Evidence, Round
from training.detectors.fitting import PoseFit
from training.detectors.settings import DetectorSettings

CONVERGED = "The top detections hardly changed in the last round."
LAST_ROUND = "The last round is done."
NOTHING_TO_ASK = "No patch is left that is worth asking about."
OUT_OF_BUDGET = "Its limit of patches is reached."
NO_CHECKS = "No patch is surely a non-match, to check workers by. Add background images."

STALLED = (
    "The detector has stalled: the crowd confirms almost nothing that it finds. "
    "Add exemplars, or images in which the attribute is more common."
)
DRIFTED = (
    "The detector has drifted: what the crowd confirms no longer looks like the exemplars. "
    "Check the top detections and the workers."
)

_UNCHANGED_SHARE = 0.97
_ROUNDS_TO_STALL, _FEW_MATCHES = 2, 3
_MATCHES_TO_DRIFT, _UNLIKELY = 5, 0.1


def reason_to_stop(
    rounds: Sequence[Round],
    top: Sequence[Detection],
    settings: DetectorSettings,
) -> str | None:
    if len(rounds) >= settings.max_rounds:
        return LAST_ROUND
    if not rounds:
        return None
    # Nothing changes either after a round that nobody answered in earnest.
    heard = [any(map(grid.is_earnest, grid.responses)) for grid in rounds[-1].grids]
    before = {each.patch for each in rounds[-1].top}
    unchanged = sum(each.patch in before for each in top)
    is_settled = unchanged >= _UNCHANGED_SHARE * max(len(top), len(before))
    return CONVERGED if is_settled and 2 * sum(heard) > len(heard) else None


def warning(
    evidence: Evidence,
    confirmed: Sequence[Patch],
    fits: Sequence[PoseFit],
    verdicts: Floats,
    *,
    is_over: bool,
) -> str | None:
    for fit in fits:
        can_tell = (verdicts[fit.is_own] > 0).sum() >= _MATCHES_TO_DRIFT
        if can_tell and np.median(fit.exemplars_by_the_crowd(verdicts)) < _UNLIKELY:
            return DRIFTED
    answered = sum(any(each.asked()) for each in evidence.rounds)
    has_tried = answered >= (1 if is_over else _ROUNDS_TO_STALL)
    return STALLED if has_tried and len(confirmed) < _FEW_MATCHES else None
