"""What result.json says about a `predict`."""

from typing import Literal

from dynspec.formats.sections import Described


class Prediction(Described):
    """One variable at one time. A number is null where it is undefined."""

    time: float | None
    """Null for steady state."""
    median: float | None
    band: tuple[float | None, float | None]
    """Of the variable itself."""
    measured: tuple[float | None, float | None] | None
    """The band of a new measurement; null for a variable without a noise model."""


class PredictResult(Described):
    source: Literal["sample", "abc", "approximation", "ensemble", "prior", "fixed"]
    """Where the parameter values came from."""
    draws: int
    """How many simulations were run of each experiment."""
    failed: dict[str, int]
    """For each experiment, how many of them failed."""
    level: float
    """The probability within a band."""
    last: dict[str, dict[str, Prediction]]
    """By experiment and variable, the prediction at the last time. The table `predictions` has all."""
