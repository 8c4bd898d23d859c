"""Numbers as people write them: with either decimal mark, with grouped thousands, or left out."""

import contextlib
import math
import re
from collections.abc import Collection, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Mark = Literal[".", ","]

_MISSING = frozenset(("", "na", "n/a", "n.a.", "nan", "#n/a", "null", "none", "-", "–", "—", ".", "<na>"))
_SIGNS = r"[<>≤≥= ]*[+\-−]?"
_TWO_WAYS = re.compile(rf"{_SIGNS}[1-9]\d{{0,2}}([.,])\d{{3}}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([., '’\xa0\u202f\u2009])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
# Cells, one to a line, in which a mark can be only one of the two things.
_SURELY_DECIMAL = {
    mark: re.compile(
        rf"^(?!{_SIGNS}[1-9]\d{{0,2}}[{mark}]\d{{3}}$){_SIGNS}(?:\d{{1,3}}(?:[{other} '’\xa0\u202f]\d{{3}})+|\d*)"
        rf"[{mark}]\d+(?:[eE][+-]?\d+)?$",
        re.MULTILINE,
    )
    for mark, other in ((".", ","), (",", "."))
}
_SURELY_GROUPING = {
    mark: re.compile(rf"^{_SIGNS}[1-9]\d{{0,2}}[{mark}]\d{{3}}(?:[.,]\d+)+$", re.MULTILINE) for mark in ".,"
}


class Stored(str):
    """The text of a number that its file stores as a number, so that its point is surely a decimal one."""


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def missing_among(cells: Collection[str]) -> NDArray[np.bool_]:
    return np.fromiter(map(_MISSING.__contains__, map(str.lower, cells)), bool, len(cells))


def doubtful_mark(cell: str) -> str | None:
    """The mark in a cell such as 1,234, which could be a decimal mark or group thousands."""
    found = _TWO_WAYS.fullmatch(cell)
    return found[1] if found and not isinstance(cell, Stored) else None


def shows_decimal(mark: str, column: str) -> bool:
    """`column` has a cell on each line."""
    return mark in column and _SURELY_DECIMAL[mark].search(column) is not None


def shows_grouping(mark: str, column: str) -> bool:
    return mark in column and _SURELY_GROUPING[mark].search(column) is not None


def as_number(cell: str) -> float | None:
    """A lone point or comma counts as the decimal mark."""
    if "_" in cell:
        return None  # Python alone reads 1_5 as 15
    cell = cell.replace("−", "-").replace("–", "-")
    with contextlib.suppress(ValueError):
        return float(cell.replace(",", "."))
    grouped = _GROUPED.fullmatch(cell)
    return float(cell.replace(grouped[1], "").replace(",", ".")) if grouped else None


def is_number(cell: str) -> bool:
    return as_number(cell) is not None


def plain_numbers(cells: Sequence[str]) -> NDArray[np.float64] | None:
    """The quick way, for a column of nothing but Python's own numerals and missing values."""
    with contextlib.suppress(ValueError):
        return np.fromiter(map(float, cells), float, len(cells))
    values, present = np.full(len(cells), math.nan), ~missing_among(cells)
    with contextlib.suppress(ValueError):
        values[present] = np.fromiter(map(float, np.array(cells, object)[present]), float)
        return values
    return None
