"""Simulations of one cell from many parameter values: its error, and the sensitivity of its response."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from dynspec.engines.native import Floats
from dynspec.objective.objective import Objective
from dynspec.problem import Measurements, SolveError
from dynspec.problem.grouping import rows_by

SIMULATED_DRAWS = 40
_DECILES = np.arange(1, 10) / 10
_EXTREMES = (0.01, 0.99)


def evenly(values: Floats, count: int) -> Floats:
    return values[np.linspace(0, len(values) - 1, min(count, len(values))).astype(int)]


def simulate(objective: Objective, values: Floats) -> Floats:
    """By row of natural values, and measurement; NaN where the model cannot be solved."""
    simulated = np.full((len(values), len(objective.problem.measurements)), np.nan)
    for row, x in enumerate(objective.space.to_search(values)):
        with suppress(SolveError):
            simulated[row] = objective.evaluate(x).simulated
    return simulated


def mean_distance(simulated: Floats, other: Floats) -> float:
    """Euclidean, over the simulations that succeeded; NaN if none did."""
    distances = np.linalg.norm(simulated - other, axis=1)
    return float(np.nanmean(distances)) if np.isfinite(distances).any() else np.nan


def flat_error(rows: Measurements) -> float:
    """The distance between a cell's values and the mean of each observable."""
    series = [rows.value[chosen] for chosen in rows_by(rows.observable).values()]
    return float(np.sqrt(sum(len(each) * each.var() for each in series)))


def sensitivities(objective: Objective, draws: Floats, columns: Iterable[int]) -> list[list[float]]:
    """By parameter: how far the response moves when it alone goes to its 1% and to its 99% quantile.

    That is averaged over the nine draws at the parameter's deciles.
    """
    found = []
    for column in columns:
        chosen = draws[np.argsort(draws[:, column])[(_DECILES * len(draws)).astype(int)]]
        before, distances = simulate(objective, chosen), []
        for extreme in np.quantile(draws[:, column], _EXTREMES):
            chosen[:, column] = extreme
            distances.append(mean_distance(simulate(objective, chosen), before))
        found.append(distances)
    return found


def residual_correlation(objective: Objective, fitted: Floats) -> float:
    """Between each residual and the next in time."""
    data = objective.problem.measurements
    residuals, products = data.value - fitted, []
    for rows in rows_by(zip(data.experiment, data.observable, strict=True)).values():
        series = residuals[rows[np.argsort(data.time[rows], kind="stable")]]
        products.append(series[1:] @ series[:-1] / (series @ series or 1.0))
    return float(np.mean(products))
