"""What result.json says about `waves`."""

from typing import Literal

from pydantic import Field

from dynspec.methods.fields.result import MovieResult


class WavesResult(MovieResult):
    parameters: dict[str, float]
    """The estimates. Other values may give the same features."""
    terms: dict[str, dict[str, float]] = Field(default_factory=dict)
    """The terms that `kramers_moyal` found, with their new coefficients."""
    start_error: float | None
    """The feature error at the start; null if the model could not be simulated there."""
    simulations: int
    """How many the searches took."""
    failed: int
    """How many of those blew up, or took too many steps."""
    stopped: Literal["complete", "max_seconds"]
    """Whether all searches came to their end, or that option's limit cut some short."""
