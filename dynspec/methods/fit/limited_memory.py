"""L-BFGS-B, for problems so large that a trust-region step would cost more than the gradient."""

import math
import time
from collections.abc import Callable

import numpy as np
import scipy

from dynspec.engines.native import Floats

_MEMORY = 30  # steps
_TOLERANCES = {"ftol": 1e-13, "gtol": 0.0}
_ENDINGS = {0: "converged", 1: "iteration limit", 99: "time limit"}  # by SciPy's status


def descend(
    function: Callable[[Floats], tuple[float, Floats]],
    first: Floats,
    bounds: tuple[Floats, Floats],
    iterations: int,
    on_step: Callable[[float], object] = lambda _: None,
    deadline: float = math.inf,
) -> tuple[float, Floats, int, str | None]:
    """The value, the point, the number of evaluations, and how it ended: None if the line search broke down.

    `function` is infinite at a point that it rejects. `deadline` is a `time.time()`.
    """
    best, gradient = function(first)
    if not math.isfinite(best):
        return best, first, 1, "failed"
    # The first step is the whole gradient, which would otherwise throw every parameter to a bound.
    best_x, unit = first, float(np.linalg.norm(gradient)) or 1.0

    def finite(x: Floats) -> tuple[float, Floats]:
        nonlocal best, best_x
        value, gradient = function(x)
        if value < best:
            best, best_x = value, x.copy()
        # The line search would take an infinite value for the end; from a high one, it steps back.
        if not math.isfinite(value):
            return best / unit + 1.0, np.zeros_like(x)
        return value / unit, gradient / unit

    def after_step(intermediate_result: scipy.optimize.OptimizeResult) -> None:
        on_step(intermediate_result.fun * unit)
        if time.time() > deadline:
            raise StopIteration

    result = scipy.optimize.minimize(
        finite,
        first,
        jac=True,
        method="L-BFGS-B",
        bounds=scipy.optimize.Bounds(*bounds),
        callback=after_step,
        options={"maxiter": iterations, "maxfun": 20 * iterations, "maxcor": _MEMORY, **_TOLERANCES},
    )
    return best, best_x, result.nfev, _ENDINGS.get(result.status)
