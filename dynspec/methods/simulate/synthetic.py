"""Noisy measurements drawn from the model, as a long table that loads back as `data`."""

from dataclasses import dataclass

import numpy as np
import pandas

from dynspec.engines.native import Floats
from dynspec.methods.base import Executor, UnitResult
from dynspec.methods.forward.measuring import measure
from dynspec.methods.forward.predictions import Predictor, unmeasured
from dynspec.methods.simulate.options import SimulateOptions, drawn_observables, observed_alike
from dynspec.methods.simulate.scans import times_of
from dynspec.problem import Measurements, Problem, RunError
from dynspec.problem.grouping import rows_by
from dynspec.problem.rewriting import without_implied_noise


@dataclass(frozen=True)
class _Draws:
    problem: Problem
    rows: Measurements
    replicates: int


def synthetic_data(
    problem: Problem, options: SimulateOptions, executor: Executor
) -> tuple[pandas.DataFrame, list[str]]:
    """The table, and a doubt for each observable of which values had to be left out."""
    problem = problem.with_values(options.parameters)
    bare = without_implied_noise(problem)
    if problem.model.is_random and options.parameters.keys() <= bare.parameters.keys():
        problem = bare  # the value of an sd that nobody declared is only a place for a fit to start
    rows = _design(problem, options)
    (drawn,) = executor.map("synthetic data", _draw, _Draws(problem, rows, options.replicates), [0])
    table = _table(problem, rows, np.array(drawn["values"]))
    missing = table[table["value"].isna()]
    doubts = [
        f"{len(part)} synthetic values of {name} are left out, the first at time {part['time'].iloc[0]:g}: "
        "its noise is undefined, or overflows, at the model's value there."
        for name, part in missing.groupby("observable", sort=False)
    ]
    if len(missing) == len(table):
        raise RunError(f"no synthetic value could be drawn. {doubts[0]}")
    return table.drop(missing.index).reset_index(drop=True), doubts


def _design(problem: Problem, options: SimulateOptions) -> Measurements:
    data, groups = problem.measurements, times_of(problem, options)
    if options.times is None and len(data):
        return data.select(np.isin(data.experiment, [name for names, _ in groups for name in names]))
    noisy = list(drawn_observables(problem))
    if problem.model.external:
        noisy = [name for name in observed_alike(problem, options.variables) if name in noisy]
    return unmeasured(
        [(name, each, (), times) for names, times in groups for name in names for each in noisy]
    )


def _draw(draws: _Draws, _: int, generator: np.random.Generator) -> UnitResult:
    """Of a random model, each replicate lies on trajectories of its own."""
    problem, count = draws.problem, draws.replicates
    solved = Predictor(problem, draws.rows)(
        [], np.empty((count if problem.model.is_random else 1, 0)), generator
    )
    if solved.cause:
        raise RunError(solved.cause)
    predictions = np.broadcast_to(solved.values, (count, *solved.values.shape[1:]))
    values = predictions[..., 0].copy()
    for name, rows in rows_by(draws.rows.observable).items():
        if noise := problem.observables[name].noise:
            values[:, rows] = measure(noise.family, predictions[:, rows], generator)
    return {"values": np.where(np.isfinite(values), values, np.nan).tolist()}


def _table(problem: Problem, rows: Measurements, values: Floats) -> pandas.DataFrame:
    """`values` has a row for each replicate. The `replicate` column is what labels the table as synthetic."""
    columns = {
        "experiment": rows.experiment,
        "observable": rows.observable,
        "time": rows.time,
        "value": np.nan,
    }
    for row, (name, overrides) in enumerate(zip(rows.observable, rows.overrides, strict=True)):
        for placeholder, formula in zip(problem.observables[name].placeholders, overrides, strict=True):
            if placeholder not in columns:
                columns[placeholder] = np.full(len(rows), None)
            columns[placeholder][row] = float(formula) if formula.is_number else str(formula)  # type: ignore[index]
    design = pandas.DataFrame(columns | dict(rows.labels))
    table = design.iloc[np.tile(design.index, len(values))].reset_index(drop=True)
    table["value"] = values.ravel()
    original = rows.labels.get("replicate", [""] * len(rows))
    table["replicate"] = [
        f"synthetic {number} {label}".strip() for number in range(1, len(values) + 1) for label in original
    ]
    return table
