"""What a spec may say about `predict`."""

from typing import Literal

from pydantic import Field, FiniteFloat

from dynspec.formats.document import Node
from dynspec.formats.ensembles import Ensemble, read_ensemble
from dynspec.formats.files import named_path
from dynspec.formats.origin import Origin
from dynspec.formats.variables import parse_variables
from dynspec.methods.base import Flaws
from dynspec.methods.predict.window import window_times
from dynspec.methods.shared import courses
from dynspec.methods.shared.flaws import improper_priors, raised
from dynspec.methods.shared.grids import grid_values
from dynspec.methods.shared.options import Names, Probability
from dynspec.problem import Problem, SpecError, limits

DEFAULT_POINTS = 101


class PredictOptions(courses.CourseOptions):
    """Predict any formula at any time, in old or new experiments, with bands for the uncertainty."""

    variables: Names | None = Field(default=None, min_length=1)
    """Names or formulas. By default the observables, or the states if there are none."""
    source: Literal["posterior", "approximation", "prior"] = "posterior"
    """The last `sample` or `abc`, which is run if need be; reweighted draws around the fit; or the prior."""
    ensemble: str | None = None
    """A table of parameter values to use instead: a row for each member, and optionally a `weight`."""
    window: tuple[FiniteFloat, FiniteFloat] | None = None
    """[first, last]: the times between which to find each variable's peak, trough and area, as in a dosing interval."""
    draws: int = Field(default=2000, ge=100, le=1_000_000)
    """How many simulations make up the bands."""
    level: Probability = 0.95
    """The probability within a band, at each point by itself."""


def prepare(options: PredictOptions, node: Node, origin: Origin) -> Ensemble | None:
    courses.prepare(options, node, origin)
    if options.ensemble is None:
        return None
    named = node.find("ensemble")
    try:
        path = named_path(named.folder, options.ensemble)
        return read_ensemble(origin.files, path, named.at, origin.problem)
    except SpecError as error:
        origin.mistakes.absorb(error)
        return None


def flaws(options: PredictOptions, problem: Problem) -> Flaws:
    if options.ensemble is not None and options.source != "posterior":
        yield ("source",), "'source' cannot be combined with 'ensemble'", "Remove one of the two."
    if options.source == "approximation" and problem.model.is_random:
        remedy = "Remove it, to use the posterior of 'abc'."
        yield ("source",), "this model has no likelihood, and so no fit to approximate around", remedy
    if options.ensemble is None and options.source != "approximation":
        for _, message, remedy in improper_priors(problem):
            yield (), f"'predict' draws the parameters, but {message}", remedy
    if options.draws * (1 - options.level) / 2 < 1:
        message = f"{options.draws:,} draws leave none outside a band at the level {options.level:g}"
        yield ("level",), message, "Raise 'draws', or lower the level."
    for index, variable in enumerate(options.variables or ()):
        asked = [] if variable in problem.observables else [variable]
        if unreadable := raised(("variables", index), parse_variables, problem, asked):
            yield from unreadable
        elif len(axes := problem.model.axes_of(parse_variables(problem, asked))) > 1:
            message = f"'{variable}' mixes outputs along {' and along '.join(axes)}"
            yield ("variables", index), message, "Combine them in the simulator."
    yield from courses.flaws(options, problem)
    yield from _size_flaws(options, problem)
    if options.window is not None:
        yield from _window_flaws(options, options.window, problem)


def _window_flaws(options: PredictOptions, window: tuple[float, float], problem: Problem) -> Flaws:
    if problem.model.network or problem.model.external:
        yield ("window",), "this model cannot be followed between the times of its data", "Remove 'window'."
        return
    if window[0] >= window[1]:
        yield ("window",), "the window must end after it begins", "Write [first, last]."
        return
    try:
        experiments = options.extended(problem).experiments
    except SpecError:  # `prepare` has reported it
        return
    for name in (name for name in options.experiments or experiments if name in experiments):
        if window[0] < (start := experiments[name].start):
            yield ("window",), f"the window begins before '{name}' starts, at {start:g}", "Begin it later."
        elif len(window_times(experiments[name], window)) * options.draws > limits.PREDICTED_VALUES:
            message = f"draws × the window's times is above {limits.PREDICTED_VALUES:,}"
            yield ("window",), message, "Ask for fewer draws, or a window with fewer changes in it."


def _size_flaws(options: PredictOptions, problem: Problem) -> Flaws:
    times = None if options.times is None else grid_values(options.times)
    points = DEFAULT_POINTS if times is None else len(times)
    if points * options.draws > limits.PREDICTED_VALUES:
        yield (), f"draws × times is above {limits.PREDICTED_VALUES:,}", "Ask for fewer draws or times."
    variables = options.variables or problem.observables or problem.model.states
    if (
        times is not None
        and points * len(variables) * len(options.experiments or problem.experiments) > limits.PREDICTED_ROWS
    ):
        yield (
            (),
            f"this makes over {limits.PREDICTED_ROWS:,} rows",
            "Ask for fewer times, variables or experiments.",
        )
