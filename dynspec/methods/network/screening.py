"""What linear regression settles about one node before any regulatory function is fitted."""

import itertools
from collections.abc import Iterator

import numpy as np

from dynspec.engines.native import Floats, Ints
from dynspec.methods.network.priors import ABSENT, ACTIVATES, INHIBITS
from dynspec.methods.network.sample import Sample

MOST_CANDIDATES = 14
_MOST_ROOTS = 3
_BETWEEN = 0.05  # the weight of the differences between experiments, beside those within them
_HOPELESS = -2.0  # log odds of an edge, even before its coefficient is paid for
_RIDGE = 1e-9


class Screen:
    def __init__(self, sample: Sample, node: int, priors: Floats) -> None:
        """`priors` are those of the edges into the node."""
        self.node, self.priors = node, priors
        groups = sample.groups(node)
        rows = np.concatenate([np.arange(*each) for each in groups])
        self.effective = sample.effective * len(rows) / len(sample)
        which = np.repeat(np.arange(len(groups)), np.diff(groups)[:, 0])
        features = np.sqrt(sample.activities(np.arange(len(priors)))[:, rows])
        shifted = sample.levels[node, rows] + sample.floors[node]
        self.roots = _best_roots(shifted, np.delete(features, node, axis=0), which)
        features[node] = shifted**0.5**self.roots
        within, whole = _centred(features, which), features - features.mean(1, keepdims=True)
        gram = (1 - _BETWEEN) * within @ within.T + _BETWEEN * whole @ whole.T + _RIDGE * np.eye(len(priors))
        self.gram = gram / np.sqrt(np.outer(gram.diagonal(), gram.diagonal())) + _RIDGE * np.eye(len(priors))
        with np.errstate(divide="ignore"):
            self.log_odds = np.log(priors[:, ACTIVATES] + priors[:, INHIBITS]) - np.log(priors[:, ABSENT])
        self.candidates = self._candidates()

    def _candidates(self) -> Ints:
        """In turn, the likeliest by their correlation alone, and given all other nodes."""
        allowed, inverse = np.flatnonzero(self.log_odds > -np.inf), np.linalg.inv(self.gram)
        partial = inverse[self.node] / np.sqrt(inverse.diagonal() * inverse[self.node, self.node])
        rankings = [
            allowed[np.argsort(-(self.effective * each**2 / 2 + self.log_odds)[allowed], kind="stable")]
            for each in (partial, self.gram[self.node])
        ]
        return np.sort(list(dict.fromkeys(np.ravel(rankings, "F")))[:MOST_CANDIDATES]).astype(np.int64)

    def sets(self, most: int) -> Iterator[tuple[Ints, Ints]]:
        """By size: the sets in which no regulator is hopeless beside the others, and their signs."""
        required = np.flatnonzero(self.log_odds == np.inf).tolist()
        optional = [each for each in self.candidates.tolist() if each not in required]
        for count in range(min(most - len(required), len(optional)) + 1):
            sets = np.array(
                [sorted([*required, *each]) for each in itertools.combinations(optional, count)], np.int64
            )
            inverse = np.linalg.inv(self.gram[sets[:, :, None], sets[:, None, :]])
            slopes = (inverse @ self.gram[self.node, sets][..., None])[..., 0]
            left = (1 - (slopes * self.gram[self.node, sets]).sum(1, keepdims=True)).clip(_RIDGE)
            gains = self.effective / 2 * np.log1p(slopes**2 / inverse.diagonal(axis1=1, axis2=2) / left)
            with np.errstate(divide="ignore"):
                leaning = np.log(self.priors[sets, ACTIVATES]) - np.log(self.priors[sets, INHIBITS])
            signs = np.where(np.sign(slopes) * gains + leaning >= 0, ACTIVATES, INHIBITS)
            kept = (gains + self.log_odds[sets] > _HOPELESS).all(1) | (count <= 1)
            if kept.any():
                yield sets[kept], signs[kept]


def _centred(rows: Floats, which: Ints) -> Floats:
    means = np.array([np.bincount(which, row) for row in rows]) / np.bincount(which)
    return rows - means[:, which]


def _best_roots(values: Floats, features: Floats, which: Ints) -> int:
    """Box and Cox's choice: no root for additive noise, one for the gamma model, and more towards lognormal."""
    powers = 0.5 ** np.arange(_MOST_ROOTS + 1)[:, None]
    responses = _centred((values / np.exp(np.log(values).mean())) ** powers / powers, which)
    design = _centred(np.vstack([features, np.sqrt(features)]), which).T
    residuals = responses.T - design @ np.linalg.lstsq(design, responses.T)[0]
    return int(np.argmin((residuals**2).sum(0)))
