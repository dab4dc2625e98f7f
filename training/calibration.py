"""How much each backbone counts, and how sure the classifier may be: one fit gives both."""

import numpy as np
from scipy.optimize import minimize

from training.arrays import Floats, softmax

# Spreads of the prior, in natural logs: between backbones, and of their common scale.
_SPREAD_BETWEEN = 0.7
_SPREAD_OVERALL = 1.5


def fit_scales(
    scores: Floats, likelihood: Floats, typical: float, log_prior: Floats | float = 0.0
) -> Floats:
    """The most probable scale for each backbone's scores, given what is known of some images.

    `scores` is (backbones, images, classes), from fits that did not see those images.
    `likelihood` is (images, classes): one-hot for an expert's label. With little evidence the
    scales stay near equal, and their sum near `typical`.
    """
    backbones = len(scores)
    flat = scores.reshape(backbones, -1)

    def cost(logs: Floats) -> tuple[float, Floats]:
        scales = typical / backbones * np.exp(logs)
        predicted = softmax(
            (scales.astype(np.float32) @ flat).reshape(likelihood.shape) + log_prior
        )
        joint = predicted * likelihood
        evidence = joint.sum(axis=1, keepdims=True)
        slope = scales * (flat @ (predicted - joint / evidence).ravel())
        apart, overall = (logs - logs.mean()) / _SPREAD_BETWEEN, logs.mean() / _SPREAD_OVERALL
        return (
            -np.log(evidence).sum(dtype=float) + (apart @ apart + overall**2) / 2,
            slope + apart / _SPREAD_BETWEEN + overall / _SPREAD_OVERALL / backbones,
        )

    best = minimize(
        cost,
        np.zeros(backbones),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-5, 3)] * backbones,
        options={"maxiter": 20, "ftol": 1e-5},
    )
    return (typical / backbones * np.exp(best.x)).astype(np.float32)
