"""A problem's posterior as samplers need it: a density on the whole of space."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import symengine as se
import sympy

from dynspec.engines.kernel import Kernel, kernel
from dynspec.engines.native import Floats
from dynspec.engines.symbolic import Differentiator, Lowering
from dynspec.methods.sample import density
from dynspec.methods.sample.whitening import Whitening
from dynspec.methods.shared.flaws import improper_priors
from dynspec.objective import likelihood
from dynspec.objective.objective import Objective
from dynspec.problem import Expr, Parameter, Prior, Problem, SolveError
from dynspec.problem.errors import bad_input
from dynspec.problem.expressions import symbol
from dynspec.problem.priors import PRIOR_FAMILIES, Scale

PRIOR_SYMBOLS = [symbol(f"#{index}") for index in range(density.PRIOR_INPUTS)]  # a value, then arguments
_ONE_SD = np.array([0.159, 0.841])


class Posterior:
    """In unconstrained coordinates z, which depend on the bounds and not on the search scale.

    `priors` replace those of the named parameters, whose bounds stay. Use one object per thread.
    """

    def __init__(
        self, problem: Problem, priors: Mapping[str, Prior] | None = None, objective: Objective | None = None
    ) -> None:
        """The `objective` of an earlier posterior of this problem spares setting up the likelihood again."""
        changed = {name: _with_prior(problem.estimated[name], each) for name, each in (priors or {}).items()}
        changed |= {name: Parameter(p.lower) for name, p in problem.estimated.items() if p.lower == p.upper}
        self.problem = replace(problem, parameters={**problem.parameters, **changed})
        for _, message, remedy in improper_priors(self.problem):
            raise bad_input(message, remedy=remedy)
        self.objective = objective or Objective(self.problem)
        self.names, parameters = self.objective.names, self.problem.estimated.values()
        self.lower, self.upper = np.array([(p.lower, p.upper) for p in parameters], float).T.copy()
        self.priors = [p.prior or Prior("uniform", (p.lower, p.upper)) for p in parameters]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.problem,)

    def to_z(self, values: Floats) -> Floats:
        """Infinite on a bound."""
        with np.errstate(divide="ignore", invalid="ignore"):
            above = np.where(np.isfinite(self.lower), np.log(values - self.lower), 0.0)
            below = np.where(np.isfinite(self.upper), np.log(self.upper - values), 0.0)
        return np.where(np.isfinite(self.lower) | np.isfinite(self.upper), above - below, values)

    def prior_quantiles(self, shares: Floats) -> Floats:
        """By share and parameter."""
        bounded = zip(self.priors, self.lower, self.upper, strict=True)
        columns = [prior.quantiles(shares, lower, upper) for prior, lower, upper in bounded]
        return np.clip(np.transpose(columns), self.lower, self.upper)

    @cached_property
    def prior_kernels(self) -> list[Kernel]:
        return [_prior_kernel(prior.name, prior.of) for prior in self.priors]

    @cached_property
    def prior(self) -> "LogDensity":
        """Of z, with its gradient."""
        return LogDensity(self, prior_only=True)

    @cached_property
    def prior_sds(self) -> Floats:
        """Of z, as told by the quantiles."""
        low, high = self.to_z(self.prior_quantiles(_ONE_SD))
        with np.errstate(invalid="ignore"):
            return np.nan_to_num((high - low) / 2, nan=10.0, posinf=10.0)


class LogDensity:
    """A function of whitened points, up to a constant. It is -inf where the model cannot be solved."""

    def __init__(
        self,
        posterior: Posterior,
        whitening: Whitening | None = None,
        *,
        gradient: bool = True,
        prior_only: bool = False,
    ) -> None:
        objective, priors, count = posterior.objective, posterior.priors, len(posterior.names)
        whitening = whitening or Whitening.identity(count)
        kind = objective.choices["gradient"].value if gradient else "none"
        self._evaluator = objective.evaluator(kind)  # type: ignore[arg-type]
        codes = [each.code for each in posterior.prior_kernels]
        self.native = density.Density(
            likelihood=self._evaluator.native,
            evaluate_likelihood=0 if prior_only else likelihood.evaluate.address,
            evaluate=density.evaluate.address,
            order=likelihood.GRADIENT if gradient else likelihood.VALUE,
            count=count,
            codes=np.concatenate(codes),
            prior_code=np.cumsum([0, *map(len, codes)]),
            prior_inputs=[(0.0, *prior.arguments, 0.0)[: density.PRIOR_INPUTS] for prior in priors],
            lower=posterior.lower,
            upper=posterior.upper,
            centre=whitening.centre,
            root=whitening.root,
            terms=np.zeros(2),
            **{name: np.zeros(count) for name in ("y", "values", "slopes", "by_z", "gradient", "failed_at")},
        )
        self._y, self.gradient, self.values = self.native.y, self.native.gradient, self.native.values

    def __call__(self, y: Floats) -> float:
        """`gradient` and the natural `values` then hold until the next call."""
        self._y[:] = y
        if density.evaluate(self.native):
            self.raise_fault()
            return -math.inf
        return self.native.log_density

    def raise_fault(self) -> None:
        """Whatever has stopped the engine, other than a point that it cannot solve."""
        self._evaluator.engine.raise_fault()

    def last_failure(self) -> str:
        try:
            if self.native.failures:
                self._evaluator(self.native.failed_at, self.native.order)
        except SolveError as error:
            return str(error)
        return ""


def _with_prior(parameter: Parameter, prior: Prior) -> Parameter:
    low, high = prior.support
    return replace(parameter, prior=prior, lower=max(parameter.lower, low), upper=min(parameter.upper, high))


@cache
def _prior_kernel(name: str, of: Scale) -> Kernel:
    """The log density of a natural value, and its slope. The arguments are inputs: new ones compile nothing."""
    family, (value, *arguments) = PRIOR_FAMILIES[name], PRIOR_SYMBOLS
    scaled = value if of == "linear" else sympy.log(value) / (math.log(10) if of == "log10" else 1)
    formula = family.log_density(scaled, *arguments[: len(family.arguments)])
    return density_kernel(formula if of == "linear" else formula - sympy.log(value))


def density_kernel(formula: Expr) -> Kernel:
    """Of a log density in `PRIOR_SYMBOLS`."""
    lower, (value, *arguments) = Lowering({}), PRIOR_SYMBOLS
    node = lower(formula)
    slope = Differentiator({lower(value): 0}).partials(node).get(lower(value), se.Integer(0))
    return kernel([*map(lower, (value, *arguments))], [node, slope])
