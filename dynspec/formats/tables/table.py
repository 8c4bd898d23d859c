"""A table that has been read: its cells as text, the line of every row, and its columns as numbers."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dynspec.formats.tables import numerals
from dynspec.formats.tables.headers import key_of, match_name, split_unit
from dynspec.problem import Location
from dynspec.problem.errors import Mistakes

MOST_ROWS_REPORTED = 20
_COUNTERS = ("#", "no", "no.", "nr", "nr.", "row", "index", "...1")
_DATE_OR_CLOCK = re.compile(r"\d{1,4}([./-])\w{1,9}\1\d{2,4}|\d{1,9}:\d\d")
_WHICH_MARK = (
    "Write 1234 or 1.2340. Under 'data' or 'inputs', 'decimal: comma' or 'decimal: point' tells for all."
)


@dataclass(frozen=True)
class Table:
    """Cells as text, without surrounding spaces."""

    file: str
    header_line: int
    columns: dict[str, list[str]]
    lines: list[int]
    separator: str
    units: Mapping[str, str] = field(default_factory=dict, kw_only=True)  # where the header does not tell
    decimal: numerals.Mark | None = field(default=None, kw_only=True)  # if the user has said which
    # The columns before any were renamed, joined or left out, since messages quote the file.
    as_saved: Mapping[str, list[str]] | None = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return len(self.lines)

    def find(self, name: str) -> str | None:
        """The header that spells `name`: exactly, or else apart from letter case, spaces and a unit."""
        if header := match_name(name, self.columns):
            return header
        headers = self._with_units.get(key_of(name), [])
        headers = [each for each in headers if split_unit(each)[0] == name] or headers
        return headers[0] if len(headers) == 1 else None

    def cells(self, name: str) -> list[str]:
        """A column by name; empty cells if there is none."""
        header = self.find(name)
        return [""] * len(self) if header is None else self.columns[header]

    def unit(self, header: str) -> str:
        return self.units.get(header, split_unit(header)[1])

    def at(self, row: int | None = None) -> Location:
        """Where a row is; by default the header."""
        columns = self.as_saved or self.columns
        if row is None:
            return Location(self.file, self.header_line, text=self.separator.join(columns))
        text = self.separator.join(column[row] for column in columns.values())
        return Location(self.file, self.lines[row], text=text)

    def row_numbers(self) -> str | None:
        """The header of a first column that only numbers the rows."""
        first = next(iter(self.columns), "")
        if key_of(first) not in _COUNTERS:
            return None
        cells = self.columns[first]
        return first if all(map(str.isdigit, cells)) and len(set(cells)) == len(cells) else None

    def numbers(
        self, name: str, mistakes: Mistakes, cells: Sequence[str] | None = None, remedy: str = ""
    ) -> NDArray[np.float64]:
        """A column as numbers, NaN where a cell is missing or wrong. `cells` stands in for its text."""
        typed = self.cells(name)
        cells = typed if cells is None else cells
        column = "\n".join(cells)
        roles = {mark: self._role(mark, column) for mark in ".," if mark in column}
        if "_" not in column and len(roles) < 2 and all(role == "decimal" for role in roles.values()):
            plain = [cell.replace(",", ".") for cell in cells] if "," in roles else cells
            if (values := numerals.plain_numbers(plain)) is not None:
                return values
        found = [math.nan if numerals.is_missing(cell) else _number(cell, roles) for cell in cells]
        wrong = (row for row, value in enumerate(found) if value is None)
        for row in itertools.islice(wrong, MOST_ROWS_REPORTED):
            flaw, advice = _flaw(cells[row], remedy)
            mistakes.add(f"'{typed[row] or cells[row]}' in column '{name}' {flaw}", self.at(row), advice)
        return np.array(found, float)

    def formulas(self, name: str) -> list[str]:
        """A column of formulas, or lists of them with ';'. Those that are just a number get a decimal point."""
        cells = self.cells(name)
        column = "\n".join(cells).replace(";", "\n")
        if "," not in column:
            return cells
        roles = {mark: self._role(mark, column) for mark in ".,"}

        def with_point(item: str) -> str:
            value = _number(item.strip(), roles) if "," in item else None
            return item if value is None else repr(value)

        return [";".join(map(with_point, cell.split(";"))) for cell in cells]

    def _role(self, mark: str, column: str) -> str:
        """What the mark is in a cell such as 1,234: `decimal`, `grouping` or `unclear`."""
        if self.decimal:
            return "decimal" if mark == self.decimal else "grouping"
        other = "." if mark == "," else ","
        if other in column and numerals.shows_decimal(other, column):
            is_grouping = numerals.shows_grouping(mark, column) and not numerals.shows_decimal(mark, column)
            return "grouping" if is_grouping else "unclear"
        if numerals.shows_decimal(mark, column):
            return "decimal"
        if numerals.shows_grouping(mark, column):
            return "grouping"
        if mark == ",":
            return "decimal" if self._has_decimal_commas else "unclear"
        # Semicolons come from the countries where a point groups thousands.
        is_unclear = self._has_decimal_commas or (self.separator == ";" and not self._has_decimal_points)
        return "unclear" if is_unclear else "decimal"

    @cached_property
    def _has_decimal_commas(self) -> bool:
        return any(numerals.shows_decimal(",", "\n".join(cells)) for cells in self.columns.values())

    @cached_property
    def _has_decimal_points(self) -> bool:
        return any(numerals.shows_decimal(".", "\n".join(cells)) for cells in self.columns.values())

    @cached_property
    def _with_units(self) -> dict[str, list[str]]:
        headers: dict[str, list[str]] = {}
        for header in self.columns:
            if (bare := split_unit(header)[0]) != header:
                headers.setdefault(key_of(bare), []).append(header)
        return headers


def _number(cell: str, roles: Mapping[str, str]) -> float | None:
    mark = numerals.doubtful_mark(cell)
    if mark is None or roles[mark] == "decimal":
        return numerals.as_number(cell)
    return numerals.as_number(cell.replace(mark, "")) if roles[mark] == "grouping" else None


def _flaw(cell: str, remedy: str) -> tuple[str, str]:
    if numerals.doubtful_mark(cell) and numerals.is_number(cell):
        return "could have a decimal mark or a thousands separator", _WHICH_MARK
    if cell.startswith("="):
        return (
            "is a formula that has not been computed",
            "Open the file in a spreadsheet program, and save it.",
        )
    if cell.startswith("#"):
        return "is a spreadsheet's error, not a number", "Mend its formula, or empty the cell."
    if _DATE_OR_CLOCK.match(cell):
        return (
            "is a date or a time of day, not a number",
            "Write a number, in a cell that is formatted as one.",
        )
    return "is not a number", remedy or "Write a plain number such as 1234.5, or leave the cell empty."
