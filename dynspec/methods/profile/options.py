"""What a spec may say about `profile`."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from dynspec.formats.sections import OR_EMPTY, Bound, Formula, Section, or_just, or_one
from dynspec.formats.variables import parse_variables
from dynspec.methods.fit.options import FitOptions
from dynspec.methods.fit.options import flaws as fit_flaws
from dynspec.problem import TIME, Expr, Problem, SpecError
from dynspec.problem.errors import listing, suggest

Flaws = Iterator[tuple[tuple[str | int, ...], str, str]]


class ProfiledPrediction(Section):
    """A formula's value at one time of one experiment."""

    formula: Formula | None = None
    """Of states, definitions, observables and parameters. By default, the prediction's own name."""
    time: Bound | None = None
    """When; inf is steady state. A formula of parameters alone needs none."""
    experiment: str | None = None
    """Needed if the formula's value depends on which of several experiments is meant."""


_Prediction = Annotated[ProfiledPrediction, or_just("formula")]


class ProfileOptions(Section):
    """Find confidence intervals by profile likelihood, and what the data leave undetermined."""

    parameters: Annotated[list[str], or_one({"type": "string"})] | None = None
    """The parameters to profile. By default, all that are estimated."""
    predictions: Annotated[dict[str, _Prediction], OR_EMPTY] = Field(default_factory=dict)
    """Further quantities to profile, by a name of your choice."""
    level: float = Field(default=0.95, ge=0.5, le=0.999999)
    """The confidence level of the intervals."""
    restarts: int = Field(default=4, ge=0, le=10_000)
    """From how many other starting points each end of an interval is checked."""
    max_iterations: int = Field(default=500, ge=1, le=1_000_000_000)
    """The most steps that one search may take."""


def locate(name: str, prediction: ProfiledPrediction, problem: Problem) -> tuple[Expr, str, float]:
    """The formula, the experiment and the time, with the defaults filled in."""
    (formula,) = parse_variables(problem, [prediction.formula or name])
    experiment = prediction.experiment or next(iter(problem.measurements.experiment))
    time = problem.experiments[experiment].start if prediction.time is None else prediction.time
    return formula, experiment, time


def flaws(options: ProfileOptions, problem: Problem) -> Flaws:
    yield from fit_flaws(FitOptions(), problem)
    for index, name in enumerate(options.parameters or ()):
        try:
            problem.check_parameter_names({name: None})
        except SpecError as error:
            yield from ((("parameters", index), each.message, each.remedy) for each in error.mistakes)
            continue
        if name not in problem.estimated:
            yield ("parameters", index), f"'{name}' is fixed, so it has no profile", "Give it 'bounds'."
    if options.parameters == [] and not options.predictions:
        yield ("parameters",), "there is nothing to profile", "List parameters, or add 'predictions'."
    for name, prediction in options.predictions.items():
        for keys, message, remedy in _prediction_flaws(name, prediction, problem):
            yield ("predictions", name, *keys), message, remedy


def _prediction_flaws(name: str, prediction: ProfiledPrediction, problem: Problem) -> Flaws:
    experiments, model = problem.experiments, problem.model
    if name in problem.estimated:
        yield (), f"'{name}' is the name of a parameter", "Give the prediction another name."
    choose = f"Use one of: {listing(experiments)}."
    if prediction.experiment is not None and prediction.experiment not in experiments:
        remedy = suggest(prediction.experiment, experiments, choose)
        yield ("experiment",), f"there is no experiment '{prediction.experiment}'", remedy
        return
    try:
        (formula,) = parse_variables(problem, [prediction.formula or name])
    except SpecError as error:
        yield from ((("formula",), each.message, each.remedy) for each in error.mistakes)
        return
    periods = [period for each in experiments.values() for period in each.periods]
    later = [period for each in experiments.values() for period in each.periods[1:]]
    used = model.inputs_of([formula])
    used |= model.inputs_of(model.constants[each] for each in used if each in model.constants)
    in_time = {*model.states, str(TIME), *(each for period in later for each in period.changes)}
    by_experiment = in_time.union(each for period in periods for each in period.changes)
    if prediction.time is None and not used.isdisjoint(in_time):
        yield (), f"the prediction '{name}' changes with time", "Give its 'time'."
    if prediction.experiment is None and len(experiments) > 1 and not used.isdisjoint(by_experiment):
        yield (), f"the prediction '{name}' needs an 'experiment'", choose
    elif prediction.time is not None and len(problem.measurements):
        _, experiment, time = locate(name, prediction, problem)
        if not time >= (start := experiments[experiment].start):
            message = f"time {time:g} is not within experiment '{experiment}', which starts at {start:g}"
            yield ("time",), message, "Ask for a later time."
