"""The numbers that describe each parameter's posterior, from chains or from weighted draws."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from dynspec.formats.sections import Described
from dynspec.methods.posterior import mixing
from dynspec.methods.posterior.draws import Draws, kish_size

if TYPE_CHECKING:
    import pandas


class Marginal(Described):
    """One parameter's posterior, in natural units."""

    mean: float
    """The mean."""
    sd: float
    """The standard deviation."""
    q05: float
    """The 5% quantile."""
    q50: float
    """The median."""
    q95: float
    """The 95% quantile."""
    ess: float
    """The effective sample size: how many independent draws would be as informative."""


def summarise(draws: Draws) -> dict[str, dict[str, float]]:
    """The fields of a `Marginal`, by parameter."""
    values, shares = draws.pooled, draws.shares
    mean, concentration = shares @ values, float(shares @ shares)
    size = np.maximum(np.abs(values - mean).max(axis=0), np.finfo(float).tiny)  # squares could overflow
    sd = size * np.sqrt(
        shares @ ((values - mean) / size) ** 2 / (1 - concentration if concentration < 1 else 1)
    )
    if draws.weights is None and draws.values.shape[1] >= mixing.FEWEST_DRAWS:
        ess = mixing.bulk_ess(draws.values)
    else:
        ess = np.full(len(mean), kish_size(shares))
    rows = np.column_stack([mean, sd, *quantiles(draws, (0.05, 0.5, 0.95)), ess]).tolist()
    return {
        name: dict(zip(Marginal.model_fields, row, strict=True))
        for name, row in zip(draws.names, rows, strict=True)
    }


def quantiles(draws: Draws, levels: Sequence[float]) -> NDArray[np.float64]:
    """By level and parameter. Each draw stands at the middle of its share of the weight."""
    counts = draws.shares > 0
    shares, columns = draws.shares[counts], []
    for column in draws.pooled[counts].T:
        order = np.argsort(column)
        columns.append(np.interp(levels, np.cumsum(shares[order]) - shares[order] / 2, column[order]))
    return np.stack(columns, axis=1)


def summary_table(summary: Mapping[str, Mapping[str, float]]) -> "pandas.DataFrame":
    """A row for each parameter."""
    import pandas

    return pandas.DataFrame([{"parameter": name, **fields} for name, fields in summary.items()])
