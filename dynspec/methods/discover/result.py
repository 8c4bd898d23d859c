"""What result.json says about a `discover`."""

from dynspec.formats.sections import Described
from dynspec.methods.shared.results import Estimates, Finite, FoundTerms, Ranked


class RankedCandidate(Ranked):
    terms: dict[str, dict[str, float]]
    """For each equation's unknown part, the coefficient of each term."""
    misfit: Finite
    """The root mean square residual, as a share of each state's sd."""


class StateNoise(Described):
    additive: float
    """The sd at a level of zero."""
    proportional: float
    """The further sd, as a share of the level. The two add in squares."""


class DiscoverResult(Estimates, FoundTerms):
    """`parameters` are the constants inside the terms, and the spec's own that were estimated with them."""

    candidates: list[RankedCandidate]
    """Best first."""
    rivals: list[str]
    """The next candidates that the data cannot tell from the best, each by how it differs."""
    fits: bool
    """Whether the best candidate leaves little but noise."""
    noise: dict[str, StateNoise]
    """Of each measured state."""
    errors: dict[str, Finite]
    """The root mean square error on each split; null where the model cannot be solved."""
    prediction_errors: dict[str, Finite]
    """The same, on each experiment that has no training rows."""
