"""What result.json says about a `profile`."""

from typing import Literal

from dynspec.formats.sections import Described

Verdict = Literal["identifiable", "one-sided", "flat", "unresolved"]


class WeakDirection(Described):
    weights: dict[str, float]
    """A unit vector of relative changes in the parameters, without its small entries."""
    standard_error: float | None
    """Along it, where 1 is a factor of e; null if the data hold no information."""


class ProfileResult(Described):
    intervals: dict[str, tuple[float | None, float | None]]
    """For each parameter and prediction, the lowest and highest value within the threshold; null for an open side."""
    reached: dict[str, tuple[float, float]]
    """The same, but with the farthest value that was found within the threshold on an open side."""
    level: float
    """The confidence level of the intervals."""
    estimates: dict[str, float]
    """The values at the best fit, in natural units."""
    verdicts: dict[str, Verdict]
    """Whether the data limit it on both sides, on one or on none; "unresolved" if the searches failed."""
    compensating: dict[str, list[str]]
    """For each that is one-sided or flat, the parameters that change along with it."""
    gaps: dict[str, list[tuple[float, float]]]
    """For each interval that is not in one piece, the stretches within it that the data reject."""
    nllh: float
    """The negative log-likelihood at the best fit."""
    priors: bool
    """Whether priors counted, as they did in the fit."""
    improvement: float
    """By how much an optimum found on the way beat the fit, and replaced it; else 0."""
    weak_directions: list[WeakDirection]
    """The directions that the Fisher information barely constrains, weakest first."""
