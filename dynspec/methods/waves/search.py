"""One search for the parameters whose simulations have the wanted features."""

import contextlib
import math
import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from dynspec.engines.native import Floats
from dynspec.methods.base import UnitResult
from dynspec.methods.fields.camera import Camera
from dynspec.methods.fields.features import Features, errors, total_error
from dynspec.problem import Parameter, SolveError

REJECTED = 1e3  # the error of a field that blows up
_CHECKS = 6  # simulations that judge a search's end
_STEPS, _LEAST_STEPS = 4, 40  # a point may take so many times the start's steps, or so many for a frame
_OPEN_RANGE = 1e3  # the factor by which a parameter without bounds may move


class Coordinates:
    """In which a step of 0.1 changes a parameter by about a tenth, whatever its units."""

    def __init__(self, parameters: Mapping[str, Parameter], grain: Sequence[float]) -> None:
        self.names = list(parameters)
        each = [*parameters.values(), *(Parameter(share, True, 0.01, 0.98, "log") for share in grain)]
        lower, upper, nominal = (
            np.array([getattr(p, key) for p in each]) for key in ("lower", "upper", "nominal")
        )
        widths = np.where(np.isfinite(upper - lower), upper - lower, math.inf)
        self._is_log = (lower >= 0) & (nominal > 0)
        sizes = np.where(np.isfinite(widths), np.maximum(np.abs(nominal), widths / 20), np.abs(nominal))
        self._units = np.where(self._is_log, nominal, np.where(sizes > 0, sizes, 1.0))
        self._bounds = lower, upper
        reach = np.where(self._is_log, math.log(_OPEN_RANGE), _OPEN_RANGE)
        self.start, low, high = (self._of(values) for values in (nominal, lower, upper))
        self.lower = np.where(np.isfinite(low), low, self.start - reach)
        self.upper = np.maximum(np.where(np.isfinite(high), high, self.start + reach), self.lower + 1e-9)

    def _of(self, values: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.where(self._is_log, np.log(values / self._units), values / self._units)

    def __call__(self, x: Floats) -> tuple[dict[str, float], list[float]]:
        """The parameters, and the camera's grain."""
        values = np.clip(
            self._units * np.where(self._is_log, np.exp(x * self._is_log), x), *self._bounds
        ).tolist()
        return dict(zip(self.names, values, strict=False)), values[len(self.names) :]


@dataclass(frozen=True)
class Quest:
    """What the searches of one stage share."""

    camera: Camera
    coordinates: Coordinates
    target: Features
    weights: Mapping[str, float]
    starts: Sequence[Floats]  # taken in turn
    reach: float
    simulations: int
    optimiser: str
    seconds: float  # for one search
    deadline: float  # a `time.time()`


class _Spent(Exception):
    pass


class Judge:
    """The feature error of a point under the noise of a seed."""

    def __init__(self, quest: Quest) -> None:
        self.quest, self.simulations, self.failed, self.cause = quest, 0, 0, ""
        self.most_steps = 2000 * quest.camera.viewing.frames

    def __call__(self, x: Floats, seed: int) -> float:
        quest, self.simulations = self.quest, self.simulations + 1
        try:
            found = quest.camera.features(*quest.coordinates(x), np.random.default_rng(seed), self.most_steps)
        except SolveError as error:
            self.failed, self.cause = self.failed + 1, str(error)
            return REJECTED
        return min(total_error(errors(found, quest.target), quest.weights), REJECTED / 2)

    def mean(self, x: Floats, generator: np.random.Generator) -> float:
        return float(np.mean([self(x, seed) for seed in generator.integers(2**53, size=_CHECKS)]))


def run_search(quest: Quest, unit: int, generator: np.random.Generator) -> UnitResult:
    judge, start, history = (
        Judge(quest),
        np.array(quest.starts[unit % len(quest.starts)]),
        list[list[float]](),
    )
    end = min(time.time() + quest.seconds, quest.deadline)
    if judge(start, 0) < REJECTED:
        camera = quest.camera
        judge.most_steps = max(_STEPS * camera.simulator.steps, _LEAST_STEPS * camera.viewing.frames)
    else:
        judge.most_steps = 10 * _LEAST_STEPS * quest.camera.viewing.frames
    x = (_evolve if quest.optimiser == "cma-es" else _simplex)(judge, start, generator, end, history)
    was_cut = judge.simulations < quest.simulations and time.time() > end
    counts = {"error": judge.mean(x, generator), "simulations": judge.simulations, "failed": judge.failed}
    return {"x": x.tolist(), **counts, "cause": judge.cause, "history": history, "was_cut": was_cut}


def _evolve(
    judge: Judge, start: Floats, generator: np.random.Generator, end: float, history: list[list[float]]
) -> Floats:
    """CMA-ES. A generation shares its noise, and the next has other noise, so none is fitted to."""
    with warnings.catch_warnings(action="ignore"):
        import cma

    quest, bounds = judge.quest, [judge.quest.coordinates.lower, judge.quest.coordinates.upper]
    if len(start) == 1:  # the library needs two dimensions
        start, bounds = (
            np.append(start, 0.0),
            [np.append(each, sign) for each, sign in zip(bounds, (-9, 9), strict=True)],
        )
    settings = {"verbose": -10, "verb_log": 0, "signals_filename": "", "seed": math.nan, "bounds": bounds}
    settings |= {
        "popsize": 4 + 2 * int(3 * math.log(len(start))),
        "randn": lambda *shape: generator.standard_normal(shape),
    }
    count = len(quest.coordinates.start)
    with warnings.catch_warnings(action="ignore"):
        strategy = cma.CMAEvolutionStrategy(np.clip(start, *bounds), quest.reach, settings)
        while judge.simulations < quest.simulations and time.time() < end:
            points, seed = strategy.ask(), int(generator.integers(2**53))
            found = [judge(point[:count], seed) for point in points]
            strategy.tell(points, found)
            history.append([judge.simulations, float(np.median(found))])
        return np.array(strategy.result.xfavorite if history else start)[:count]


def _simplex(
    judge: Judge, start: Floats, generator: np.random.Generator, end: float, history: list[list[float]]
) -> Floats:
    """Nelder-Mead under one fixed noise."""
    quest, seed, best = judge.quest, int(generator.integers(2**53)), (math.inf, start)
    lower, upper = quest.coordinates.lower, quest.coordinates.upper

    def error(x: Floats) -> float:
        nonlocal best
        if judge.simulations >= quest.simulations or time.time() > end:
            raise _Spent
        if (found := judge(x, seed)) < best[0]:
            best = found, x.copy()
            history.append([judge.simulations, found])
        return found

    steps = np.diag(quest.reach * generator.choice([-1.0, 1.0], len(start)))
    simplex = np.vstack(
        [start, np.where((start + steps > upper) | (start + steps < lower), start - steps, start + steps)]
    )
    options = {"initial_simplex": np.clip(simplex, lower, upper), "maxfev": quest.simulations, "xatol": 1e-3}
    with contextlib.suppress(_Spent):
        scipy.optimize.minimize(
            error, start, method="Nelder-Mead", bounds=np.transpose([lower, upper]), options=options
        )
    return best[1]
