"""The tables of `cells`. `only` is the experiment of cells that name none."""

import numpy as np
import pandas

from dynspec.formats.cells.entry import CellEntry
from dynspec.methods.shared.frames import with_distinct_columns


def proportions(entry: CellEntry, only: str) -> pandas.DataFrame:
    found, times, is_test = entry.proportions()
    rows = np.repeat(np.arange(len(times)), len(found.states))
    return pandas.DataFrame(
        {
            "experiment": np.where(found.samples == "", only, found.samples)[rows],
            "time": times[rows],
            "cells": found.sizes[rows],
            "state": np.tile(found.states, len(times)),
            "proportion": found.values.ravel(),
            "sd": found.sds.ravel(),
            "split": np.where(is_test, "test", "train")[rows],
        }
    )


def wide(table: pandas.DataFrame) -> pandas.DataFrame:
    keys = ["experiment", "time", "split", "cells"]
    spread = table.set_index([*keys, table.groupby([*keys, "state"]).cumcount(), "state"]).unstack(sort=False)
    columns = [
        spread[kind, state].rename(state + suffix)
        for kind, suffix in (("proportion", ""), ("sd", "_sd"))  # a narrow terminal cuts off the last
        for state in table["state"].unique()
    ]
    return with_distinct_columns(
        pandas.concat(columns, axis=1).droplevel(-1).reset_index(allow_duplicates=True)
    )


def cell_table(entry: CellEntry, only: str) -> pandas.DataFrame:
    """It loads back as `data`, with `cells: true`."""
    assert entry.cells is not None
    cells = entry.cells
    columns = {
        "cell": cells.names,
        "experiment": np.where(cells.samples == "", only, cells.samples),
        "state": np.array([*cells.states, ""])[cells.state],
    }
    roots = {f"pseudotime_{number}": each for number, each in enumerate(cells.pseudotimes.T, 1)}
    return pandas.DataFrame(columns | roots)
