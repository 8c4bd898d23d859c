"""Inputs. Each knot of a table starts a period, so the solver stops at every corner."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from dynspec.formats.spec.data.opening import open_table
from dynspec.formats.spec.data.times import read_times, time_headers, with_time_column
from dynspec.formats.spec.schema import InputSpec
from dynspec.formats.spec.source import Source
from dynspec.formats.tables import match_header, match_name
from dynspec.problem import TIME, Expr, Period, SpecError
from dynspec.problem.errors import listing, suggest
from dynspec.problem.expressions import ZERO, number, symbol
from dynspec.problem.grouping import rows_by


@dataclass(frozen=True)
class Input:
    definition: Expr
    constants: list[str]  # the latest knot's value, and for a linear input its slope and time
    periods: Callable[[str, float], list[Period]]  # of (experiment, start); the first is at the start


def read_input(source: Source, name: str, spec: InputSpec, experiments: Collection[str]) -> Input:
    parts = ("level", "slope", "since") if spec.interpolation == "linear" else ("level",)
    constants = [source.fresh_name(f"{name}_{part}", "constant") for part in parts]
    level, *line = map(symbol, constants)
    try:
        curves = _curves(source, name, spec, experiments)
    except SpecError as error:
        source.mistakes.absorb(error)
        curves = {}

    def periods(experiment: str, start: float) -> list[Period]:
        times, values = curves.get(experiment, (np.zeros(1), np.zeros(1)))
        slopes = np.append(np.diff(values) / np.diff(times), 0.0)
        knots = [
            dict(zip(constants, map(number, knot), strict=False))
            for knot in zip(values, slopes, times, strict=True)
        ]
        passed = int(np.searchsorted(times, start, "right"))
        first = knots[passed - 1] if passed else knots[0] | dict.fromkeys(constants[1:], ZERO)
        return [Period(start, first), *map(Period, times[passed:].tolist(), knots[passed:])]

    return Input(level + line[0] * (TIME - line[1]) if line else level, constants, periods)


def _curves(
    source: Source, name: str, spec: InputSpec, experiments: Collection[str]
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    mistakes, column, spellings = source.mistakes, spec.column or name, time_headers(spec)
    table = open_table(source, spec, spellings, [column], "model", "inputs", name)
    table = with_time_column(table, spellings, {column})
    if table.find(column) is None:
        remedy = suggest(
            column, table.columns, f"Name one as the input's 'column': {listing(table.columns)}."
        )
        mistakes.add(f"there is no column '{column}' for input '{name}'", table.at(), remedy)
        return {}
    if spec.file not in [each.file for each in source.spec.data]:
        inputs = source.spec.model.inputs if source.spec.model else {}
        known = ["time", "experiment", *(each.column or other for other, each in inputs.items())]
        for header in (each for each in table.columns if match_header(each, known) is None):
            remedy = suggest(
                header, known, "Name it 'experiment' or after an input, or list it under 'ignore'."
            )
            mistakes.add(f"column '{header}' matches nothing", table.at(), remedy)
    cells, declared = table.cells("experiment"), dict.fromkeys(experiments)
    owners = {cell: match_name(cell, declared) if cell else "" for cell in dict.fromkeys(cells)}
    for cell in (cell for cell, owner in owners.items() if owner is None):
        remedy = suggest(cell, experiments, "Declare it under 'experiments'.")
        mistakes.add(f"unknown experiment '{cell}'", table.at(cells.index(cell)), remedy)
    times, values = read_times(source, table, cells), table.numbers(column, mistakes)
    is_usable = np.isfinite(times) & np.isfinite(values)
    for row in np.flatnonzero(~np.isnan(values) & ~is_usable)[:1]:
        mistakes.add("this row needs a finite time and value", table.at(row), "Complete it, or remove it.")
    usable = np.flatnonzero(is_usable)
    usable = usable[np.argsort(times[usable], kind="stable")]
    rows_of, curves = rows_by(owners[cells[row]] for row in usable), {}
    for experiment in experiments:
        rows = usable[rows_of.get(experiment, rows_of.get("", usable[:0]))]
        repeated = rows[1:][np.diff(times[rows]) == 0]
        if not len(rows):
            message = f"input '{name}' has no values for experiment '{experiment}'"
            mistakes.add(message, table.at(), "Add rows for it.")
        elif len(repeated):
            remedy = "Keep one row for each time. For jumps, use 'interpolation: step'."
            mistakes.add(f"input '{name}' has two values at this time", table.at(repeated[0]), remedy)
        else:
            curves[experiment] = times[rows], values[rows]
    return curves
