"""What the results of all tasks are built from, so that one idea has one name and one shape."""

import math
from typing import Annotated

from pydantic import AfterValidator, Field

from dynspec.formats.sections import Described

INDISTINCT = 2.0  # a difference in `score`; the usual rule of thumb, a ratio of e in the weights
Finite = Annotated[float | None, AfterValidator(lambda x: x if x is not None and math.isfinite(x) else None)]


class Estimates(Described):
    parameters: dict[str, float]
    """The estimates, in natural units."""
    standard_errors: dict[str, Finite]
    """Of those, in natural units; null where there is none, as for one that the data do not determine."""


class FoundTerms(Described):
    terms: dict[str, dict[str, float]] = Field(default_factory=dict)
    """For each equation that had an `unknown`: the coefficient of each term that was found."""
    term_standard_errors: dict[str, dict[str, Finite]] = Field(default_factory=dict)
    """Of those coefficients; null where there is none."""
    survival: dict[str, dict[str, Finite]] = Field(default_factory=dict)
    """For those terms: the share of resamples or parts of the data that choose them too; null without any."""


class Ranked(Described):
    """One of several models."""

    score: Finite
    """The criterion's value. Lower is better; null if it is undefined."""
    difference: Finite
    """From the best score."""
