"""What a spec may say about `simulate`."""

import math
from collections.abc import Sequence

import numpy as np
from pydantic import Field

from dynspec.formats.sections import Number
from dynspec.formats.variables import axis_of, parse_variables
from dynspec.methods.base import Flaws
from dynspec.methods.shared import courses
from dynspec.methods.shared.flaws import raised
from dynspec.methods.shared.grids import Grid, grid_size, grid_values
from dynspec.methods.shared.options import Names
from dynspec.problem import Observable, Problem, limits
from dynspec.problem.errors import listing

DEFAULT_POINTS = 201
USUAL_TRAJECTORIES, _FEWEST_TRAJECTORIES, _USUAL_ROWS = 1000, 100, 250_000
NOT_RANDOM = (  # and the remedy
    "this model is deterministic, so all its trajectories are the same",
    "Set 'model.dynamics' to jump or langevin, or ask for no ensemble.",
)


class SimulateOptions(courses.CourseOptions):
    """Solve the model: trajectories, a scan over parameter values, or synthetic data."""

    variables: Names | None = Field(default=None, min_length=1)
    """Names or formulas to record. By default, the states and the observables."""
    parameters: dict[str, Number] = Field(default_factory=dict)
    """Values to use in place of the stated or fitted ones."""
    scan: dict[str, Grid] = Field(default_factory=dict)
    """For each parameter, a list of values or first:last:count[:log]. Every combination is simulated."""
    trajectories: int | None = Field(default=None, ge=1)
    """How many to simulate of a random model, for each setting. By default up to 1,000; of your own simulator, 1."""
    synthetic: bool = False
    """Whether to draw noisy measurements too: at `times` if given, else where the data were measured."""
    replicates: int = Field(default=1, ge=1)
    """How many synthetic measurements to draw of each value."""


def trajectory_count(options: SimulateOptions, problem: Problem) -> int:
    if options.trajectories or problem.model.dynamics == "ode":
        return options.trajectories or 1
    return min(max(_USUAL_ROWS // max(_rows(options, problem), 1), _FEWEST_TRAJECTORIES), USUAL_TRAJECTORIES)


def _rows(options: SimulateOptions, problem: Problem) -> int:
    """With one trajectory for each setting."""
    points = DEFAULT_POINTS if options.times is None else grid_size(options.times)
    points = 1 if problem.model.network else points
    sets = math.prod(map(grid_size, options.scan.values()))
    return points * sets * len(set(options.experiments or problem.experiments))


def flaws(options: SimulateOptions, problem: Problem) -> Flaws:
    yield from (unknown := list(_unknown_names(options, problem)))
    yield from raised(("variables",), axis_of, problem, None if unknown else options.variables)
    yield from courses.flaws(options, problem)
    if options.trajectories and not problem.model.is_random:
        yield ("trajectories",), *NOT_RANDOM
    copies = max(options.replicates, trajectory_count(options, problem))
    if (rows := _rows(options, problem) * copies) > limits.SIMULATED_ROWS:
        yield (
            (),
            f"this makes too many rows: the limit is {limits.SIMULATED_ROWS:,}",
            "Ask for fewer times, values or trajectories.",
        )
        return
    if problem.model.space:
        yield from _movie_flaws(options, problem, rows * problem.model.space.cells)
    elif options.synthetic:
        yield from _synthetic_flaws(options, problem)
    elif options.replicates > 1:
        yield ("replicates",), "only synthetic data have replicates", "Add 'synthetic: true'."


def _movie_flaws(options: SimulateOptions, problem: Problem, cells: int) -> Flaws:
    if (values := cells * len(options.variables or problem.model.states)) > limits.MOVIE_VALUES:
        message = f"these movies would hold {values:,} values, and the limit is {limits.MOVIE_VALUES:,}"
        yield (), message, "Ask for fewer times or variables."
    times = grid_values(options.times or "0")
    if not np.isfinite(times).all() or (np.diff(times) < 0).any():
        yield ("times",), "a movie needs finite times in order", "Write them as in 0:400:101."
    for name in options.new_experiments:
        remedy = "Declare it under the spec's 'experiments' instead."
        yield ("experiments", name), "a task cannot add an experiment to a model in space", remedy
    for key in options.model_fields_set & {"synthetic", "replicates"}:
        yield (key,), "a simulated movie is synthetic data already", "For several, give 'trajectories'."


def _unknown_names(options: SimulateOptions, problem: Problem) -> Flaws:
    for index, variable in enumerate(options.variables or ()):
        yield from raised(("variables", index), parse_variables, problem, [variable])
    for key, names in (("parameters", options.parameters), ("scan", options.scan)):
        for name in names:
            yield from raised((key, name), problem.check_parameter_names, {name: None})
    for name in options.scan.keys() & options.parameters.keys():
        yield ("scan", name), f"'{name}' is both scanned and set", "Remove it from 'parameters'."


def observed_alike(problem: Problem, variables: Sequence[str] | None) -> list[str]:
    """The observables that run along the same axis as the variables."""
    axis, axes_of = axis_of(problem, variables), problem.model.axes_of
    return [name for name, each in problem.observables.items() if axes_of([each.formula]) == [axis]]


def drawn_observables(problem: Problem) -> dict[str, Observable]:
    """Those with something random about them: their noise, or the model itself."""
    return {name: each for name, each in problem.observables.items() if each.noise or problem.model.is_random}


def _synthetic_flaws(options: SimulateOptions, problem: Problem) -> Flaws:
    at = ("synthetic",)
    if options.scan:
        yield at, "synthetic data come from one set of parameter values", "Scan in a task of its own."
    if problem.model.network:
        return
    measured = problem.measurements.experiment
    if options.times is None and len(measured):
        if set(measured).isdisjoint(options.experiments or problem.experiments):
            yield at, "these experiments have no data whose times could be used", "Give 'times'."
        return
    noisy = drawn_observables(problem)
    if not noisy:
        yield at, "no observable has noise to draw", "Declare one under 'observables', with its 'noise'."
    if names := [name for name, each in noisy.items() if each.placeholders]:
        message = f"the data's rows give the noise or scale of {listing(names)}, so new times have none"
        yield at, message, "Leave out 'times', to draw where the data were measured."
