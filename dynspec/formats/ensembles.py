"""A table of parameter values in natural units, with a row for each member of an ensemble."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dynspec.formats.files import Files
from dynspec.formats.tables import Layout, Table, is_missing, match_header, match_name, read_table
from dynspec.problem import Location, Problem
from dynspec.problem.errors import Mistakes, bad_input, listing, suggest

WEIGHT = "weight"
_COUNTERS = ("chain", "draw", "member")
_MOST_ROWS_REPORTED = 5


@dataclass(frozen=True, eq=False)
class Ensemble:
    names: Sequence[str]
    values: NDArray[np.float64]  # by member and parameter
    weights: NDArray[np.float64] | None


def read_ensemble(files: Files, path: Path, named_at: Location, problem: Problem) -> Ensemble:
    """Raises `SpecError` with every mistake."""
    if not problem.parameters:
        raise bad_input("the model has no parameters", named_at, "Remove 'ensemble'.")
    layout = Layout([*problem.estimated, *problem.parameters])
    table, mistakes = read_table(files, path, layout, named_at), Mistakes()
    columns: dict[str, NDArray[np.float64]] = {}
    for header in table.columns:
        name = match_header(header, problem.parameters)
        name = name or match_name(header, (WEIGHT, *_COUNTERS))
        if name is None and header != table.row_numbers():
            remedy = suggest(header, problem.parameters, "Remove it.")
            mistakes.add(f"the column '{header}' is not a parameter", table.at(), remedy)
        elif name in columns:
            mistakes.add(f"two columns give '{name}'", table.at(), "Remove one.")
        elif name and (name in problem.parameters or name == WEIGHT):
            columns[name] = _numbers(table, header, mistakes)
    if missing := [name for name in problem.estimated if name not in columns]:
        remedy = "Add it, or fix the parameter in the spec. An estimate held at one value narrows the bands."
        mistakes.add(f"there is no column for {listing(missing)}", table.at(), remedy)
    if not len(table):
        mistakes.add("the ensemble has no members", table.at(), "Add a row for each.")
    weights = None if WEIGHT in problem.parameters else columns.pop(WEIGHT, None)
    if weights is not None and len(table) and ((weights < 0).any() or not weights.any()):
        at = table.at(int(np.argmax(weights < 0)))
        mistakes.add("a weight is negative, or all are 0", at, "Give weights, not their logarithms.")
    for name in columns.keys() & problem.estimated.keys():
        each, slack = problem.estimated[name], 1e-9 * np.abs(columns[name])
        for row in np.flatnonzero(
            (columns[name] + slack < each.lower) | (columns[name] - slack > each.upper)
        )[:1]:
            message = (
                f"'{name}' is {columns[name][row]:g}, outside its range [{each.lower:g}, {each.upper:g}]"
            )
            mistakes.add(message, table.at(row), "Give natural units, not logarithms; or widen the bounds.")
    mistakes.raise_if_any()
    return Ensemble(list(columns), np.column_stack([*columns.values()]), weights)


def _numbers(table: Table, header: str, mistakes: Mistakes) -> NDArray[np.float64]:
    values, cells = table.numbers(header, mistakes), table.cells(header)
    unusable = [row for row, cell in enumerate(cells) if is_missing(cell) or math.isinf(values[row])]
    for row in unusable[:_MOST_ROWS_REPORTED]:
        mistakes.add(
            f"'{header}' needs a finite number here", table.at(row), "Fill it in, or remove the row."
        )
    return np.where(np.isfinite(values), values, np.nan)
