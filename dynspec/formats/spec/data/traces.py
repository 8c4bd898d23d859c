"""Time courses of single cells: a column for each cell, and smoothing, cropping and thinning."""

from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from dynspec.formats.spec.schema.traces import TracesSpec
from dynspec.formats.tables import Table, match_name
from dynspec.problem import Location
from dynspec.problem.errors import bad_input, listing, suggest
from dynspec.problem.grouping import rows_by

if TYPE_CHECKING:
    from dynspec.formats.spec.data.tables import Series

_OF_A_ROW = ("time", "experiment", "replicate", "split", "sd")
_ROUNDING = 1e-9


def with_cell_column(table: Table, spec: TracesSpec, observables: Collection[str], at: Location) -> Table:
    """A table with one column per cell is stacked. Each row keeps its line."""
    if table.find("cell"):
        if spec.observable:
            remedy = "Remove it, and head the column of values like the observable."
            raise bad_input("a table with a column 'cell' needs no 'observable' here", at, remedy)
        return table
    if spec.observable is None and len(observables) != 1:
        remedy = (
            f"Add a column 'cell'; or, if each column is a cell, an 'observable': {listing(observables)}."
        )
        raise bad_input("it is not clear which values belong to which cell", at, remedy)
    name = match_name(spec.observable or next(iter(observables)), observables)
    if name is None:
        remedy = suggest(str(spec.observable), observables, f"Use one of: {listing(observables)}.")
        raise bad_input(f"unknown observable '{spec.observable}'", at, remedy)
    shared = [header for header in map(table.find, _OF_A_ROW) if header]
    cells = [header for header in table.columns if header not in shared]
    columns = {header: table.columns[header] * len(cells) for header in shared}
    columns["cell"] = [cell for cell in cells for _ in table.lines]
    columns[name] = [value for cell in cells for value in table.columns[cell]]
    return replace(table, columns=columns, lines=table.lines * len(cells), as_saved=None)


def prepared(series: "Series", spec: TracesSpec) -> "Series":
    """Limits of detection and steady states stay out of the averages, and no average spans two splits."""
    time, value, kept = series.time, series.value.copy(), np.zeros(len(series.rows), bool)
    first, last = spec.crop or (-np.inf, np.inf)
    labels = map(series.cells, ("cell", "replicate", "split"))
    for rows in rows_by(zip(series.experiment, *labels, strict=True)).values():
        rows = rows[np.argsort(time[rows], kind="stable")]
        if spec.smooth:
            plain = rows[(series.censoring[rows] == 0) & np.isfinite(time[rows])]
            value[plain] = _moving_average(time[plain], value[plain], spec.smooth)
        rows = rows[(first <= time[rows]) & (time[rows] <= last)]
        kept[rows] = True
        if spec.thin:
            late = rows if spec.thin.after is None else rows[time[rows] >= spec.thin.after]
            kept[late] = np.arange(len(late)) % spec.thin.every == 0
    return replace(series, value=value).select(kept)


def _moving_average(
    time: NDArray[np.float64], value: NDArray[np.float64], width: float
) -> NDArray[np.float64]:
    reach = width / 2 * (1 + _ROUNDING)
    low, high = np.searchsorted(time, time - reach), np.searchsorted(time, time + reach, "right")
    sums = np.concatenate([[0.0], np.cumsum(value - value[:1])])  # about the first, so that flat stays flat
    return value[:1] + (sums[high] - sums[low]) / (high - low)
