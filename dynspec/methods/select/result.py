"""What result.json says about a `select`."""

from typing import Literal

from dynspec.methods.shared.criteria import Criterion
from dynspec.methods.shared.results import Estimates, Finite, Ranked


class RankedModel(Ranked):
    """One fitted model. A number is null if it could not be fitted, or the criterion is undefined."""

    name: str
    """Its variant, and the terms that it has."""
    terms: list[str]
    """Those that are switched on."""
    weight: float
    """Its share of the support among the fitted models."""
    nllh: Finite
    """The least negative log-likelihood that was found."""
    parameter_count: int
    """How many estimated parameters the criterion counts."""
    confirmed: bool
    """Whether its best fit was reached repeatedly."""


class SelectResult(Estimates):
    """`parameters` are the maximum-likelihood estimates of the selected model."""

    best: str
    """The name of the selected model."""
    criterion: Criterion
    """What the models were ranked by."""
    terms: list[str]
    """The terms that are switched on in the selected model."""
    nllh: float
    """Its least negative log-likelihood."""
    rivals: list[str]
    """The other models within 2 of its score, which the data cannot tell from it."""
    term_weights: dict[str, float]
    """For each term, the summed weights of the fitted models that have it."""
    search: str
    """The strategy that was used."""
    stopped: Literal["complete", "max_models"]
    """Whether the search came to its end, or to that option's limit."""
    models: list[RankedModel]
    """All that were fitted, best first."""
