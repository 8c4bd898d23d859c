"""What result.json says about `abc`."""

from typing import Literal

from dynspec.formats.sections import Described
from dynspec.methods.posterior.summary import Marginal

Stop = Literal["temperature", "threshold", "max_simulations", "max_seconds", "max_generations"]


class VariantResult(Described):
    probability: float
    """Its posterior probability, if all variants were equally likely before."""
    standard_error: float
    """The Monte Carlo error of that."""
    posterior: dict[str, Marginal] | None
    """Of its parameters; null if it has no particles."""


class AbcResult(Described):
    method: Literal["exact", "distance"]
    """The one that was used."""
    posterior: dict[str, Marginal] | None
    """Of the most probable variant, if there are several; null if the run ended before temperature 1."""
    simulations: int
    """All that were run, with the rejected ones and those of the predictive check."""
    failed: int
    """How many of those gave no result."""
    generations: int
    """How many were completed, without the calibration."""
    stopped: Stop
    """Temperature 1 or the final threshold was reached, or else that option's limit."""
    temperature: float | None
    """That of the last generation, with `exact`."""
    threshold: float | None
    """The largest distance that the last generation accepted, with `distance`."""
    best: str | None
    """The most probable variant."""
    variants: dict[str, VariantResult] | None
    """Null without variants, or if the run ended before temperature 1."""
