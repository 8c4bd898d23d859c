"""Tail probabilities and quantiles of the priors' distributions.

scipy.stats, against which they are tested, takes longer to import than a small model takes to fit.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np

Elementwise = Callable[[Any], Any]
_STANDARD = NormalDist()


@dataclass(frozen=True)
class Tails:
    """The probabilities below and above a value, and the values that have a given one."""

    below: Elementwise
    above: Elementwise
    with_below: Elementwise
    with_above: Elementwise

    def mapped(self, forward: Elementwise, back: Elementwise) -> "Tails":
        """Those of forward(X), for a rising function whose inverse is `back`."""
        return Tails(
            lambda x: self.below(back(x)),
            lambda x: self.above(back(x)),
            lambda p: forward(self.with_below(p)),
            lambda p: forward(self.with_above(p)),
        )

    def placed(self, centre: float, scale: float) -> "Tails":
        return self.mapped(lambda z: centre + scale * z, lambda x: (x - centre) / scale)

    def exponentiated(self) -> "Tails":
        return self.mapped(np.exp, np.log)

    def rooted(self, scale: float) -> "Tails":
        """Those of scale × √(2 X)."""
        return self.mapped(lambda z: scale * np.sqrt(2 * z), lambda x: (x / scale) ** 2 / 2)


def _symmetric(below: Elementwise, with_below: Elementwise) -> Tails:
    return Tails(below, lambda z: below(-z), with_below, lambda p: -with_below(p))


def _normal_quantile(p: float) -> float:
    return -math.inf if p <= 0 else math.inf if p >= 1 else _STANDARD.inv_cdf(p)


def _tangent(share: Any, rest: Any) -> Any:
    """Of a share of a right angle. With the `rest` of that angle, it is exact at both ends."""
    return np.sin(np.pi / 2 * share) / np.sin(np.pi / 2 * rest)


UNIFORM = Tails(lambda z: z, lambda z: 1 - z, lambda p: p, lambda p: 1 - p)
NORMAL = _symmetric(
    np.vectorize(lambda z: math.erfc(-z / math.sqrt(2)) / 2, "d"), np.vectorize(_normal_quantile, "d")
)
CAUCHY = _symmetric(
    lambda z: np.arctan2(1, -z) / np.pi, lambda p: _tangent(2 * p - 1, 2 * np.minimum(p, 1 - p))
)
HALF_CAUCHY = Tails(
    lambda z: 2 / np.pi * np.arctan(z),
    lambda z: 2 / np.pi * np.arctan2(1, z),
    lambda p: _tangent(p, 1 - p),
    lambda p: _tangent(1 - p, p),
)
LAPLACE = _symmetric(
    lambda z: np.where(z < 0, np.exp(z) / 2, 1 - np.exp(-z) / 2),
    lambda p: np.where(p < 0.5, np.log(2 * p), -np.log(2 - 2 * p)),
)
EXPONENTIAL = Tails(
    lambda z: -np.expm1(-z), lambda z: np.exp(-z), lambda p: -np.log1p(-p), lambda p: -np.log(p)
)


def gamma(shape: float) -> Tails:
    from scipy.special import gammainc, gammaincc, gammainccinv, gammaincinv

    return Tails(*(partial(each, shape) for each in (gammainc, gammaincc, gammaincinv, gammainccinv)))


def beta(a: float, b: float) -> Tails:
    from scipy.special import betainc, betaincc, betainccinv, betaincinv

    return Tails(*(partial(each, a, b) for each in (betainc, betaincc, betaincinv, betainccinv)))
