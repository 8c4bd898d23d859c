"""Draws from a posterior, as one task hands them to the next and as a run folder stores them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynspec.problem import Parameter
from dynspec.problem.priors import Prior


@dataclass(frozen=True, eq=False)
class Draws:
    names: Sequence[str]
    values: NDArray[np.float64]  # by chain, draw and parameter, in natural units
    weights: NDArray[np.float64] | None = None  # by chain and draw; None if all count alike
    statistics: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # the sampler's, by chain and draw
    doubt: str = ""  # why these are not draws from the posterior, if they are not

    @property
    def pooled(self) -> NDArray[np.float64]:
        """By draw and parameter."""
        return self.values.reshape(-1, len(self.names))

    @property
    def shares(self) -> NDArray[np.float64]:
        """The weight of each pooled draw. They sum to 1."""
        weights = np.ones(len(self.pooled)) if self.weights is None else self.weights.ravel()
        return weights / weights.sum()

    def resampled(self, count: int) -> NDArray[np.int64]:
        """The indices of `count` pooled draws that count alike."""
        return resample(self.shares, count)


def resample(shares: NDArray[np.float64], count: int) -> NDArray[np.int64]:
    """Indices at even steps of the summed shares."""
    steps = (np.arange(count) + 0.5) / max(count, 1)
    return np.minimum(np.searchsorted(np.cumsum(shares), steps), len(shares) - 1)


def kish_size(shares: NDArray[np.float64]) -> float:
    """The effective sample size of independent draws, whose shares sum to 1."""
    return float(1 / (shares @ shares))


def prior_quantiles(parameter: Parameter, shares: NDArray[np.float64]) -> NDArray[np.float64]:
    """Bounds alone make a uniform prior."""
    bounds = parameter.lower, parameter.upper
    return np.clip((parameter.prior or Prior("uniform", bounds)).quantiles(shares, *bounds), *bounds)
