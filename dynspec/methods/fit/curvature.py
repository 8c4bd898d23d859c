"""Standard errors from the likelihood's own curvature, where the Fisher information misses most of it.

The information leaves out the model's second derivatives. Near a fold, as where two rates are nearly
interchangeable, those are all that limits a direction.
"""

import numpy as np

from dynspec.engines.native import Floats
from dynspec.methods.fit.local import step_units
from dynspec.methods.shared.information import principal_axes
from dynspec.objective.objective import Objective
from dynspec.problem import SolveError

_MOST_PARAMETERS = 100  # each costs two gradients
_STEP = 0.01  # of a standard error, and at most of a large step in any parameter
_NARROWER = 2.0  # how many times too wide the information must make an error
_AGREEMENT = 0.05  # between two sizes of step


def narrower_errors(
    objective: Objective, x: Floats, priors: bool, information: Floats, expected: Floats
) -> Floats | None:
    """None if the `expected` errors stand. Those are NaN for a parameter that is held."""
    free = ~np.isnan(expected)
    if not 0 < free.sum() <= _MOST_PARAMETERS or np.isinf(expected).any():
        return None
    sizes, strengths, directions = principal_axes(information[np.ix_(free, free)])
    if strengths.min() <= 0:
        return None
    steps, space = np.zeros((free.sum(), len(x))), objective.space
    steps[:, free] = _STEP * (directions / sizes[:, None] / np.sqrt(strengths)).T
    room = np.minimum(_STEP * step_units(space), np.minimum(x - space.lower, space.upper - x))[free]
    if room.min() <= 0:
        return None
    steps /= np.maximum((np.abs(steps[:, free]) / room).max(axis=1, keepdims=True), 1.0)
    try:
        errors = _errors(objective, x, priors, steps)
        if not (_NARROWER * errors < expected).any():
            return None
        # A kink, or the solver's error, would seem more curved over shorter steps.
        again = _errors(objective, x, priors, steps / 4)
    except (SolveError, np.linalg.LinAlgError):
        return None
    return np.where(free, again, np.nan) if np.allclose(errors, again, _AGREEMENT, 0.0) else None


def _errors(objective: Objective, x: Floats, priors: bool, steps: Floats) -> Floats:
    """By central differences of the gradient. Raises `LinAlgError` unless every direction curves upwards."""

    def gradient(point: Floats) -> Floats:
        return objective.value_and_gradient(point)[1] - (objective.prior.terms(point)[1] if priors else 0.0)

    curvature = steps @ np.array([gradient(x + step) - gradient(x - step) for step in steps]).T / 2
    root = np.linalg.cholesky((curvature + curvature.T) / 2)
    return np.asarray(np.linalg.norm(np.linalg.solve(root, steps), axis=0))
