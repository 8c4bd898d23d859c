"""Standard errors from the Fisher information, and the estimates for which they would mean nothing."""

import math
from dataclasses import dataclass

import numpy as np

from dynspec.engines.native import Floats
from dynspec.methods.fit.curvature import narrower_errors
from dynspec.methods.fit.local import step_units
from dynspec.methods.fit.search import SAME_VALUE
from dynspec.methods.shared.information import gradient_and_information, principal_axes
from dynspec.objective.objective import Objective
from dynspec.problem import SolveError

_SINGULAR = 1e-10  # an eigenvalue of the information, once that has a unit diagonal
_NEAR_BOUND = 0.05  # of a large step in the parameter
_INDISTINCT = 0.05  # standard errors, with the other parameters held


@dataclass(frozen=True)
class Uncertainty:
    standard_errors: dict[str, float | None]  # in natural units
    on_bound: dict[str, str]
    undetermined: list[str]
    loose: list[str]  # their standard error spans a factor of ten, or all that the bounds allow
    unavailable: str = ""  # why there are no standard errors at all
    sloping: str | None = None  # a parameter along which the fit still improves, so that this is no optimum
    is_observed: bool = False  # the errors come from the likelihood's own curvature


def assess(objective: Objective, x: Floats, priors: bool) -> Uncertainty:
    space = objective.space
    gradient, information, unavailable = _derivatives(objective, x, priors)
    distance = np.minimum(x - space.lower, space.upper - x)
    # A search only approaches a bound, and slowly where the likelihood is flat.
    bound = distance <= _NEAR_BOUND * step_units(space)
    if information is not None:
        bound &= np.where(bound, distance, 0.0) * np.sqrt(np.diag(information)) <= _INDISTINCT
    sides = np.where(x - space.lower <= space.upper - x, "lower", "upper")
    on_bound = {space.names[index]: str(sides[index]) for index in np.flatnonzero(bound)}
    if gradient is None or information is None:
        return Uncertainty(dict.fromkeys(space.names), on_bound, [], [], unavailable)
    errors = np.full(len(space), math.nan)
    errors[~bound] = np.sqrt(_variances(information[np.ix_(~bound, ~bound)]))
    sloping = _sloping(objective, x, priors, gradient, np.diag(information))
    observed = None if sloping else narrower_errors(objective, x, priors, information, errors)
    errors = errors if observed is None else observed
    span = np.where(space.log_units > 0, math.log(10) / np.maximum(space.log_units, 1.0), math.inf)
    loose = np.isfinite(errors) & (errors > np.minimum(span, space.upper - space.lower))
    natural = (errors * space.slopes(x)).tolist()
    return Uncertainty(
        {
            name: each if math.isfinite(each) else None
            for name, each in zip(space.names, natural, strict=True)
        },
        on_bound,
        [space.names[index] for index in np.flatnonzero(np.isinf(errors))],
        [space.names[index] for index in np.flatnonzero(loose)],
        sloping=sloping,
        is_observed=observed is not None,
    )


def _derivatives(objective: Objective, x: Floats, priors: bool) -> tuple[Floats | None, Floats | None, str]:
    """The gradient and the information, or why there are none."""
    try:
        return *gradient_and_information(objective, x, priors), ""
    except SolveError as error:
        return None, None, str(error)


def _sloping(
    objective: Objective, x: Floats, priors: bool, gradient: Floats, curvature: Floats
) -> str | None:
    """Takes the most promising step in one parameter, as a slope alone may be just the side of a kink."""

    def value(point: Floats) -> float:
        return objective.value(point) - (objective.prior.log_density(point) if priors else 0.0)

    units = step_units(objective.space)
    with np.errstate(over="ignore"):
        steps = np.clip(-gradient / np.maximum(curvature, np.finfo(float).tiny), -units, units)
    steps = np.clip(x + steps, objective.lower, objective.upper) - x
    index = int(np.argmin(gradient * steps))
    if -gradient[index] * steps[index] / 2 <= SAME_VALUE:
        return None
    try:
        improves = value(x + steps * (np.arange(len(x)) == index)) < value(x) - SAME_VALUE
    except SolveError:
        improves = True  # the search has ended against the edge of where the model can be solved
    return objective.names[index] if improves else None


def _variances(information: Floats) -> Floats:
    """The inverse's diagonal; infinite for a parameter with a share in a direction without information."""
    size, values, vectors = principal_axes(information)
    shares = vectors**2 / np.maximum(values, _SINGULAR)
    informed, flat = shares[:, values > _SINGULAR].sum(axis=1), shares[:, values <= _SINGULAR].sum(axis=1)
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        return np.where(flat > informed, math.inf, informed / size**2)
