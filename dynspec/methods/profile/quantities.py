"""What can be profiled, and the best fit with it held at a given value."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dynspec.engines.native import Floats
from dynspec.methods.fit.local import Descent, LocalSearch
from dynspec.methods.profile.terrain import Terrain, fisher
from dynspec.objective.objective import Objective
from dynspec.problem import Expr, Measurements, Noise, Observable, Parameter, Problem, SolveError
from dynspec.problem.expressions import symbol
from dynspec.problem.noise import family

_TARGET, _SLACK, _PULL = "profile:target", "profile:slack", "profile:pull"  # no user's name has a colon
_SOFTNESS = 0.05  # the pseudo-measurement's sd, as a share of the step
_NEAR_ENOUGH = 0.2  # of the step
_SOLVER_NOISE = 1e-5  # relative; a smaller sd would magnify the solver's error
_STAGNANT = (50, 1e-4)  # a search that gains less than this in so many steps is as good as converged
_WORTH_A_STEP = 0.01


@dataclass(frozen=True)
class Point:
    at: float  # the quantity's value
    height: float
    values: Floats  # of all estimated parameters, in natural units
    is_settled: bool = True  # the search converged; otherwise the profile may lie anywhere below


class Quantity(ABC):
    bounds: tuple[float, float] = (-math.inf, math.inf)
    search: LocalSearch

    def __init__(self, terrain: Terrain) -> None:
        self.terrain = terrain
        self.finest = math.inf  # a precision that it must be held to, whatever the solver's noise

    @abstractmethod
    def of(self, values: Floats) -> float:
        """NaN where it is undefined."""

    @abstractmethod
    def gradient(self, values: Floats) -> Floats:
        """By the parameters, in natural units."""

    @abstractmethod
    def _start(self, target: float, values: Floats, step: float) -> Floats:
        """The point of `search` for these values, with the quantity held at `target`."""

    @abstractmethod
    def _point(self, target: float, found: Descent) -> Point: ...

    @property
    @abstractmethod
    def _pinned(self) -> list[int]: ...

    def solve(self, target: float, guesses: Sequence[Floats], step: float, effort: float = 1.0) -> Point:
        """Descends from the best of the guesses. The point misses the target by a small share of `step`."""
        starts = [self._start(target, guess, step) for guess in guesses]
        first = min(starts, key=self.search.height) if starts[1:] else starts[0]
        iterations = math.ceil(effort * self.terrain.max_iterations)
        found = self.search.descend(first, *self._bounds(first), iterations)
        is_settled = found.ending == "converged"
        if math.isfinite(found.value) and not is_settled and effort == 1:
            before, found = found, self.search.descend(found.x, *self._bounds(first), iterations)
            is_stagnant = found.evaluations >= _STAGNANT[0] and before.value - found.value < _STAGNANT[1]
            is_settled = found.ending == "converged" or is_stagnant
        try:
            if math.isfinite(found.value):
                return replace(self._point(target, found), is_settled=is_settled)
        except SolveError:
            pass
        return Point(target, math.inf, guesses[0], is_settled=False)

    def is_blocked(self, point: Point, step: float) -> bool:
        """Whether the search ended only because the model cannot be solved further downhill."""
        search, x = self.search, self._start(point.at, point.values, step)
        try:
            gradient = search.value_and_gradient(x)[1]
        except SolveError:
            return True
        for share in (1e-3, 1e-2):
            moves = np.clip(x - share * np.sign(gradient) * search.units, *self._bounds(x)) - x
            index = int(np.argmin(gradient * moves))
            if -gradient[index] * moves[index] > share * _WORTH_A_STEP:
                trial = x + moves * (np.arange(len(x)) == index)
                if math.isinf(search.height(trial)) and self._is_inside(trial, index):
                    return True
        return False

    def released(self, point: Point, lower: Floats, upper: Floats, step: float, iterations: int) -> Point:
        """The best fit at the same value, with the parameters between other bounds."""
        search, x = self.search, self._start(point.at, point.values, step)
        count, (least, most) = len(lower), self._bounds(x)
        space = self.terrain.objective.space
        is_free = least[:count] < most[:count]
        least[:count][is_free], most[:count][is_free] = (
            space.to_search(each)[is_free] for each in (lower, upper)
        )
        found = search.descend(x, least, most, iterations)
        return Point(
            point.at, point.height + found.value - search.height(x), space.to_natural(found.x[:count])
        )

    def _is_inside(self, x: Floats, index: int) -> bool:
        """A bound may well be undefined, as an sd of 0 is, without being in the way."""
        return bool(self.search.objective.lower[index] < x[index] < self.search.objective.upper[index])

    def _bounds(self, x: Floats) -> tuple[Floats, Floats]:
        lower, upper = self.search.objective.lower.copy(), self.search.objective.upper.copy()
        lower[self._pinned] = upper[self._pinned] = x[self._pinned]
        return lower, upper


class Estimate(Quantity):
    """A parameter, which equal bounds hold. An inner one is profiled without the inner problem."""

    def __init__(self, terrain: Terrain, name: str, whole: bool = False) -> None:
        super().__init__(terrain)
        is_reduced = not whole and name in terrain.reduced.objective.names
        self.search = terrain.reduced if is_reduced else terrain.whole
        self.index, parameter = terrain.names.index(name), terrain.problem.parameters[name]
        self.bounds = parameter.lower, parameter.upper
        self._searched = np.isin(terrain.names, self.search.objective.names)
        self._place = self.search.objective.names.index(name)

    def of(self, values: Floats) -> float:
        return float(values[self.index])

    def gradient(self, values: Floats) -> Floats:
        return (np.arange(len(values)) == self.index).astype(float)

    def released(self, point: Point, lower: Floats, upper: Floats, step: float, iterations: int) -> Point:
        if self.search is self.terrain.whole:
            return super().released(point, lower, upper, step, iterations)
        return Estimate(self.terrain, self.terrain.names[self.index], whole=True).released(
            point, lower, upper, step, iterations
        )

    @property
    def _pinned(self) -> list[int]:
        return [self._place]

    def _start(self, target: float, values: Floats, step: float) -> Floats:
        values = values.copy()
        values[self.index] = target
        return self.terrain.to_search(values)[self._searched]

    def _point(self, target: float, found: Descent) -> Point:
        value, x = self.search.completed(found)
        values = self.terrain.to_natural(x)
        values[self.index] = target
        return Point(target, value, values)


class Prediction(Quantity):
    """A formula, pulled towards its target by one more measurement (Kreutz et al., BMC Syst. Biol. 6:120, 2012).

    Whatever value it then takes, no other fit with that value is better. So the height without that
    measurement's share is a point of the profile, exactly. The target and the sd are parameters that are held,
    so that one compiled model serves all targets.
    """

    def __init__(self, terrain: Terrain, formula: Expr, experiment: str, time: float) -> None:
        super().__init__(terrain)
        self._where = formula, experiment, time

    @cached_property
    def search(self) -> LocalSearch:  # type: ignore[override]
        return LocalSearch(Objective(_with_pull(self.terrain.problem, *self._where)), self.terrain.priors)

    def of(self, values: Floats) -> float:
        try:
            return float(self.search.objective.evaluate(self._extended(values, 0.0, 1.0)).simulated[-1]) + 0.0
        except SolveError:
            return math.nan

    def why_undefined(self, values: Floats) -> str:
        """Empty if it has a value, and derivatives."""
        try:
            self.search.value_and_gradient(self._extended(values, 0.0, 1.0))
        except SolveError as error:
            return "its formula is not finite there" if _PULL in str(error) else str(error)
        return ""

    def gradient(self, values: Floats) -> Floats:
        x = self._extended(values, self.of(values), 1.0)
        matrix = fisher(self.search.objective, x)  # only the pull joins the target to the parameters
        return (
            np.zeros(len(values))
            if matrix is None
            else -(matrix[-2] / self.search.objective.space.slopes(x))[:-2]
        )

    def solve(self, target: float, guesses: Sequence[Floats], step: float, effort: float = 1.0) -> Point:
        """If the data hold it back by much of a step, it aims that much further, as a method of multipliers does."""
        point = super().solve(target, guesses, step, effort)
        if not point.is_settled or abs(target - point.at) <= _NEAR_ENOUGH * step:
            return point
        again = super().solve(2 * target - point.at, [point.values], step, effort)
        return again if again.is_settled and abs(again.at - target) < abs(point.at - target) else point

    @property
    def _pinned(self) -> list[int]:
        return [-2, -1]

    def _extended(self, values: Floats, target: float, slack: float) -> Floats:
        return np.append(self.terrain.to_search(values), [target, slack])

    def _start(self, target: float, values: Floats, step: float) -> Floats:
        slack = max(_SOFTNESS * step, min(_SOLVER_NOISE * abs(target), self.finest), 1e-100)
        return self._extended(values, target, slack)

    def _point(self, target: float, found: Descent) -> Point:
        objective, x = self.search.objective, found.x[:-2]
        evaluation = objective.evaluate(np.append(x, [0.0, 1.0]))
        values = self.terrain.to_natural(x)
        value = float(evaluation.pointwise[:-1].sum()) + self.terrain.penalty(values)
        return Point(float(evaluation.simulated[-1]), value, values)


def _with_pull(problem: Problem, formula: Expr, experiment: str, time: float) -> Problem:
    data, overrides = problem.measurements, np.empty(1, object)
    overrides[0] = ()
    pull = Observable(formula - symbol(_TARGET), Noise(family("normal"), (symbol(_SLACK),)))
    return replace(
        problem,
        parameters={**problem.parameters, _TARGET: Parameter(0.0, True), _SLACK: Parameter(1.0, True)},
        observables={**problem.observables, _PULL: pull},
        measurements=Measurements(
            np.append(data.experiment, np.array([experiment], object)),
            np.append(data.observable, np.array([_PULL], object)),
            np.append(data.time, time),
            np.append(data.value, 0.0),
            np.append(data.censoring, 0),
            np.append(data.overrides, overrides),
        ),
    )
