"""A table, cut to what a page can show."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

MOST_ROWS = 200
MOST_COLUMNS = 12


@dataclass(frozen=True)
class Grid:
    columns: Sequence[str]
    rows: list[list[Any]]  # of text or Markup
    numeric: Sequence[bool]
    cut: str  # what is left out


def grid(columns: Sequence[str], rows: Iterable[Sequence[Any]], total: int) -> Grid:
    shown = [row[:MOST_COLUMNS] for row in islice(rows, MOST_ROWS)]
    cuts = [f"{len(shown)} of {total:,} rows"] if total > len(shown) else []
    cuts += [f"{MOST_COLUMNS} of {len(columns):,} columns"] if len(columns) > MOST_COLUMNS else []
    # A column of notes may have none.
    kept = [
        i
        for i in range(len(columns[:MOST_COLUMNS]))
        if cuts or not shown or any(row[i] != "" for row in shown)
    ]
    shown = [[row[i] for i in kept] for row in shown]
    return Grid(
        [columns[i] for i in kept],
        [[_cell(each) for each in row] for row in shown],
        [all(type(each) in (int, float) for each in column) for column in zip(*shown, strict=True)],
        f"The first {' and '.join(cuts)} are shown." if cuts else "",
    )


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.6g}".replace("inf", "∞")
    return value
