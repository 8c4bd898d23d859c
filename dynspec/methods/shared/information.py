"""The Fisher information, as `fit`, `profile` and `kramers_moyal` use it."""

import numpy as np

from dynspec.engines.native import Floats
from dynspec.objective.objective import Objective
from dynspec.problem import SolveError

_MOST_SENSITIVITIES = 1_000_000  # states × parameters


def gradient_and_information(objective: Objective, x: Floats, priors: bool) -> tuple[Floats, Floats]:
    """Of the negative log-likelihood, less the log prior if `priors`. Raises `SolveError` with why there are none."""
    if (size := len(objective.problem.model.states) * len(x)) > _MOST_SENSITIVITIES:
        raise SolveError(f"they would take {size:,} forward sensitivities")
    evaluation = objective.evaluate(x, fisher=True)
    gradient, information = evaluation.gradient, evaluation.fisher
    assert gradient is not None and information is not None
    if priors:
        # The curvature in natural units, so that the search scale has no say; a convex prior adds nothing.
        _, slope, curvature = objective.prior.terms(x)
        gradient -= slope
        information += np.diag(np.maximum(slope * objective.space.log_units - curvature, 0.0))
    if not np.isfinite(information).all():
        raise SolveError("the information is not finite")
    return gradient, information


def principal_axes(information: Floats) -> tuple[Floats, Floats, Floats]:
    """The sizes that give it a unit diagonal, and then its eigenvalues and eigenvectors, which no unit affects."""
    sizes = np.sqrt(np.diag(information))
    sizes = np.where(sizes > 0, sizes, 1.0)
    strengths, directions = np.linalg.eigh(information / sizes / sizes[:, None])
    return sizes, strengths, directions
