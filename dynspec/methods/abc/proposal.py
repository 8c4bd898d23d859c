"""Where a generation's particles are proposed, in the standard normal coordinates of `models`."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dynspec.engines.native import Floats, Ints
from dynspec.methods.posterior.draws import kish_size, resample

_MOST_CENTRES = 2000  # a density costs a term for each
_BLOCK = 1 << 16  # terms at a time
_WIDTH = math.sqrt(2)  # of the Student distribution, relative to the particles
_MOSTLY = 0.7
_NARROWEST = 1e-10  # sd; below it, rounding would decide where a particle lies


class Standard:
    """The prior."""

    def __init__(self, dimension: int) -> None:
        self.dimension = dimension

    def draw(self, count: int, generator: np.random.Generator) -> Floats:
        return generator.standard_normal((count, self.dimension))

    def log_density(self, points: Floats) -> Floats:
        return -0.5 * ((points**2).sum(axis=1) + self.dimension * math.log(2 * math.pi))

    def widened(self) -> "Standard":
        return self


class Kernel(Standard):
    """Normal kernels on the particles, as in pyABC, mixed with one Student distribution over them all.

    The kernels alone have thin tails, and in many dimensions they do not overlap. Either way, a few
    particles would get nearly all the weight.
    """

    def __init__(self, points: Floats, weights: Floats, wide_share: float) -> None:
        count, self.dimension = points.shape
        # A proposal may be anything, so no particle is allowed to dominate it.
        spared = min(max(int(math.sqrt(count)), 2 * self.dimension), count)
        weights = np.minimum(weights, max(np.sort(weights)[-spared], np.finfo(float).tiny)) + 1e-300
        weights = weights / weights.sum()
        effective = kish_size(weights)
        self.mean, self.wide_share, self.freedom = weights @ points, wide_share, self.dimension + 4
        covariance = np.atleast_2d(np.cov(points, aweights=weights, rowvar=False))
        self.factor = np.linalg.cholesky(covariance + np.diag(1e-9 * np.diag(covariance) + _NARROWEST**2))
        self.bandwidth = (4 / effective / (self.dimension + 2)) ** (1 / (self.dimension + 4))  # Silverman's
        if count > _MOST_CENTRES:
            points = points[resample(weights, _MOST_CENTRES)]
            weights = np.full(_MOST_CENTRES, 1 / _MOST_CENTRES)
        self.centres, self.weights = self._whitened(points), weights

    def draw(self, count: int, generator: np.random.Generator) -> Floats:
        steps, wide = super().draw(count, generator), generator.random(count) < self.wide_share
        parents = generator.choice(len(self.weights), count, p=self.weights)
        points = self.centres[parents] + self.bandwidth * steps
        spreads = _WIDTH * np.sqrt(self.freedom / generator.chisquare(self.freedom, (wide.sum(), 1)))
        points[wide] = steps[wide] * spreads
        return self.mean + points @ self.factor.T

    def log_density(self, points: Floats) -> Floats:
        whitened, size, freedom = self._whitened(points), self.dimension, self.freedom
        unit = freedom * _WIDTH**2
        wide = (
            math.lgamma((freedom + size) / 2) - math.lgamma(freedom / 2) - size / 2 * math.log(unit * math.pi)
        )
        wide -= (freedom + size) / 2 * np.log1p((whitened**2).sum(axis=1) / unit)
        with np.errstate(divide="ignore"):
            shares = np.log([1 - self.wide_share, self.wide_share])
        mixed = np.logaddexp(shares[0] + self._log_near(whitened), shares[1] + wide)
        return mixed - np.log(np.diag(self.factor)).sum()

    def widened(self) -> "Kernel":
        wider = copy.copy(self)
        wider.wide_share = max(self.wide_share, _MOSTLY)
        return wider

    def _whitened(self, points: Floats) -> Floats:
        return np.linalg.solve(self.factor, (points - self.mean).T).T

    def _log_near(self, whitened: Floats) -> Floats:
        points, centres = whitened / self.bandwidth, self.centres / self.bandwidth
        result, step = super().log_density(points), max(_BLOCK // len(centres), 1)
        offsets = np.log(self.weights) - 0.5 * (centres**2).sum(axis=1)
        for first in range(0, len(points), step):
            terms = points[first : first + step] @ centres.T
            terms += offsets
            largest = terms.max(axis=1)
            terms -= largest[:, None]
            result[first : first + step] += largest + np.log(np.exp(terms.astype(np.float32)).sum(axis=1))
        return result - self.dimension * math.log(self.bandwidth)


@dataclass(frozen=True)
class Proposal:
    """A model, and then a point from its kernel. Points are padded with zeros to the largest model's size."""

    shares: Floats
    kernels: Sequence[Standard]

    def draw(self, count: int, generator: np.random.Generator) -> tuple[Ints, Floats]:
        which = generator.choice(len(self.shares), count, p=self.shares)
        points = np.zeros((count, max(kernel.dimension for kernel in self.kernels)))
        for index, kernel in enumerate(self.kernels):
            chosen = np.flatnonzero(which == index)
            points[chosen, : kernel.dimension] = kernel.draw(len(chosen), generator)
        return which, points

    def log_ratio(self, which: Ints, points: Floats) -> Floats:
        """Of the prior's density, under which the models are equally likely, to this one."""
        result = -np.log(self.shares * len(self.shares))[which]
        for index, kernel in enumerate(self.kernels):
            own = points[which == index, : kernel.dimension]
            result[which == index] += Standard(kernel.dimension).log_density(own) - kernel.log_density(own)
        return result
