"""What answers say about an image's class, and about the people who gave them.

A worker agrees with a proposal with probability Φ(pool + worker + item + slope × lure), with
one set of terms for wrong proposals and another for right ones. The item term belongs to the
image and the proposed class. Everyone who judges that pair shares it, so each repeat says less.
The lure is how much the image looks like the proposed class: what fools a model fools people.

A vote is weighed by what the worker's other votes say of the worker, and the worker by what the
other votes on that image say of the image. Fitting both to the same vote would overrate both.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import ndtr

from training.arrays import Floats, Ints, shares, softmax, spans
from training.state import AGREE, Answers
from training.streaming import Table, in_parts

# Columns are (wrong proposal, right proposal). The priors centre on 10,860 real checks of bird
# labels (Nguyen, Taesiri and Nguyen 2022), and are wide because other crowds differ.
_POOL_PRIOR = np.array([[0.3, 1.8], [0.05, -0.2], [1.0, 0.3]])  # level, log item spread, slope
_POOL_SPREAD = np.array([[0.5, 0.4], [0.3, 0.3], [0.9, 0.5]])
_DEGREES_OF_FREEDOM = 4
_TYPICAL_LURE = 0.35
_SLIP = 0.005
# Real answers depend on each other in more ways than these terms, so each counts a little less.
_TRUST = 0.8

# A worker's two terms lie on a grid. Most workers differ only in how readily they agree, but the
# tails are heavy: a few click at random. This prior counts as so many workers of the crowd.
_GRID = np.linspace(-2.5, 2.5, 11)
_TERMS = np.stack(np.meshgrid(_GRID, _GRID, indexing="ij"), axis=-1).reshape(-1, 2)
_YES_BIAS, _SKILL = _TERMS.sum(axis=1), _TERMS[:, 1] - _TERMS[:, 0]
_WORKER_PRIOR = shares((1 + _YES_BIAS**2 / 3) ** -3.0 / (1 + (_SKILL / 0.15) ** 2))
_PRIOR_WORKERS = 100

_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(7)
_LOG_NODE_WEIGHTS = np.log(shares(_NODE_WEIGHTS))


@dataclass(frozen=True)
class Crowd:
    """The fitted terms, and what they make of each judged pair of an image and a class."""

    pool: Floats  # (3, 2), like _POOL_PRIOR
    population: Floats  # over _TERMS: who the next answer may come from
    workers: Floats  # (workers, len(_TERMS)), in the order of `worker_ids`
    worker_ids: Ints
    pairs: Ints  # sorted, as image × classes + class
    log_ratios: Floats  # for each pair: how much likelier its votes are if the proposal is right
    item_weights: Floats  # (pairs, 2, nodes): what its votes say of its item term

    def likelihood(self, shape: tuple[int, ...], images: Ints | None = None) -> Floats:
        """(images, classes), to multiply a prior by. One where nobody has voted."""
        first = shape[1] * (np.arange(shape[0]) if images is None else images)
        row, pair = spans(*np.searchsorted(self.pairs, [first, first + shape[1]]))
        ratios = np.ones(shape, dtype=np.float32)
        ratios[row, self.pairs[pair] % shape[1]] = np.exp(_TRUST * self.log_ratios[pair])
        return ratios

    def next_agreement(self, pairs: Ints, lure: Floats) -> Floats:
        """(pairs, 2): the chance that one more worker agrees, if wrong and if right."""
        weights = np.tile(np.exp(_LOG_NODE_WEIGHTS), (len(pairs), 2, 1))
        row, pair = spans(*np.searchsorted(self.pairs, [pairs, pairs + 1]))
        weights[row] = self.item_weights[pair]
        mean, blur = _moments(self.population)
        return (weights * _agreement((_item_scores(self.pool, lure) + mean) / blur)).sum(axis=2)

    def worker_rates(self) -> Floats:
        """(workers, 2): each one's false-alarm and hit rates on a typical new question."""
        return self.workers @ _agreement(
            (self.pool[0] + _TERMS) / np.hypot(1, np.exp(self.pool[1]))
        )


class Evidence:
    """The votes, to be weighed against a prior over each image's class. It remembers its fit."""

    def __init__(self, answers: Answers, lure: Table) -> None:
        """`lure` is (images, classes). "I don't know" is no vote."""
        votes, classes = answers.votes, lure.shape[1]
        self._pairs, self._pair_of = np.unique(
            votes.image * classes + votes.proposed, return_inverse=True
        )
        self._worker_ids, self._worker_of = np.unique(votes.worker, return_inverse=True)
        _, self._image_of_pair = np.unique(self._pairs // classes, return_inverse=True)
        self._sign = np.where(votes.value == AGREE, 1.0, -1.0)[:, None, None]
        self.cells = np.divmod(self._pairs, classes)  # the judged images and classes
        self._lure = lure[self.cells]
        self._by_pair = _summing(self._pair_of)

        self._standardised = np.zeros(_POOL_PRIOR.size)
        self._population = _WORKER_PRIOR
        self._workers = np.tile(_WORKER_PRIOR, (len(self._worker_ids), 1))
        self._mean, self._blur = (each[self._worker_of] for each in _moments(self._workers))

    def weigh(self, prior: Table, passes: int = 6, trusted: Ints | None = None) -> Crowd:
        """`prior` is (images, classes), made without these votes. `trusted` labels overrule it."""
        return self.weigh_cells(prior[self.cells], passes, trusted)

    def weigh_cells(self, chance: Floats, passes: int, trusted: Ints | None) -> Crowd:
        """`chance` is the prior at `cells`."""
        chance = chance.astype(float)
        if trusted is not None:
            label, proposed = trusted[self.cells[0]], self.cells[1]
            chance = np.where(label < 0, chance, label == proposed)
        for _ in range(passes if len(chance) else 0):
            options = {"maxiter": 12, "ftol": 1e-5}
            self._standardised = minimize(
                self._cost, self._standardised, (chance,), "L-BFGS-B", jac=True, options=options
            ).x
            self._judge_workers(chance)
        pool = _pool(self._standardised)
        _, _, by_case, item_weights = self._judge_pairs(pool)
        return Crowd(
            pool,
            self._population,
            self._workers,
            self._worker_ids,
            self._pairs,
            _log_ratios(by_case),
            item_weights,
        )

    def _judge_pairs(self, pool: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        scores = (_item_scores(pool, self._lure)[self._pair_of] + self._mean) / self._blur
        given = _agreement(self._sign * scores)
        by_node = self._by_pair @ np.log(given).reshape(len(given), 2 * len(_NODES))
        by_node = by_node.reshape(-1, 2, len(_NODES)) + _LOG_NODE_WEIGHTS
        item_weights = softmax(by_node)
        return scores, given, by_node.max(axis=2) - np.log(item_weights.max(axis=2)), item_weights

    def _explain(
        self, chance: Floats, by_case: Floats, item_weights: Floats
    ) -> tuple[Floats, float]:
        """The posterior of each vote's case and item term, and the log evidence."""
        # At most one of an image's proposals is right; the rest of its prior says that none is.
        lifted = chance * np.exp(_log_ratios(by_case))
        none_right = np.maximum(1 - np.bincount(self._image_of_pair, chance), 0)
        total = none_right + np.bincount(self._image_of_pair, lifted)
        right = lifted / total[self._image_of_pair]
        posterior = np.stack([1 - right, right], axis=1)[:, :, None] * item_weights
        return posterior[self._pair_of], by_case[:, 0].sum() + np.log(total).sum()

    def _cost(self, standardised: Floats, chance: Floats) -> tuple[float, Floats]:
        pool = _pool(standardised)
        scores, given, by_case, item_weights = self._judge_pairs(pool)
        posterior, log_evidence = self._explain(chance, by_case, item_weights)
        density = (1 - 2 * _SLIP) * np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi)
        pull = posterior * self._sign * density / (given * self._blur)
        by_vote = pull.sum(axis=2)
        slope = _POOL_SPREAD * [
            by_vote.sum(axis=0),
            pull.sum(axis=0) @ _NODES * np.exp(pool[1]),
            (self._lure - _TYPICAL_LURE)[self._pair_of] @ by_vote,
        ]
        tails = _DEGREES_OF_FREEDOM + standardised**2
        return (
            (_DEGREES_OF_FREEDOM + 1) / 2 * np.log(tails).sum() - log_evidence,
            (_DEGREES_OF_FREEDOM + 1) * standardised / tails - slope.ravel(),
        )

    def _judge_workers(self, chance: Floats) -> None:
        pool = _pool(self._standardised)
        _, given, by_case, item_weights = self._judge_pairs(pool)
        without_this_vote = self._explain(chance, by_case, item_weights)[0] / given
        scores = _item_scores(pool, self._lure)[self._pair_of]
        by_term = np.stack(
            [
                (without_this_vote * _agreement(self._sign * (scores + term))).sum(axis=2)
                for term in _GRID
            ],
            axis=2,
        )

        def by_vote(votes: Ints) -> Floats:
            both = by_term[votes, 0, :, None] + by_term[votes, 1, None, :]
            return np.log(both).reshape(len(votes), -1)

        parts = in_parts(np.arange(len(given)), len(_TERMS))
        by_worker = np.tile(np.log(self._population), (len(self._workers), 1))
        for votes in parts:
            voters, own = np.unique(self._worker_of[votes], return_inverse=True)
            by_worker[voters] += _summing(own) @ by_vote(votes)
        self._workers = softmax(by_worker)
        for votes in parts:
            by_others = by_worker[self._worker_of[votes]] - by_vote(votes)
            self._mean[votes], self._blur[votes] = _moments(softmax(by_others))
        self._population = shares(_PRIOR_WORKERS * _WORKER_PRIOR + self._workers.sum(axis=0))


def _pool(standardised: Floats) -> Floats:
    return _POOL_PRIOR + _POOL_SPREAD * standardised.reshape(_POOL_PRIOR.shape)


def _moments(over_terms: Floats) -> tuple[Floats, Floats]:
    """A worker's mean terms, and how much doubt about them flattens Φ. Both are (..., 2, 1)."""
    mean = over_terms @ _TERMS
    return mean[..., None], np.sqrt(1 + over_terms @ _TERMS**2 - mean**2)[..., None]


def _item_scores(pool: Floats, lure: Floats) -> Floats:
    """(pairs, 2, nodes)"""
    level, log_spread, slope = pool[:, :, None]
    spread = np.exp(np.minimum(log_spread, 3))
    return level + spread * _NODES + slope * (lure - _TYPICAL_LURE)[:, None, None]


def _agreement(scores: Floats) -> Floats:
    return _SLIP + (1 - 2 * _SLIP) * ndtr(scores)


def _log_ratios(by_case: Floats) -> Floats:
    return (by_case[:, 1] - by_case[:, 0]).clip(-25, 25)


def _summing(groups: Ints) -> csr_array:
    """Multiplying by it sums the rows of each group."""
    shape = groups.max(initial=-1) + 1, len(groups)
    return csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))), shape=shape)
