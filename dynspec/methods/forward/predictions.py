"""What the model predicts for rows of measurements, whether or not anything was measured there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dynspec.engines.batch import Solved
from dynspec.engines.kernel import Kernel, kernel
from dynspec.engines.native import Floats, Ints
from dynspec.engines.protocol import Protocol
from dynspec.engines.readout import Course, evaluate_all
from dynspec.engines.simulation import Simulator
from dynspec.engines.symbolic import Lowering
from dynspec.problem import TIME, Expr, Measurements, Observable, Problem, SolveError
from dynspec.problem.expressions import ONE, names_in, symbol
from dynspec.problem.grouping import rows_by

PARTS = 3  # of a prediction: the observable's value, and its noise's two arguments (1 where it has none)
_INDEPENDENT = ("replicate", "cell")  # the labels that tell a stochastic model's trajectories apart


def unmeasured(series: Sequence[tuple[str, str, tuple[Expr, ...], Floats]]) -> Measurements:
    """Rows without values, from (experiment, observable, overrides, times)."""
    counts = [len(times) for *_, times in series]
    experiment, observable, overrides = (
        np.repeat(np.fromiter((each[column] for each in series), object), counts) for column in range(3)
    )
    time = np.concatenate([times for *_, times in series])
    exact = np.zeros(len(time), np.int64)
    return Measurements(experiment, observable, time, np.full(len(time), np.nan), exact, overrides)


def predict(problem: Problem, rows: Measurements) -> Floats:
    """At the nominal values: the `PARTS` of each row."""
    solved = Predictor(problem, rows)([], np.empty((1, 0)))
    if solved.cause:
        raise SolveError(solved.cause)
    return solved.values[0]


@dataclass(frozen=True)
class _Series:
    """The rows of one observable."""

    rows: Ints
    parts: Kernel
    sources: Ints  # [row, input]: where it stands among the simulated values
    numbers: Floats  # [row, input]: what the row gives in its place, or NaN


class Predictor:
    """The `PARTS` of some rows, for many sets of parameter values at once."""

    def __init__(self, problem: Problem, rows: Measurements, for_search: bool = False) -> None:
        self._count, self._column = len(rows), {TIME: 0}
        courses, self._point = _courses(problem, rows)
        self.trajectories, groups = len(courses), rows_by(rows.observable)
        for name, chosen in groups.items():
            overrides = (formula for each in dict.fromkeys(rows.overrides[chosen]) for formula in each)
            for formula in (*_needs(problem.observables[name]), *overrides):
                if not formula.is_number:
                    self._column.setdefault(formula, len(self._column))
        self._series = [self._bind(problem.observables[n], rows, chosen) for n, chosen in groups.items()]
        protocol = Protocol(problem, dict.fromkeys(rows.experiment))
        needed = self._needed(problem, groups) if problem.model.external else None
        self._simulator = Simulator(protocol, list(self._column), courses, for_search, needed)

    def _needed(self, problem: Problem, groups: Mapping[str, Ints]) -> dict[str, NDArray[np.bool_]]:
        """For each state, the points at which an observable reads it."""
        needed = {name: np.zeros(self._point.max() + 1, bool) for name in problem.model.states}
        for name, chosen in groups.items():
            for state in needed.keys() & problem.model.inputs_of(problem.observables[name].formulas):
                needed[state][self._point[chosen]] = True
        return needed

    def _bind(self, observable: Observable, rows: Measurements, chosen: Ints) -> _Series:
        needs, lower = _needs(observable), Lowering({})
        inputs = [*needs, *map(symbol, observable.placeholders)]
        columns, numbers = (
            np.empty((len(chosen), len(inputs)), np.int64),
            np.empty((len(chosen), len(inputs))),
        )
        for overrides, alike in rows_by(rows.overrides[chosen]).items():
            columns[alike] = [self._column.get(each, 0) for each in (*needs, *overrides)]
            numbers[alike] = [float(each) if each.is_number else np.nan for each in (*needs, *overrides)]
        parts = kernel([*map(lower, inputs)], [*map(lower, (*observable.formulas, ONE, ONE)[:PARTS])])
        return _Series(chosen, parts, self._point[chosen, None] * len(self._column) + columns, numbers)

    def __call__(
        self, names: Sequence[str], values: Floats, generator: np.random.Generator | None = None
    ) -> Solved:
        """`values[set, row, part]`, where each row of the argument gives the named parameters."""
        solved = self._simulator.batch(names, values, generator)
        simulated = solved.values.reshape(len(values), solved.values.shape[1] * len(self._column))
        parts = np.empty((len(values), self._count, PARTS))
        for series in self._series:
            inputs = simulated.take(series.sources, axis=1)
            if (given := ~np.isnan(series.numbers)).any():
                inputs[:, given] = series.numbers[given]
            parts[:, series.rows] = evaluate_all(series.parts, inputs)
        parts[solved.failed] = np.nan
        return replace(solved, values=parts)


def _needs(observable: Observable) -> list[Expr]:
    return [
        symbol(name) for name in sorted(names_in(*observable.formulas).difference(observable.placeholders))
    ]


def _courses(problem: Problem, rows: Measurements) -> tuple[list[Course], Ints]:
    """The distinct times of each trajectory, and where each row is among those."""
    is_random = problem.model.is_random
    labels = [rows.labels[name] for name in _INDEPENDENT if is_random and name in rows.labels]
    courses, point, first = [], np.empty(len(rows), np.int64), 0
    for (experiment, *_), chosen in rows_by(zip(rows.experiment, *labels, strict=True)).items():
        times, which = np.unique(rows.time[chosen], return_inverse=True)
        courses.append((experiment, times))
        point[chosen] = first + which
        first += len(times)
    return courses, point
