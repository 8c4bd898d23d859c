"""How the posteriors of earlier cells become the next cell's prior.

The default works in the sampler's coordinates z (logarithms, or logits between two bounds), where a change of
units is only a shift or a stretch, and where no bound cuts a normal distribution off.
"""

import math
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import sympy
from numpy.typing import NDArray

from dynspec.engines.kernel import Kernel
from dynspec.engines.native import Floats
from dynspec.methods.cell_chain.options import CellChainOptions
from dynspec.methods.sample.posterior import PRIOR_SYMBOLS, Posterior, density_kernel
from dynspec.problem import Prior, Problem
from dynspec.problem.expressions import ONE, ZERO
from dynspec.problem.rewriting import names_used

_EQUAL_CELLS, _MOST_GAIN = 3, 8.0
_RECENT_CELLS = 10
_SHARES = (np.arange(400) + 0.5) / 400


@dataclass(frozen=True, eq=False)
class Mixture:
    """The mean and variance in z of the spec's prior and of the posteriors so far.

    A new cell is thus taken to resemble any earlier one or, with a chance that falls with `count`, none of them. A
    parameter that the data say nothing about keeps its prior, where a chain of widened posteriors would drift.
    """

    mean: Floats
    variance: Floats
    count: int = 1
    informed: Floats | float = 1.0  # the share of `variance` that recent cells' data removed

    @classmethod
    def of_prior(cls, posterior: Posterior) -> "Mixture":
        z = np.ma.masked_invalid(posterior.to_z(posterior.prior_quantiles(_SHARES)))
        return cls(np.array(z.mean(axis=0)), np.array(z.var(axis=0)))

    def joined_by(self, mean: Floats, variance: Floats) -> "Mixture":
        """A posterior that mostly repeats its prior moves the mixture too slowly, by the square of the share of
        variance that its data removed. Once there are enough cells, its weight makes up for some of that.

        The share is that of earlier cells: by its own, a posterior that is too wide by chance would count more.
        """
        gain = 1 / np.clip(self.informed, _MOST_GAIN**-0.5, 1.0) ** 2
        share = np.maximum(1 / (self.count + 1), gain / (self.count + 1 + _EQUAL_CELLS * (gain - 1)))
        step = mean - self.mean
        pooled = (1 - share) * (self.variance + share * step**2) + share * variance
        news = (1 - variance / self.variance - self.informed) / min(self.count, _RECENT_CELLS)
        return Mixture(self.mean + share * step, pooled, self.count + 1, self.informed + news)


class LearnedPosterior(Posterior):
    """The parameters that are `shared` have a prior that is normal in z."""

    def __init__(self, own: Posterior, mixture: Mixture, shared: NDArray[np.bool_]) -> None:
        super().__init__(own.problem, objective=own.objective)
        self._own, self._shared = own, np.flatnonzero(shared)
        for i in self._shared:
            self.priors[i] = Prior("normal", (float(mixture.mean[i]), math.sqrt(mixture.variance[i])))

    @cached_property
    def prior_kernels(self) -> list[Kernel]:
        kernels = list(self._own.prior_kernels)
        for i in self._shared:
            kernels[i] = _normal_in_z(float(self.lower[i]), float(self.upper[i]))
        return kernels

    def prior_quantiles(self, shares: Floats) -> Floats:
        from scipy.special import ndtri

        columns = []
        for i, (prior, lower, upper) in enumerate(zip(self.priors, self.lower, self.upper, strict=True)):
            if i in self._shared:
                columns.append(from_z(prior.arguments[0] + prior.arguments[1] * ndtri(shares), lower, upper))
            else:
                columns.append(prior.quantiles(shares, lower, upper))
        return np.clip(np.transpose(columns), self.lower, self.upper)


def from_z(z: Floats, lower: float, upper: float) -> Floats:
    with np.errstate(over="ignore"):
        if math.isfinite(lower):
            return lower + ((upper - lower) / (1 + np.exp(-z)) if math.isfinite(upper) else np.exp(z))
        return upper - np.exp(-z) if math.isfinite(upper) else z


@cache
def _normal_in_z(lower: float, upper: float) -> Kernel:
    value, mean, sd = PRIOR_SYMBOLS
    above = value - lower if math.isfinite(lower) else ONE
    below = upper - value if math.isfinite(upper) else ONE
    z = sympy.log(above) - sympy.log(below)
    log_slope = -sympy.log(above) - sympy.log(below)  # of z by the value, but for a constant
    return density_kernel(log_slope - (((value if z == ZERO else z) - mean) / sd) ** 2 / 2)


def thesis_priors(marginals: dict[str, dict[str, float]], options: CellChainOptions) -> dict[str, Prior]:
    return {
        name: Prior("normal", (each["mean"], float(np.clip(options.widen * each["sd"], *options.clip))))
        for name, each in marginals.items()
    }


def noise_parameters(problem: Problem) -> set[str]:
    """Those on which no simulated value depends."""
    silent = {name: replace(each, noise=None) for name, each in problem.observables.items()}
    return set(problem.estimated) - names_used(replace(problem, observables=silent))
