"""What a spec may say about `predict`."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field

from dynspec.formats.document import Node
from dynspec.formats.ensembles import Ensemble, read_ensemble
from dynspec.formats.origin import Origin
from dynspec.formats.sections import Section, shorthand
from dynspec.formats.spec.further_experiments import FurtherExperiment, with_experiments
from dynspec.formats.variables import parse_variables
from dynspec.methods.sample.options import improper_priors
from dynspec.methods.shared.grids import Grid, grid_values
from dynspec.methods.shared.variants import Names
from dynspec.problem import Problem, SpecError, limits
from dynspec.problem.errors import listing, suggest
from dynspec.problem.model import NO_STEADY_STATE

DEFAULT_POINTS = 101
Flaws = Iterator[tuple[tuple[str | int, ...], str, str]]


def _by_name(names: Any) -> Any:
    names = [names] if isinstance(names, str) else names
    is_listed = isinstance(names, list) and all(isinstance(each, str) for each in names)
    return dict.fromkeys(names) if is_listed else names


Experiments = Annotated[
    dict[str, FurtherExperiment | None], shorthand(_by_name, {"type": ["array", "string"]})
]


class PredictOptions(Section):
    """Predict any formula at any time, in old or new experiments, with bands for the uncertainty."""

    variables: Names | None = Field(default=None, min_length=1)
    """Names or formulas. By default the observables, or the states if there are none."""
    times: Grid | None = None
    """A list, or first:last:count such as "0:10:101"; inf is steady state. By default, the data's span."""
    experiments: Experiments | None = Field(default=None, min_length=1)
    """The names of the spec's experiments; or name: the settings of a new one. By default, all of the spec's."""
    source: Literal["posterior", "approximation", "prior"] = "posterior"
    """The last `sample` or `abc`, which is run if need be; reweighted draws around the fit; or the prior."""
    ensemble: str | None = None
    """A table of parameter values to use instead: a row for each member, and optionally a `weight`."""
    draws: int = Field(default=2000, ge=100, le=1_000_000)
    """How many simulations make up the bands."""
    level: float = Field(default=0.95, gt=0, lt=1)
    """The probability within a band, at each point by itself."""

    @property
    def new_experiments(self) -> dict[str, FurtherExperiment]:
        return {name: each for name, each in (self.experiments or {}).items() if each is not None}


def prepare(options: PredictOptions, node: Node, origin: Origin) -> Ensemble | None:
    try:
        if not origin.problem.model.incomplete:  # here, mistakes can be shown in their place
            with_experiments(origin.problem, options.new_experiments, node)
    except SpecError as error:
        origin.mistakes.absorb(error)
    if options.ensemble is None:
        return None
    named = node.find("ensemble")
    try:
        path = named.folder / options.ensemble.replace("\\", "/")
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
        for message, remedy in improper_priors(problem):
            yield (), f"'predict' draws the parameters, but {message}", remedy
    if options.draws * (1 - options.level) / 2 < 1:
        message = f"{options.draws:,} draws leave none outside a band at the level {options.level:g}"
        yield ("level",), message, "Raise 'draws', or lower the level."
    for name, each in (options.experiments or {}).items():
        if each is None and name not in problem.experiments:
            otherwise = f"Use one of: {listing(problem.experiments)}; or give a new one its settings."
            remedy = suggest(name, problem.experiments, otherwise)
            yield ("experiments", name), f"there is no experiment '{name}'", remedy
    for index, variable in enumerate(options.variables or ()):
        try:
            formulas = [] if variable in problem.observables else parse_variables(problem, [variable])
        except SpecError as error:
            yield from ((("variables", index), each.message, each.remedy) for each in error.mistakes)
            continue
        if len(axes := problem.model.axes_of(formulas)) > 1:
            message = f"'{variable}' mixes outputs along {' and along '.join(axes)}"
            yield ("variables", index), message, "Combine them in the simulator."
    yield from _about_times(options, problem)


def _about_times(options: PredictOptions, problem: Problem) -> Flaws:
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
    if times is None:
        return
    if problem.model.dynamics != "ode" and times.max() == float("inf"):
        yield ("times",), *NO_STEADY_STATE
    try:
        experiments = with_experiments(problem, options.new_experiments).experiments
    except SpecError:  # `prepare` has reported it
        return
    chosen = [name for name in options.experiments or experiments if name in experiments]
    for name in [name for name in chosen if experiments[name].start > times.min()][:1]:
        message = f"time {times.min():g} is before experiment '{name}' starts, at {experiments[name].start:g}"
        yield ("times",), message, "Ask for later times, or give the experiment an earlier 'start'."
