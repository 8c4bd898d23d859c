"""The prior families, each with its density and the tails that give its quantiles."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from sympy import Abs, log, loggamma

from dynspec.problem.expressions import ZERO, Expr
from dynspec.problem.tails import (
    CAUCHY,
    EXPONENTIAL,
    HALF_CAUCHY,
    LAPLACE,
    NORMAL,
    UNIFORM,
    Tails,
    beta,
    gamma,
)

Scale = Literal["linear", "log", "log10"]
_LOG_ROOT_2PI = math.log(2 * math.pi) / 2


@dataclass(frozen=True)
class PriorFamily:
    arguments: tuple[str, ...]
    positive: tuple[str, ...]  # the arguments that must be above zero
    support: Callable[..., tuple[float, float]]
    log_density: Callable[..., Expr]  # of (x, *arguments), inside the support; the arguments may be symbols
    tails: Callable[..., Tails]


def _everywhere(*_: float) -> tuple[float, float]:
    return -math.inf, math.inf


def _from_zero(*_: float) -> tuple[float, float]:
    return 0.0, math.inf


def _between(low: float, high: float) -> tuple[float, float]:
    return low, high


def _normal(x: Expr, mean: float, sd: float) -> Expr:
    return -(((x - mean) / sd) ** 2) / 2 - log(sd) - _LOG_ROOT_2PI


def _laplace(x: Expr, centre: float, b: float) -> Expr:
    return -Abs(x - centre) / b - log(2 * b)


def _cauchy(x: Expr, centre: float, scale: float) -> Expr:
    return -log(1 + ((x - centre) / scale) ** 2) - log(math.pi * scale)


def _power_of(x: Expr, exponent: float) -> Expr:
    return exponent * log(x) if exponent else ZERO


def _gamma(x: Expr, shape: float, rate: float) -> Expr:
    return _power_of(x, shape - 1) - rate * x + shape * log(rate) - loggamma(shape)


def _beta(x: Expr, a: float, b: float) -> Expr:
    constant = loggamma(a + b) - loggamma(a) - loggamma(b)
    return _power_of(x, a - 1) + _power_of(1 - x, b - 1) + constant


PRIOR_FAMILIES = {
    "uniform": PriorFamily(
        ("lo", "hi"), (), _between,
        lambda x, lo, hi: ZERO - log(hi - lo), lambda lo, hi: UNIFORM.placed(lo, hi - lo),
    ),
    "loguniform": PriorFamily(
        ("lo", "hi"), ("lo", "hi"), _between,
        lambda x, lo, hi: -log(x) - log(log(hi / lo)),
        lambda lo, hi: UNIFORM.placed(math.log(lo), math.log(hi) - math.log(lo)).exponentiated(),
    ),
    "normal": PriorFamily(("mean", "sd"), ("sd",), _everywhere, _normal, NORMAL.placed),
    "lognormal": PriorFamily(
        ("mu", "sigma"), ("sigma",), _from_zero,
        lambda x, *a: _normal(log(x), *a) - log(x), lambda *a: NORMAL.placed(*a).exponentiated(),
    ),
    "halfnormal": PriorFamily(
        ("sd",), ("sd",), _from_zero,
        lambda x, sd: _normal(x, 0, sd) + log(2), lambda sd: gamma(0.5).rooted(sd),
    ),
    "cauchy": PriorFamily(("centre", "scale"), ("scale",), _everywhere, _cauchy, CAUCHY.placed),
    "halfcauchy": PriorFamily(
        ("scale",), ("scale",), _from_zero,
        lambda x, s: _cauchy(x, 0, s) + log(2), lambda s: HALF_CAUCHY.placed(0, s),
    ),
    "laplace": PriorFamily(("centre", "b"), ("b",), _everywhere, _laplace, LAPLACE.placed),
    "loglaplace": PriorFamily(
        ("mu", "b"), ("b",), _from_zero,
        lambda x, *a: _laplace(log(x), *a) - log(x), lambda *a: LAPLACE.placed(*a).exponentiated(),
    ),
    "gamma": PriorFamily(
        ("shape", "rate"), ("shape", "rate"), _from_zero, _gamma, lambda k, r: gamma(k).placed(0, 1 / r)
    ),
    "exponential": PriorFamily(
        ("mean",), ("mean",), _from_zero, lambda x, m: _gamma(x, 1, 1 / m), lambda m: EXPONENTIAL.placed(0, m)
    ),
    "chisquare": PriorFamily(
        ("df",), ("df",), _from_zero, lambda x, df: _gamma(x, df / 2, 0.5), lambda df: gamma(df / 2).placed(0, 2)
    ),
    "rayleigh": PriorFamily(
        ("scale",), ("scale",), _from_zero,
        lambda x, s: log(x / s**2) - (x / s) ** 2 / 2, lambda s: EXPONENTIAL.rooted(s),
    ),
    "beta": PriorFamily(("a", "b"), ("a", "b"), lambda *_: (0.0, 1.0), _beta, beta),
}  # fmt: skip


@dataclass(frozen=True)
class Prior:
    """A density of the parameter or, for PEtab v1's `parameterScale` priors, of its logarithm (`of`).

    The parameter's bounds truncate it.
    """

    name: str
    arguments: tuple[float, ...]
    of: Scale = "linear"

    @property
    def family(self) -> PriorFamily:
        return PRIOR_FAMILIES[self.name]

    @property
    def support(self) -> tuple[float, float]:
        """In natural units."""
        low, high = self.family.support(*self.arguments)
        return from_scale(low, self.of), from_scale(high, self.of)

    def flaw(self) -> str | None:
        """What is wrong with the arguments, if anything."""
        expected = self.family.arguments
        if len(self.arguments) != len(expected):
            return f"it takes {len(expected)}: {self.name}({', '.join(expected)})"
        for name, value in zip(expected, self.arguments, strict=True):
            if not math.isfinite(value):
                return f"'{name}' must be finite"
            if name in self.family.positive and value <= 0:
                return f"'{name}' must be above 0"
        low, high = self.support
        return None if low < high else "'lo' must be below 'hi'"

    def mass(self, lower: float, upper: float) -> float:
        """How much of the prior lies between these natural values."""
        if lower <= self.support[0] and upper >= self.support[1]:
            return 1.0
        first, last, _ = self._tail(lower, upper)
        return abs(last - first)

    def quantiles(self, shares: Any, lower: float, upper: float) -> Any:
        """Of the prior truncated to the bounds, in natural units."""
        # Without the detour through probabilities, which would round.
        if self.name == "uniform" or (self.name, self.of) == ("loguniform", "linear"):
            scale = self.of if self.name == "uniform" else "log"
            low, high = max(lower, self.support[0]), min(upper, self.support[1])
            scaled = to_scale(low, scale) + shares * (to_scale(high, scale) - to_scale(low, scale))
        else:
            first, last, inverse = self._tail(lower, upper)
            with np.errstate(divide="ignore", over="ignore"):
                scale, scaled = self.of, inverse(np.clip(first + shares * (last - first), 0, 1))
        return scaled if scale == "linear" else (10.0 if scale == "log10" else math.e) ** scaled

    def _tail(self, lower: float, upper: float) -> tuple[float, float, Callable[[Any], Any]]:
        """The probabilities at both bounds, from the end that keeps them precise, and their inverse."""
        tails, support = self.family.tails(*self.arguments), self.family.support(*self.arguments)
        bounds = np.clip([to_scale(lower, self.of), to_scale(upper, self.of)], *support)
        with np.errstate(divide="ignore", over="ignore"):
            from_above = tails.below(bounds[0]) > 0.5
            first, last = (tails.above if from_above else tails.below)(bounds)
        return float(first), float(last), tails.with_above if from_above else tails.with_below

    def __str__(self) -> str:
        return f"{self.name}({', '.join(map(repr, self.arguments))})"


def to_scale(value: float, scale: Scale) -> float:
    if scale == "linear":
        return value
    if value <= 0:
        return -math.inf
    return math.log10(value) if scale == "log10" else math.log(value)


def from_scale(value: float, scale: Scale) -> float:
    try:
        return value if scale == "linear" else 10.0**value if scale == "log10" else math.exp(value)
    except OverflowError:
        return math.inf
