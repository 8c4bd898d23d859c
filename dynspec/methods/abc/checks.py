"""The posterior predictive check: fresh simulations at the particles, with noise, against the data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas
from numpy.typing import NDArray

from dynspec.engines.native import Floats
from dynspec.methods.abc.batches import pieces
from dynspec.methods.abc.budget import Budget
from dynspec.methods.abc.inference import Inference
from dynspec.methods.abc.models import Model
from dynspec.methods.base import Executor, UnitResult
from dynspec.methods.posterior.draws import resample
from dynspec.methods.shared.frames import row_keys
from dynspec.methods.shared.packing import packed, unpacked
from dynspec.problem import Measurements
from dynspec.problem.expressions import names_in

_BATCH = 50
_FEWEST = 20  # draws, to speak of a 90% interval
_FAR = 1.0  # widths of that interval, beyond it: about five sds from the median


@dataclass(frozen=True)
class Check:
    rows: Measurements  # the held-out ones too
    values: Floats  # [draw, row]
    simulations: int
    failed: int
    clipped: tuple[int, int]  # see `Outputs`
    axes: Mapping[str, str]  # what an observable runs along, if not time

    @property
    def is_usable(self) -> bool:
        return len(self.values) >= _FEWEST

    @cached_property
    def bands(self) -> Floats:
        """The 5% quantile, the median and the 95% quantile of each row."""
        return np.quantile(self.values, (0.05, 0.5, 0.95), axis=0)

    @property
    def covered(self) -> NDArray[np.bool_]:
        slack = 1e-9 * np.abs(self.rows.value)
        return (self.bands[0] - slack <= self.rows.value) & (self.rows.value <= self.bands[2] + slack)

    @property
    def far(self) -> NDArray[np.bool_]:
        """Beyond every draw, and far beyond most."""
        low, _, high = self.bands
        reach, value = _FAR * (high - low) + 1e-9 * np.abs(self.rows.value), self.rows.value
        below = value < np.minimum(low - reach, self.values.min(axis=0))
        return below | (value > np.maximum(high + reach, self.values.max(axis=0)))

    def table(self) -> pandas.DataFrame:
        rows = self.rows
        below = ((self.values < rows.value).mean(axis=0) + (self.values <= rows.value).mean(axis=0)) / 2
        bands = dict(zip(("q05", "q50", "q95"), self.bands, strict=True))
        return pandas.DataFrame(
            row_keys(rows) | {"measured": rows.value, **bands, "share_below": below, "far": self.far}
        )


def predictive_check(found: Inference, budget: Budget, executor: Executor) -> Check:
    problem, own = found.models.each[found.best].problem, found.particles(found.best)
    chosen = resample(own.weights, budget.checks)
    shared = (Model(problem, problem.measurements), own.points[chosen], budget.end)
    stage = f"check of {found.last.stage}: {budget.checks} of {len(found.last.particles)} particles"
    results = executor.map(stage, _draw, shared, range(math.ceil(budget.checks / _BATCH)))
    values = np.vstack([np.empty((0, len(problem.measurements))), *(unpacked(r["values"]) for r in results)])
    simulations = sum(result["simulations"] for result in results)
    along = problem.model.external.outputs if problem.model.external else {}
    axes = {
        n: along[used]
        for n, each in problem.observables.items()
        for used in names_in(each.formula)
        if used in along
    }
    if problem.model.space:
        axes = dict.fromkeys(problem.observables, "entry")
    clipped, total = (sum(result["clipped"][index] for result in results) for index in range(2))
    return Check(problem.measurements, values, simulations, simulations - len(values), (clipped, total), axes)


def _draw(shared: tuple[Model, Floats, float], unit: int, generator: np.random.Generator) -> UnitResult:
    model, points, deadline = shared
    points, values, count = points[unit * _BATCH : (unit + 1) * _BATCH], [np.empty((0, len(model.rows)))], 0
    clipped = np.zeros(2, np.int64)
    for piece in pieces(len(points), len(model.rows), deadline):
        outputs = model.simulate(points[piece], generator, exact=False)
        values.append(outputs.data[~outputs.failed])
        count, clipped = piece.stop, clipped + outputs.clipped
    return {"values": packed(np.vstack(values)), "simulations": count, "clipped": clipped.tolist()}
