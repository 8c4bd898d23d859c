"""What result.json says about `kramers_moyal`."""

from dynspec.methods.fields.result import MovieResult
from dynspec.methods.shared.results import Estimates, FoundTerms


class KramersMoyalResult(Estimates, FoundTerms, MovieResult):
    """`parameters` include the coefficients of the terms that were found."""

    samples: int
    """How many changes of a pixel were used."""
