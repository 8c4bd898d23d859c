"""The function that is profiled: the fit's objective, at points given in natural units."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dynspec.engines.native import Floats
from dynspec.methods.fit.local import LocalSearch
from dynspec.methods.shared.information import gradient_and_information
from dynspec.objective.hierarchical import choose_objective
from dynspec.objective.objective import Objective
from dynspec.problem import Problem, SolveError


@dataclass
class Terrain:
    """Its height is the negative log-likelihood, less the log prior if `priors`."""

    problem: Problem
    priors: bool
    hierarchical: bool | str
    max_iterations: int

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.problem, self.priors, self.hierarchical, self.max_iterations)

    @cached_property
    def reduced(self) -> LocalSearch:
        """Without the inner parameters."""
        return LocalSearch(choose_objective(self.problem, self.hierarchical)[0], self.priors)

    @cached_property
    def whole(self) -> LocalSearch:
        objective = self.reduced.objective
        return LocalSearch(objective.full, self.priors) if objective.inner_names else self.reduced

    @property
    def objective(self) -> Objective:
        return self.whole.objective

    @property
    def names(self) -> list[str]:
        return self.objective.names

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        each = self.problem.estimated.values()
        return np.array([p.lower for p in each], float), np.array([p.upper for p in each], float)

    def to_search(self, values: Floats) -> Floats:
        space = self.objective.space
        smallest = np.where(space.log_units > 0, np.finfo(float).tiny, -math.inf)
        return np.clip(space.to_search(np.maximum(values, smallest)), space.lower, space.upper)

    def to_natural(self, x: Floats) -> Floats:
        return np.clip(self.objective.space.to_natural(x), *self.bounds)

    def draw(self, generator: np.random.Generator) -> Floats:
        return self.to_natural(self.objective.prior.draw_start(generator))

    def height(self, values: Floats) -> float:
        return self.whole.height(self.to_search(values))

    def penalty(self, values: Floats) -> float:
        """The priors' share of the height."""
        return -self.objective.prior.log_density(self.to_search(values)) if self.priors else 0.0

    def solver_error(self, values: Floats) -> float:
        """The difference between two heights, as the solver takes other steps if it has derivatives to find."""
        x = self.to_search(values)
        error = abs(self.whole.height(x) - self.whole.descend(x, max_iterations=0).value)
        return error if math.isfinite(error) else 0.0

    def descend(self, values: Floats) -> tuple[Floats, float]:
        """The nearest optimum, and its height."""
        found = self.whole.descend(self.to_search(values), max_iterations=self.max_iterations)
        return self.to_natural(found.x), found.value

    def information(self, values: Floats, priors: bool) -> Floats | None:
        """Fisher's, and the priors' curvature if asked for, in natural units; None if there is none."""
        objective, x = self.objective, self.to_search(values)
        if (matrix := fisher(objective, x, priors)) is None:
            return None
        slopes = objective.space.slopes(x)
        with np.errstate(all="ignore"):
            matrix = matrix / slopes / slopes[:, None]
        return matrix if np.isfinite(matrix).all() else None


def held_errors(information: Floats) -> Floats:
    """Each parameter's standard error with all others held; 0 for one without information."""
    size = np.sqrt(np.diag(information))
    return np.divide(1.0, size, out=np.zeros(len(size)), where=size > 1e-140)


def with_sound_units(terrain: Terrain, optimum: Floats) -> Terrain:
    """Searches step in units of the nominal value where there are no bounds, and an estimate may be 1e-17."""
    lower, upper = terrain.bounds
    is_unbounded = np.isinf(upper - lower) & (terrain.objective.space.log_units == 0)
    if not is_unbounded.any() or (information := terrain.information(optimum, terrain.priors)) is None:
        return terrain
    errors = held_errors(information)
    sizes = np.clip(np.copysign(errors, optimum), lower, upper)
    small = {terrain.names[i]: sizes[i] for i in np.flatnonzero(is_unbounded & (np.abs(optimum) < errors))}
    return replace(terrain, problem=terrain.problem.with_values(small)) if small else terrain


def fisher(objective: Objective, x: Floats, priors: bool = False) -> Floats | None:
    try:
        return gradient_and_information(objective, x, priors)[1]
    except SolveError:
        return None
