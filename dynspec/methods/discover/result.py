"""What result.json says about a `discover`."""

from dynspec.formats.sections import Described


class RankedCandidate(Described):
    terms: dict[str, dict[str, float]]
    """For each equation's unknown part, the coefficient of each term."""
    criterion: float | None
    """Lower is better; null for a candidate whose solution blew up."""
    misfit: float | None
    """The root mean square residual, as a share of each state's sd."""


class Estimate(Described):
    value: float
    """In natural units."""
    standard_error: float | None
    """Null without refinement, or if the data leave it undetermined."""


class StateNoise(Described):
    additive: float
    """The sd at a level of zero."""
    proportional: float
    """The further sd, as a share of the level. The two add in squares."""


class DiscoverResult(Described):
    terms: dict[str, dict[str, float]]
    """For each equation's unknown part, the coefficient of each term of the best candidate."""
    standard_errors: dict[str, dict[str, float | None]]
    """Of those coefficients; null without refinement, or where the data leave one undetermined."""
    survival: dict[str, dict[str, float | None]]
    """For those terms, the share of resamples whose best candidate has them; null without refinement."""
    parameters: dict[str, Estimate]
    """The constants inside the terms, and the spec's own parameters that were estimated along with them."""
    candidates: list[RankedCandidate]
    """Best first."""
    rivals: int
    """How many of the next candidates the data cannot tell from the best."""
    fits: bool
    """Whether the best candidate leaves little but noise."""
    noise: dict[str, StateNoise]
    """Of each measured state."""
    errors: dict[str, float | None]
    """The best candidate's root mean square error on each split; null where its solution failed."""
    predictions: dict[str, float | None]
    """The same, on each experiment that has no training rows."""
