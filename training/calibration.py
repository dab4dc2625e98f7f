"""How much each backbone counts, and how sure the classifier may be: one fit gives both."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.optimize import minimize

from training.arrays import Bools, Floats, Ints, softmax
from training.streaming import in_parts, in_threads

# The spread of the prior on the scales' logs, between backbones.
_SPREAD_BETWEEN = 0.7
# Some images are unlike their class, so confident mistakes outnumber a softmax's tail. Every
# probability is therefore a mixture: (share, temperature).
_MIXTURE = ((0.85, 1), (0.15, 3))


def probabilities_from(logits: Floats, log_prior: Floats) -> Floats:
    sure, lapsed = (share * softmax(logits / heat + log_prior) for share, heat in _MIXTURE)
    return sure + lapsed


def scale_for(scores: Floats, confidence: float) -> float:
    """The scale at which these scores, (images, classes), are this confident on average."""
    flat = np.zeros(1, np.float32)
    low, high = 1e-3, 1e3
    for _ in range(12):
        middle = (low * high) ** 0.5
        is_low = probabilities_from(middle * scores, flat).max(axis=1).mean() < confidence
        low, high = (middle, high) if is_low else (low, middle)
    return middle


@dataclass(frozen=True)
class Judges:
    """Images that the scores were made without, and what is known of each one's class."""

    rows: Ints
    scores: Floats  # (backbones, rows, classes)
    likelihood: Floats  # (rows, classes); one-hot for an expert's label
    log_prior: Floats  # (rows, classes)

    def where(self, kept: Bools | Ints) -> "Judges":
        scores = np.ascontiguousarray(self.scores[:, kept])
        return Judges(self.rows[kept], scores, self.likelihood[kept], self.log_prior[kept])


@dataclass(frozen=True)
class Calibration:
    """A scale for each backbone's scores, which are (backbones, images, classes).

    A fine-tuned backbone, the last, would only echo the labels that it was `taught`. It has no
    say on those images, and the others have scales of their own there.
    """

    scales: Floats
    taught: Bools | None = None
    taught_scales: Floats | None = None

    @classmethod
    def fit(
        cls,
        judges: Judges,
        taught: Bools | None,
        typical: float,
        spread: float = 1.0,
    ) -> "Calibration":
        """With little evidence the scales stay near equal, and their sum near `typical`."""
        if taught is None:
            return cls(_most_probable(judges, typical, spread))
        fresh = judges.where(~taught[judges.rows])
        return cls(
            _most_probable(fresh, typical, spread),
            taught,
            _most_probable(replace(judges, scores=judges.scores[:-1]), typical, spread),
        )

    def probabilities(self, scores: Floats, log_prior: Floats, rows: Ints) -> Floats:
        """`scores` are those of the images `rows`."""
        logits = np.tensordot(self.scales, scores, 1)
        if self.taught is not None and self.taught_scales is not None:
            taught = self.taught[rows]
            logits[taught] = np.tensordot(self.taught_scales, scores[:-1, taught], 1)
        return probabilities_from(logits, log_prior)


def _most_probable(judges: Judges, typical: float, spread: float) -> Floats:
    backbones, count, classes = judges.scores.shape
    parts = [judges.where(each) for each in in_parts(np.arange(count), classes)]

    def scales(logs: Floats) -> Floats:
        return (typical / backbones * np.exp(logs)).astype(np.float32)

    def cost(logs: Floats) -> tuple[float, Floats]:
        losses, slopes = zip(*in_threads(partial(_loss, scales(logs)), parts), strict=True)
        slope = scales(logs) * sum(slopes)
        apart, overall = (logs - logs.mean()) / _SPREAD_BETWEEN, logs.mean() / spread
        return (
            sum(losses) + (apart @ apart + overall**2) / 2,
            slope + apart / _SPREAD_BETWEEN + overall / spread / backbones,
        )

    start, options = np.zeros(backbones), {"maxiter": 20, "ftol": 1e-5}
    bounds = [(-5, 3)] * backbones
    return scales(
        minimize(cost, start, method="L-BFGS-B", jac=True, bounds=bounds, options=options).x
    )


def _loss(scales: Floats, judges: Judges) -> tuple[float, Floats]:
    """The judges' negative log evidence, and its slope by each scale."""
    flat = judges.scores.reshape(len(scales), -1)
    logits = (scales @ flat).reshape(judges.likelihood.shape)
    evidence, by_logit = np.zeros((len(logits), 1), np.float32), np.zeros_like(logits)
    for share, heat in _MIXTURE:
        predicted = softmax(logits / heat + judges.log_prior)
        joint = share * predicted * judges.likelihood
        fit = joint.sum(axis=1, keepdims=True)
        evidence += fit
        by_logit += (predicted * fit - joint) / heat
    return -np.log(evidence).sum(dtype=float), flat @ (by_logit / evidence).ravel()
