"""Simulate every draw, and reduce the results to bands. A unit of work is some series of one experiment."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dynspec.engines.native import Floats
from dynspec.methods.base import Executor, UnitResult
from dynspec.methods.forward.measuring import measure
from dynspec.methods.forward.model import ForwardModel, Simulated
from dynspec.methods.forward.predictions import unmeasured
from dynspec.methods.network.cells import draw_cells
from dynspec.methods.predict.series import Series
from dynspec.methods.predict.window import summarised
from dynspec.problem import Problem, limits
from dynspec.problem.noise import Family

COLUMNS = ("median", "low", "high", "measured_low", "measured_high", "mean", "sd", "draws", "measured_draws")
_SLOW_BATCH = 25  # draws
_UNIT_VALUES = limits.PREDICTED_VALUES // 4  # unless one series alone has more


@dataclass(frozen=True, eq=False)
class Band:
    series: Series
    columns: dict[str, Floats]  # by time, or by a window's `SUMMARIES`; NaN where no draw is defined
    failed: int  # simulations
    cause: str  # of the first failure
    clipped: int  # see `Simulated`


@dataclass(frozen=True)
class _Work:
    problem: Problem
    values: Floats  # by draw and estimated parameter
    level: float
    units: Sequence[Sequence[Series]]
    simulated: Sequence[Simulated] = ()  # by unit, if that has been done beforehand

    @property
    def batches(self) -> int:
        return math.ceil(len(self.values) / _SLOW_BATCH)

    def forward(self, unit: int) -> ForwardModel:
        rows = unmeasured(
            [(each.experiment, each.observable, each.overrides, each.times) for each in self.units[unit]]
        )
        return ForwardModel(self.problem, rows, allows_undefined=True)


def bands_of(
    problem: Problem, series: Sequence[Series], values: Floats, level: float, executor: Executor
) -> list[Band]:
    work = _Work(problem, values, level, list(_units(series, len(values))))
    if problem.model.external:
        work = replace(work, simulated=_in_batches(work, executor))
    results = executor.map("predictions", _simulate, work, range(len(work.units)))
    return [
        Band(each, dict(zip(COLUMNS, np.array(columns, float), strict=True)), **result["troubles"])
        for unit, result in zip(work.units, results, strict=True)
        for each, columns in zip(unit, result["series"], strict=True)
    ]


def _units(series: Sequence[Series], draws: int) -> Iterator[list[Series]]:
    unit: list[Series] = []
    size = 0
    for each in series:
        size += draws * len(each.times)
        if unit and (each.experiment != unit[0].experiment or size > _UNIT_VALUES):
            yield unit
            unit, size = [], draws * len(each.times)
        unit.append(each)
    yield unit


def _in_batches(work: _Work, executor: Executor) -> list[Simulated]:
    """A simulator of the user's own is slow, so its draws are spread over workers, and saved as they finish."""
    done = executor.map(
        "batches of simulations", _simulate_batch, work, range(len(work.units) * work.batches)
    )
    by_unit = (done[first : first + work.batches] for first in range(0, len(done), work.batches))
    return [
        Simulated(
            np.concatenate([each["parts"] for each in batches]),
            np.concatenate([each["failed"] for each in batches]),
            next((each["cause"] for each in batches if each["cause"]), ""),
        )
        for batches in by_unit
    ]


def _simulate_batch(work: _Work, index: int, generator: np.random.Generator) -> UnitResult:
    unit, batch = divmod(index, work.batches)
    return vars(work.forward(unit)(work.values[batch * _SLOW_BATCH : (batch + 1) * _SLOW_BATCH], generator))


def _simulate(work: _Work, unit: int, generator: np.random.Generator) -> UnitResult:
    series = work.units[unit]
    simulated = work.simulated[unit] if work.simulated else work.forward(unit)(work.values, generator)
    pieces = np.split(simulated.parts, np.cumsum([len(each.times) for each in series])[:-1], axis=1)
    summaries, network = [], work.problem.model.network
    cells = draw_cells(work.problem, series[0].experiment, work.values, generator) if network else {}
    for each, piece in zip(series, pieces, strict=True):
        parts = np.ascontiguousarray(piece.swapaxes(0, 1))  # by time, draw and part
        if each.is_window:
            parts = summarised(each.times, parts[..., 0])[..., None]
        (median, low, high), count = _quantiles(parts[..., 0], (0.5, *_tails(work.level)))
        measured, measured_count = np.full((2, len(parts)), np.nan), np.zeros(len(parts))
        if each.is_measurable and (noise := work.problem.observables[each.observable].noise):
            drawn = cells[each.observable][None] if cells else _measurements(noise.family, parts, generator)
            measured, measured_count = _quantiles(drawn, _tails(work.level))
        moments = _moments(parts[..., 0], count)
        summaries.append(np.stack([median, low, high, *measured, *moments, count, measured_count]))
    troubles = {"failed": int(simulated.failed.sum()), "cause": simulated.cause, "clipped": simulated.clipped}
    return {"series": summaries, "troubles": troubles}


def _tails(level: float) -> tuple[float, float]:
    return (1 - level) / 2, (1 + level) / 2


def _measurements(family: Family, parts: Floats, generator: np.random.Generator) -> Floats:
    """Every time gets the same random numbers. That leaves each one's distribution alone, and a band smooth."""
    noise = np.random.default_rng(generator.integers(1 << 63))
    state, drawn = noise.bit_generator.state, np.empty(parts.shape[:2])
    for index, each in enumerate(parts):
        noise.bit_generator.state = state
        drawn[index] = measure(family, each, noise)
    # Noise that is relative to the value leaves 0 as it is.
    drawn[(parts[..., 0] == 0) & ((parts[..., 1] == 0) | (family.support == "positive"))] = 0.0
    return drawn


def _quantiles(values: Floats, levels: Sequence[float]) -> tuple[Floats, Floats]:
    """Of each row's finite values, and how many those are. Each is one of the values, so counts stay whole."""
    finite = np.isfinite(values)
    ordered, count = np.sort(np.where(finite, values, np.nan), axis=1), finite.sum(axis=1)
    ranks = np.rint(np.outer(count + 1, levels) - 1).astype(int).clip(0, np.maximum(count - 1, 0)[:, None])
    return np.take_along_axis(ordered, ranks, axis=1).T, count


def _moments(values: Floats, count: Floats) -> tuple[Floats, Floats]:
    finite = np.isfinite(values)
    with np.errstate(all="ignore"):
        mean = np.sum(values, axis=1, where=finite) / count
        return mean, np.sqrt(np.sum((values - mean[:, None]) ** 2, axis=1, where=finite) / count)
