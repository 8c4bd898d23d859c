"""The noise model over many simulations at once. Its families are those of `dynspec.problem.noise`."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from dynspec.engines.kernel import Kernel, kernel
from dynspec.engines.native import Floats
from dynspec.engines.readout import evaluate_all
from dynspec.engines.symbolic import Lowering
from dynspec.methods.forward.measuring import measure
from dynspec.objective.censoring import Censored, censor
from dynspec.objective.likelihood import COUNT_ROUNDING
from dynspec.objective.observations import NLL, PARTS, SUPPORTS, noise_kernels
from dynspec.problem import Measurements, Problem
from dynspec.problem.grouping import rows_by
from dynspec.problem.noise import A, B, Family, M, Y


class NoiseModel:
    """Its methods take `Simulated.parts`, and give NaN where the noise is undefined."""

    def __init__(self, problem: Problem, rows: Measurements) -> None:
        noises = [problem.observables[name].noise for name in rows.observable]
        groups = rows_by(noise and noise.family for noise in noises)
        self._rows, self._groups = rows, {family: chosen for family, chosen in groups.items() if family}

    def log_densities(self, parts: Floats) -> Floats:
        """Of the measurements, [simulation, row]."""
        result = np.empty(parts.shape[:2])
        for family, rows in self._groups.items():
            inputs = np.empty((len(parts), len(rows), PARTS + 1))
            inputs[..., :PARTS], inputs[..., PARTS] = _rounded(family, parts[:, rows]), self._rows.value[rows]
            negative, defined = evaluate_all(_density(family), inputs)[..., 0], _is_defined(family, inputs)
            for column in np.flatnonzero(self._rows.censoring[rows]):
                side, chosen = int(self._rows.censoring[rows[column]]), np.flatnonzero(defined[:, column])
                negative[chosen, column] = _censored(family, inputs[chosen, column], side)
            # With no spread, or with a positive measurement of nothing, the model's value is certain.
            if (certain := _is_certain(family, inputs)).any():
                sides = np.sign(inputs[..., 0] - inputs[..., PARTS])
                negative[certain] = np.where(sides == self._rows.censoring[rows], 0.0, np.inf)[certain]
                defined |= certain & (sides != 0)
            result[:, rows] = np.where(defined, -negative, np.nan)
        return result

    def draw(self, parts: Floats, generator: np.random.Generator) -> Floats:
        """Measurements, [simulation, row]. One beyond its row's detection limit is given as that limit."""
        values = parts[..., 0].copy()
        for family, rows in self._groups.items():
            own = _rounded(family, parts[:, rows])
            values[:, rows] = np.where(_is_certain(family, own), 0.0, measure(family, own, generator))
        sides, limits = self._rows.censoring, self._rows.value
        return np.where(sides * (values - limits) > 0, limits, values) if sides.any() else values

    def explain(self, parts: Floats, row: int) -> str:
        rows = self._rows
        return (
            f"the noise of '{rows.observable[row]}' is undefined at time {rows.time[row]:g} of experiment "
            f"'{rows.experiment[row]}', where the model's value is {parts[row, 0]:g}"
        )


@cache
def _density(family: Family) -> Kernel:
    """Without the slopes that a fit's kernel has."""
    lower = Lowering({})
    return kernel([*map(lower, (Y, A, B, M))], [lower(family.density.negative_log)])


def _rounded(family: Family, parts: Floats) -> Floats:
    if family.support == "count":
        means = parts[..., 0]
        means[(means < 0) & (means > -COUNT_ROUNDING)] = 0.0
    return parts


def _is_defined(family: Family, parts: Floats) -> NDArray[np.bool_]:
    value, first, second = parts[..., 0], parts[..., 1], parts[..., 2]
    inside = {"real": np.isfinite(value), "positive": value > 0, "count": value >= 0}[family.support]
    return inside & (first > 0) & (second > 0) & np.isfinite(first + second)


def _is_certain(family: Family, parts: Floats) -> NDArray[np.bool_]:
    return (parts[..., 0] == 0) & (
        (family.support == "positive") | (family.support == "real") & (parts[..., 1] == 0)
    )


def _censored(family: Family, points: Floats, side: int) -> Floats:
    """The negative log probability of lying on that side of the limit."""
    density = noise_kernels(family)[0]
    results = evaluate_all(density, points)
    job = Censored(
        codes=density.code,
        support=SUPPORTS[family.support],
        is_logarithmic=family.logarithmic,
        side=side,
        sums=np.zeros(1 + PARTS),
    )
    for point, result in zip(points.copy(), results, strict=True):
        job.point, job.results = point, result
        censor(job)
    is_empty = (points[:, 0] == 0) & (family.support == "count")  # then the count is 0
    return np.where(is_empty, 0.0 if side < 0 else np.inf, results[:, NLL])
