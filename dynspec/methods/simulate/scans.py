"""The table of trajectories: every experiment, at every combination of the scanned values."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas

from dynspec.engines.native import Floats
from dynspec.methods.forward.paths import Paths
from dynspec.methods.forward.trajectories import Trajectories
from dynspec.methods.shared.frames import with_distinct_columns
from dynspec.methods.shared.grids import grid_values
from dynspec.methods.simulate.options import DEFAULT_POINTS, SimulateOptions, observed_alike
from dynspec.problem import Problem, SolveError

_DEFAULT_SPAN = 10.0


@dataclass(frozen=True)
class Setting:
    experiments: list[str]
    times: Floats
    scanned: dict[str, float]


def default_end(problem: Problem, variables: Sequence[str] | None = None) -> tuple[float, str]:
    """When a simulation without `times` ends, and why."""
    experiments, times = problem.experiments.values(), problem.measurements.time
    if problem.model.external:
        times = times[np.isin(problem.measurements.observable, observed_alike(problem, variables))]
    last = times[np.isfinite(times)].max(initial=-math.inf)
    if last > max(each.start for each in experiments):
        return float(last), "the last measurement"
    change = max(max(each.start, each.periods[-1].start) for each in experiments)
    return change + _DEFAULT_SPAN, f"{_DEFAULT_SPAN:g} after the last scheduled change, for want of 'times'"


def times_of(problem: Problem, options: SimulateOptions) -> list[tuple[list[str], Floats]]:
    """The chosen experiments, in groups that share their times."""
    chosen = list(dict.fromkeys(options.experiments or problem.experiments))
    if options.times is not None:
        return [(chosen, grid_values(options.times))]
    end, by_start = default_end(problem, options.variables)[0], defaultdict(list)
    for name in chosen:
        by_start[problem.experiments[name].start].append(name)
    return [(names, grid_values(f"{start}:{end}:{DEFAULT_POINTS}")) for start, names in by_start.items()]


def settings_of(problem: Problem, options: SimulateOptions) -> list[Setting]:
    combinations = list(itertools.product(*(grid_values(grid).tolist() for grid in options.scan.values())))
    return [
        Setting(experiments, times, dict(zip(options.scan, combination, strict=True)))
        for experiments, times in times_of(problem, options)
        for combination in combinations
    ]


def simulated(
    solver: Trajectories,
    options: SimulateOptions,
    setting: Setting,
    count: int = 1,
    generator: np.random.Generator | None = None,
) -> Paths:
    values = options.parameters | setting.scanned
    try:
        return solver.paths(setting.times, options.variables, values, setting.experiments, count, generator)
    except SolveError as error:
        where = ", ".join(f"{name} = {value:g}" for name, value in setting.scanned.items())
        raise SolveError(f"with {where}: {error}") if where else error from None


def joined(settings: list[Setting], frames: list[pandas.DataFrame]) -> pandas.DataFrame:
    """The scanned parameters, `experiment` if there are several, and then the columns of each setting's frame."""
    is_split = settings[0].experiments != settings[-1].experiments
    for setting, frame in zip(settings, frames, strict=True):
        if is_split and len(setting.experiments) == 1:
            frame.insert(0, "experiment", setting.experiments[0], allow_duplicates=True)
    table = pandas.concat(frames, ignore_index=True)
    for index, name in enumerate(settings[0].scanned):
        values = np.repeat([setting.scanned[name] for setting in settings], [len(frame) for frame in frames])
        table.insert(index, name, values, allow_duplicates=True)
    return with_distinct_columns(table)


def trajectories(problem: Problem, options: SimulateOptions) -> pandas.DataFrame:
    """Of a deterministic model."""
    solver, settings = Trajectories(problem), settings_of(problem, options)
    return joined(settings, [simulated(solver, options, each).frame(numbered=False) for each in settings])
