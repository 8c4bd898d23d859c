"""Numbers given as a list, or as text: "0:10:101", "0.1:100:7:log" or "1, 2, 5"."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

from dynspec.problem import limits

GRID_FORMS = "a list of numbers, or first:last:count such as 0:10:101 (add :log for equal ratios)"


def grid_values(grid: Any) -> NDArray[np.float64]:
    """Raises `ValueError` with what is wrong."""
    if isinstance(grid, str) and ":" in grid:
        return _spaced(*_span(grid))
    items = grid.strip("[] ").split(",") if isinstance(grid, str) else grid
    values = np.array([_number(item) for item in (items if isinstance(items, Sequence) else [items])])
    if not len(values):
        raise ValueError("the list is empty")
    return values


def grid_size(grid: Any) -> int:
    """Likewise, but a long one is not made."""
    return _span(grid)[2] if isinstance(grid, str) and ":" in grid else len(grid_values(grid))


def _number(item: Any) -> float:
    try:
        value = float(item.replace(".inf", "inf") if isinstance(item, str) else item)
    except (TypeError, ValueError):
        value = math.nan
    if math.isnan(value):
        raise ValueError(f"'{item}' is not a number")
    return value


def _span(text: str) -> tuple[float, float, int, bool]:
    """First, last, count, and whether the ratios are equal."""
    parts = [part.strip() for part in text.split(":")]
    if len(parts) < 3 or parts[3:] not in ([], ["log"]):
        raise ValueError(f"'{text}' is not of the form first:last:count")
    first, last, count = map(_number, parts[:3])
    if not (2 <= count <= limits.GRID_POINTS and count.is_integer()):
        raise ValueError(
            f"the count in '{text}', its third number, must be whole, from 2 to {limits.GRID_POINTS:,}"
        )
    if not 0 < last - first < math.inf:
        raise ValueError(f"in '{text}', first:last:count, the last must be finite and above the first")
    if parts[3:] and first <= 0:
        raise ValueError(f"'{text}' has equal ratios, so it must start above 0")
    return first, last, int(count), bool(parts[3:])


def _spaced(first: float, last: float, count: int, by_ratios: bool) -> NDArray[np.float64]:
    if not by_ratios:
        # Dividing last makes 0:10:101 hit 0.3, where linspace gives 0.30000000000000004.
        values = first + np.arange(count) * (last - first) / (count - 1)
        values[-1] = last
        return values
    return np.geomspace(first, last, count)


def _checked(grid: Any) -> str | list[float]:
    try:
        grid_size(grid)
    except ValueError as error:
        raise ValueError(f"{error}. Give {GRID_FORMS}.") from None
    return grid if isinstance(grid, str) else grid_values(grid).tolist()


Grid = Annotated[
    str | list[float],
    PlainValidator(_checked),
    PlainSerializer(lambda grid: grid if isinstance(grid, str) else ", ".join(map(repr, grid))),
    WithJsonSchema(
        {"type": ["string", "number", "array"], "items": {"type": ["number", "string"]}, "minItems": 1}
    ),
]
