"""Random measurements of predicted values."""

import numpy as np

from dynspec.engines.native import Floats
from dynspec.problem.noise import Family

_SOLVER_NOISE = 1e-7  # a mean count this far below 0, relative to the largest, is 0
_LARGEST_COUNT = 1e15  # beyond which NumPy may refuse to draw one


def measure(family: Family, parts: Floats, generator: np.random.Generator) -> Floats:
    """One for each of `parts[..., (value, the noise's two arguments)]`; NaN where it is undefined or overflows."""
    means = parts[..., 0]
    defined = np.isfinite(means)
    for argument in (parts[..., 1], parts[..., 2]):
        defined &= (argument > 0) & (argument < np.inf)
    if family.support == "count":
        defined &= means < _LARGEST_COUNT
        defined &= means >= -_SOLVER_NOISE * means[defined].max(initial=1.0)
    elif family.support == "positive":
        defined &= means > 0
    mean, *arguments = (parts[..., index][defined] for index in range(3))
    with np.errstate(over="ignore"):
        drawn = family.draw(generator, mean if family.support == "real" else mean.clip(0), *arguments)
    values = np.full(means.shape, np.nan)
    # A skewed draw can underflow to 0, which its own family could not have produced.
    values[defined] = drawn.clip(np.finfo(float).tiny) if family.support == "positive" else drawn
    return np.where(np.isfinite(values), values, np.nan)
