"""What result.json says about a `predict`."""

from typing import Literal

from pydantic import Field

from dynspec.formats.sections import Described
from dynspec.methods.shared.results import Finite


class Prediction(Described):
    """One variable at one time. A number is null where it is undefined."""

    time: Finite
    """Null for steady state."""
    median: Finite
    """Of the variable itself."""
    band: tuple[Finite, Finite]
    """Its lowest and highest value, at the task's `level`."""
    measured: tuple[Finite, Finite] | None
    """The band of a new measurement; null for a variable without a noise model."""


class Summary(Described):
    """One number of a whole course, over the draws. Null where it is undefined."""

    median: Finite
    """Of that number."""
    band: tuple[Finite, Finite]
    """Its lowest and highest value, at the task's `level`."""


class PredictResult(Described):
    source: Literal["sample", "abc", "approximation", "ensemble", "prior", "fixed"]
    """Where the parameter values came from."""
    draws: int
    """How many simulations were run of each experiment."""
    simulations: int
    """How many that makes in all."""
    failed: int
    """How many of those gave no result."""
    level: float
    """The probability within a band."""
    last: dict[str, dict[str, Prediction]]
    """By experiment and variable, the prediction at the last time. The table `predictions` has all."""
    summaries: dict[str, dict[str, dict[str, Summary]]] = Field(default_factory=dict)
    """By experiment and variable: the `peak`, `peak_time`, `trough` and `area` within the task's `window`."""
