"""Genes that go with a parameter, and genes that mark a cluster. Each search is one family of tests."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas
from scipy import special

from dynspec.engines.native import Floats, Ints
from dynspec.methods.cell_chain.variation import unit_columns
from dynspec.methods.posterior import mixing

LEVEL = 0.05  # the chance of any false finding in a family
FEWEST_CELLS = 8
_OUTLIER = 3.0  # sds
_ALWAYS_LISTED = 30
_LINK = ["gene", "parameter", "correlation", "p_value", "p_adjusted", "significant", "slope", "intercept"]


def holm(p: Floats) -> Floats:
    order = np.argsort(p, axis=None)
    adjusted = np.empty(p.size)
    adjusted[order] = np.maximum.accumulate(p.ravel()[order] * np.arange(p.size, 0, -1))
    return adjusted.clip(max=1.0).reshape(p.shape)


def links(
    expression: Floats, genes: Any, values: Floats, parameters: Sequence[str], regressions: int = 200
) -> pandas.DataFrame:
    """The strongest pairs, and all significant ones. Both arrays have a row for each cell.

    A cell with an outlying parameter is left out. The test uses the parameters' normal scores, which keeps its
    level for genes that few cells express.
    """
    typical = (np.abs(unit_columns(values)) * np.sqrt(len(values)) <= _OUTLIER).all(axis=1)
    expression, values, count = expression[typical], values[typical], int(typical.sum())
    if count < FEWEST_CELLS:
        return pandas.DataFrame(columns=_LINK)
    scores, by_gene = special.ndtri((mixing.ranks(values[None])[0] - 0.5) / count), unit_columns(expression).T
    correlation = by_gene @ unit_columns(values)
    p = special.betainc((count - 2) / 2, 0.5, (1 - (by_gene @ unit_columns(scores)) ** 2).clip(0, 1))
    adjusted = holm(p)
    listed = np.argsort(p, axis=None, kind="stable")[: max(_ALWAYS_LISTED, int((adjusted < LEVEL).sum()))]
    rows = []
    for rank, at in enumerate(zip(*np.unravel_index(listed, p.shape), strict=True)):
        line = _huber(expression[:, at[0]], values[:, at[1]]) if rank < regressions else (np.nan, np.nan)
        tested = (correlation[at], p[at], adjusted[at], adjusted[at] < LEVEL)
        rows.append((str(genes[at[0]]), parameters[at[1]], *tested, *line))
    return pandas.DataFrame(rows, columns=_LINK)


def _huber(x: Floats, y: Floats) -> tuple[float, float]:
    """Slope and intercept."""
    from sklearn.linear_model import HuberRegressor

    x_unit, y_unit = x.std() or 1.0, y.std() or 1.0
    try:
        fit = HuberRegressor(alpha=0.0, max_iter=500).fit(
            (x - x.mean())[:, None] / x_unit, (y - y.mean()) / y_unit
        )
    except ValueError:  # its optimiser has failed
        return np.nan, np.nan
    slope = fit.coef_[0] * y_unit / x_unit
    return slope, y.mean() + fit.intercept_ * y_unit - slope * x.mean()


def markers(expression: Floats, genes: Any, labels: Ints) -> pandas.DataFrame:
    """The genes that are significantly higher in a cluster than in all other cells, by a t-test.

    Of Student's and Welch's, the larger p counts: each is too eager for some genes of a small cluster.
    """
    from scipy.stats import ttest_ind_from_stats

    frames = []
    for label in np.unique(labels):
        groups = expression[labels == label], expression[labels != label]
        if min(map(len, groups)) >= 3:
            moments = [each for g in groups for each in (g.mean(axis=0), g.std(axis=0, ddof=1), len(g))]
            with np.errstate(divide="ignore", invalid="ignore"):
                tests = [ttest_ind_from_stats(*moments, pooled, "greater").pvalue for pooled in (True, False)]
            p = np.nan_to_num(np.max(tests, axis=0), nan=1.0)
            frames.append(
                pandas.DataFrame(
                    {"cluster": label, "gene": genes, "rise": moments[0] - moments[3], "p_value": p}
                )
            )
    if not frames:
        return pandas.DataFrame(columns=["cluster", "gene", "rise", "p_value", "p_adjusted"])
    found = pandas.concat(frames)
    found["p_adjusted"] = holm(found["p_value"].to_numpy())
    return found[found["p_adjusted"] < LEVEL].sort_values(["cluster", "p_value"], ignore_index=True)
