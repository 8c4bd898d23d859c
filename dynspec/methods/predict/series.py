"""What is predicted: for each experiment, its variables and their times."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from dynspec.engines.native import Floats
from dynspec.formats.variables import default_variables, parse_variables
from dynspec.methods.network.cells import with_typical_levels
from dynspec.methods.predict.options import DEFAULT_POINTS, PredictOptions
from dynspec.methods.predict.window import window_times
from dynspec.methods.shared.grids import grid_values
from dynspec.methods.shared.stretches import times_for_doses
from dynspec.methods.simulate.scans import default_end
from dynspec.problem import Expr, Observable, Problem, limits
from dynspec.problem.errors import bad_input, listing
from dynspec.problem.expressions import ONE, names_in, number, symbol
from dynspec.problem.grouping import rows_by


@dataclass(frozen=True, eq=False)
class Series:
    experiment: str
    variable: str  # as it is shown
    observable: str  # of `Request.problem`
    times: Floats
    overrides: tuple[Expr, ...] = ()
    is_measurable: bool = False  # its noise is known
    rows: tuple[int, ...] = ()  # of the data that it should pass through
    is_window: bool = False  # only the `SUMMARIES` of its course are wanted


@dataclass
class Request:
    problem: Problem  # in which every formula that is asked for is an observable
    series: list[Series] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    choices: dict[str, str] = field(default_factory=dict)


def request_of(options: PredictOptions, problem: Problem) -> Request:
    problem = with_typical_levels(problem) if problem.model.network else problem
    variables = list(dict.fromkeys(options.variables or problem.observables or default_variables(problem)))
    formulas = [each for each in variables if not _is_observable(problem, each, bool(options.variables))]
    parsed = zip(formulas, parse_variables(problem, formulas), strict=True)
    added = {f"={text}": Observable(formula, None) for text, formula in parsed}
    request = Request(replace(problem, observables={**problem.observables, **added}))
    data, left_out = problem.measurements, []
    measured, own = set(data.experiment), rows_by(zip(data.experiment, data.observable, strict=True))
    everywhere = rows_by(data.observable)
    for experiment in options.experiments or problem.experiments:
        is_narrowed = not options.variables and experiment in measured
        for variable in variables:
            name = f"={variable}" if variable in formulas else variable
            if is_narrowed and (experiment, name) not in own:
                continue
            rows = [*own.get((experiment, name), ())]
            times = _times(options, request, experiment, name)
            series = Series(experiment, variable, name, times, rows=tuple(rows))
            found = list(_filled_in(request, series, rows or [*everywhere.get(name, ())]))
            request.series += found
            left_out += [] if found else [f"{variable} in '{experiment}'"]
    if left_out:
        message = f"the data give each experiment its own scale or offset, and none to {listing(left_out, 4)}"
        remedy = "Ask for a formula instead, with the parameters that you mean."
        if options.variables or not request.series:
            raise bad_input(message, remedy=remedy)
        request.doubts.append(f"Not predicted, as {message}. {remedy}")
    return request


def _is_observable(problem: Problem, name: str, is_asked: bool) -> bool:
    """As in `simulate`, a name that is asked for is the model's, if an observable means something else by it."""
    model, observable = problem.model, problem.observables.get(name)
    is_taken = name in {*model.states, *model.constants, *model.definitions, *problem.parameters}
    return observable is not None and not (is_asked and is_taken and observable.formula != symbol(name))


def _times(options: PredictOptions, request: Request, experiment: str, name: str) -> Floats:
    if options.times is not None:
        return np.unique(grid_values(options.times))
    problem, measured = request.problem, request.problem.measurements.time
    if problem.model.external and len(measured):
        along = {n: problem.model.axes_of([each.formula]) for n, each in problem.observables.items()}
        alike = np.isin(problem.measurements.observable, [n for n in along if along[n] == along[name]])
        if alike.any():
            request.choices["times"] = "those of the data (the simulator may know no others)"
            return np.unique(measured[alike])
    steady = [np.inf] if np.isinf(measured).any() else []
    if problem.model.network:
        return np.array([np.inf])
    if len(measured) and np.isinf(measured).all():
        request.choices["times"] = "steady state (as in the data)"
        return np.array(steady)
    end, reason = default_end(problem)
    if options.window and options.window[1] > end:
        end, reason = options.window[1], "the end of the window"
    request.choices["times"] = f"up to {end:g} ({reason})"
    course = problem.experiments[experiment]
    even = grid_values(f"{course.start}:{end}:{DEFAULT_POINTS}")
    times = np.union1d(even, times_for_doses(course, end))
    return np.append(times if len(times) * options.draws <= limits.PREDICTED_VALUES else even, steady)


def in_window(problem: Problem, series: Series, window: tuple[float, float]) -> Series:
    times = window_times(problem.experiments[series.experiment], window)
    return replace(series, times=times, is_measurable=False, is_window=True)


def _filled_in(request: Request, series: Series, rows: list[int]) -> Iterator[Series]:
    """With what the data's rows put in the observable's placeholders: a series for each scale that they use."""
    observable, overrides = (
        request.problem.observables[series.observable],
        request.problem.measurements.overrides,
    )
    used = names_in(observable.formula)
    shaping = [index for index, name in enumerate(observable.placeholders) if name in used]
    groups: dict[tuple[Expr, ...], list[int]] = {} if rows or shaping else {(): []}
    for row in rows:
        groups.setdefault(tuple(overrides[row][index] for index in shaping), []).append(row)
    if len(groups) > 1 and not series.rows:
        return
    for shape, alike in groups.items():
        columns = ([overrides[row][index] for row in alike] for index in range(len(observable.placeholders)))
        typical = [_typical(request, column) for column in columns]
        if None in typical:
            doubt = (
                f"{series.variable} has no band for new measurements where the data do not settle its noise."
            )
            request.doubts += [] if doubt in request.doubts else [doubt]
        yield replace(
            series,
            variable=series.variable + (f" ({', '.join(map(str, shape))})" if len(groups) > 1 else ""),
            overrides=tuple(ONE if each is None else each for each in typical),
            is_measurable=observable.noise is not None and None not in typical,
            rows=tuple(alike) if series.rows else (),
        )


def _typical(request: Request, cells: list[Expr]) -> Expr | None:
    if len(set(cells)) == 1:
        return cells[0]
    if not cells or not all(each.is_number for each in cells):
        return None
    request.choices["noise"] = "the median of the rows' own sds (a new measurement has none)"
    return number(float(np.median([float(each) for each in cells])))
