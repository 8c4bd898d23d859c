"""What a spec may say about `profile`."""

from typing import Annotated

from pydantic import Field

from dynspec.formats.sections import OR_EMPTY, Bound, Formula, Number, or_just
from dynspec.formats.variables import parse_variables
from dynspec.methods.base import Flaws
from dynspec.methods.fit.options import FitOptions
from dynspec.methods.fit.options import flaws as fit_flaws
from dynspec.methods.shared.flaws import raised, under
from dynspec.methods.shared.options import FurtherStarts, Iterations, Names, Options
from dynspec.problem import TIME, Expr, Problem
from dynspec.problem.errors import listing


class ProfiledPrediction(Options):
    """A formula's value at one time of one experiment."""

    formula: Formula | None = None
    """Of states, definitions, observables and parameters. By default, the prediction's own name."""
    time: Bound | None = None
    """When; inf is steady state. A formula of parameters alone needs none."""
    experiment: str | None = None
    """Needed if the formula's value depends on which of several experiments is meant."""


_Prediction = Annotated[ProfiledPrediction, or_just("formula")]


class ProfileOptions(Options):
    """Find confidence intervals by profile likelihood, and what the data leave undetermined."""

    parameters: Names | None = None
    """The parameters to profile. By default, all that are estimated."""
    predictions: Annotated[dict[str, _Prediction], OR_EMPTY] = Field(default_factory=dict)
    """Further quantities to profile, by a name of your choice."""
    level: Number = Field(default=0.95, ge=0.5, le=0.999999)
    """The confidence level of the intervals."""
    starts: FurtherStarts = 4
    """From how many other starting points each end of an interval is checked."""
    max_iterations: Iterations = 500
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
        if unknown := raised(("parameters", index), problem.check_parameter_names, {name: None}):
            yield from unknown
        elif name not in problem.estimated:
            yield ("parameters", index), f"'{name}' is fixed, so it has no profile", "Give it 'bounds'."
    if options.parameters == [] and not options.predictions:
        yield ("parameters",), "there is nothing to profile", "List parameters, or add 'predictions'."
    for name, prediction in options.predictions.items():
        yield from under(("predictions", name), _prediction_flaws(name, prediction, problem))


def _prediction_flaws(name: str, prediction: ProfiledPrediction, problem: Problem) -> Flaws:
    experiments, model = problem.experiments, problem.model
    if name in problem.estimated:
        yield (), f"'{name}' is the name of a parameter", "Give the prediction another name."
    unknown = raised(("formula",), parse_variables, problem, [prediction.formula or name])
    if prediction.experiment is not None:
        unknown += raised(("experiment",), problem.require_experiment, prediction.experiment)
    if unknown:
        yield from unknown
        return
    (formula,) = parse_variables(problem, [prediction.formula or name])
    periods = [period for each in experiments.values() for period in each.periods]
    later = [period for each in experiments.values() for period in each.periods[1:]]
    used = model.inputs_of([formula])
    used |= model.inputs_of(model.constants[each] for each in used if each in model.constants)
    in_time = {*model.states, str(TIME), *(each for period in later for each in period.changes)}
    by_experiment = in_time.union(each for period in periods for each in period.changes)
    if prediction.time is None and not used.isdisjoint(in_time):
        yield (), f"the prediction '{name}' changes with time", "Give its 'time'."
    if prediction.experiment is None and len(experiments) > 1 and not used.isdisjoint(by_experiment):
        yield (), f"the prediction '{name}' needs an 'experiment'", f"Use one of: {listing(experiments)}."
    elif prediction.time is not None and len(problem.measurements):
        _, experiment, time = locate(name, prediction, problem)
        if not time >= (start := experiments[experiment].start):
            message = f"time {time:g} is not within experiment '{experiment}', which starts at {start:g}"
            yield ("time",), message, "Ask for a later time."
