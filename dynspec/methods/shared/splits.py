"""Rows that a table's `split` column holds out are never fitted."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dynspec.problem import Problem

HELD_OUT = ("validation", "test")


def training(problem: Problem) -> Problem:
    """The problem without its held-out measurements."""
    excluded = np.isin(_splits(problem), HELD_OUT)
    return _with_rows(problem, ~excluded) if excluded.any() else problem


def held_out(problem: Problem) -> dict[str, Problem]:
    """The problem with the measurements of each held-out split that has any."""
    splits = _splits(problem)
    return {name: _with_rows(problem, splits == name) for name in HELD_OUT if name in splits}


def _splits(problem: Problem) -> NDArray[np.str_]:
    return np.array([label.lower() for label in problem.measurements.labels.get("split", ())], str)


def _with_rows(problem: Problem, rows: NDArray[np.bool_]) -> Problem:
    return replace(problem, measurements=problem.measurements.select(rows))
