"""What result.json says about a `select`."""

from dynspec.formats.sections import Described
from dynspec.methods.shared.criteria import Criterion


class RankedModel(Described):
    """One fitted model. A number is null if it could not be fitted, or the criterion is undefined."""

    name: str
    terms: list[str]
    """Those that are switched on."""
    score: float | None
    """The criterion's value. Lower is better."""
    difference: float | None
    """From the best score."""
    weight: float
    """Its share of the support among the fitted models."""
    nllh: float | None
    """The least negative log-likelihood that was found."""
    parameters: int
    """How many estimated parameters the criterion counts."""
    confirmed: bool
    """Whether its best fit was reached repeatedly."""


class SelectResult(Described):
    best: str
    """The name of the selected model."""
    criterion: Criterion
    """What the models were ranked by."""
    terms: list[str]
    """The terms that are switched on in the selected model."""
    nllh: float
    """Its least negative log-likelihood."""
    parameters: dict[str, float]
    """Its maximum-likelihood estimates, in natural units."""
    rivals: list[str]
    """The other models within 2 of its score, which the data cannot tell from it."""
    term_weights: dict[str, float]
    """For each term, the summed weights of the fitted models that have it."""
    search: str
    """The strategy that was used."""
    complete: bool
    """False if `max_models` ended the search."""
    models: list[RankedModel]
    """All that were fitted, best first."""
