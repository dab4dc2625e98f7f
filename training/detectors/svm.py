"""One pose's linear SVM, and the scale that turns its margins into log odds."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from training.arrays import Bools, Floats, Ints, shares

_COST = 0.5
_FOLDS = 5
# Platt's slope and intercept before the crowd has judged anything, and how far each may be off.
_USUAL_SCALE, _SCALE_SPREAD = np.array([5.0, 1.0]), np.array([2.0, 2.0])
_LEAST_SLOPE = 1.0


class Samples:
    """A sample's weight is positive for a match, negative for a non-match and zero to omit it."""

    def __init__(self, blocks: Sequence[Floats], images: Ints, is_match: Bools) -> None:
        """Each block of features counts by how well it alone sets the known matches apart."""
        self._images = images
        worth = shares(np.array([_separation(x, images, is_match) ** 2 + 1 for x in blocks]))
        spreads = np.array([each.var(axis=0).sum() + 1e-6 for each in blocks])
        widths = [each.shape[1] for each in blocks]
        self._scale = np.sqrt(worth / spreads).repeat(widths).astype(np.float32)
        features = np.hstack(blocks)
        self._centre = features.mean(axis=0)
        self._features = (features - self._centre) * self._scale
        # There are fewer samples than features, and every fit can share these.
        self.products = (self._features @ self._features.T).astype(float)

    def plane(self, weights: Floats) -> tuple[Floats, float]:
        """The normal and the bias, for the blocks as they were given."""
        parts, bias = self._solve(weights)
        normal = parts.astype(np.float32) @ self._features * self._scale
        return normal, bias - float(normal @ self._centre)

    def margins(self, weights: Floats) -> Floats:
        parts, bias = self._solve(weights)
        return self.products @ parts + bias

    def unseen_margins(self, weights: Floats) -> Floats:
        """Each from a fit without its image, so that nobody's click vouches for itself."""
        images, image_of = np.unique(self._images, return_inverse=True)
        by_weight = np.argsort(-np.bincount(image_of, weights.clip(min=0)), kind="stable")
        folds = np.empty(len(images), int)
        folds[by_weight] = np.arange(len(images)) % _FOLDS
        margins = np.empty(len(weights))
        for fold in np.unique(folds):
            held = folds[image_of] == fold
            margins[held] = self.margins(weights * ~held)[held]
        return margins

    def _solve(self, weights: Floats) -> tuple[Floats, float]:
        """Each sample's part in the normal, and the bias."""
        used, parts = np.flatnonzero(weights), np.zeros(len(weights))
        if not (weights > 0).any() or not (weights < 0).any():
            return parts, 0.0
        from sklearn.svm import SVC

        svm = SVC(C=_COST, kernel="precomputed", tol=0.01)
        svm.fit(self.products[used][:, used], weights[used] > 0, np.abs(weights[used]))
        parts[used[svm.support_]] = svm.dual_coef_[0]
        return parts, float(svm.intercept_[0])


def _separation(block: Floats, images: Ints, is_match: Bools) -> float:
    """How much more matches are like those of other images than the rest are, in deviations."""
    is_apart = images[is_match, None] != images[is_match]
    if is_match.all() or not is_apart.any():
        return 0.0
    matches = block[is_match] - (centre := block[~is_match].mean(axis=0))
    others = (block[~is_match] - centre) @ matches.mean(axis=0)
    return max(float((matches @ matches.T)[is_apart].mean() / (others.std() + 1e-6)), 0)


def platt_scale(margins: Floats, support: Floats) -> Floats:
    """The slope and intercept that best explain noisy labels, given as log likelihood ratios."""
    terms, scale = np.column_stack([margins, np.ones_like(margins)]), _USUAL_SCALE
    firmness = np.diag(_SCALE_SPREAD**-2.0)
    # A logistic curve bends by a quarter at most, so every step of this size is an improvement.
    step = np.linalg.inv(terms.T @ terms / 4 + firmness)
    for _ in range(200):
        surprise = expit(terms @ scale + support) - expit(terms @ scale)
        scale = scale + step @ (surprise @ terms - firmness @ (scale - _USUAL_SCALE))
    return np.array([max(scale[0], _LEAST_SLOPE), scale[1]])
