"""Find the table in a file: its sheet or separator, its header, and its columns."""

import itertools
import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from dynspec.formats.files import Files, decoded
from dynspec.formats.tables import stored
from dynspec.formats.tables.delimited import Delimited, Row
from dynspec.formats.tables.headers import SECONDS_IN, key_of, match_name, split_unit
from dynspec.formats.tables.numerals import as_number, is_number
from dynspec.formats.tables.table import MOST_ROWS_REPORTED, Table
from dynspec.problem import Location, limits
from dynspec.problem.errors import Mistakes, bad_input, listing, suggest

_HEADER_SEARCH = 100  # rows
_LONGEST_NAME = 1000
_UNNAMED = re.compile(r"|Unnamed: \d+")
_UNIT = re.compile(r"\(.*\)|\[.*\]|[-–]")
_SUMMARIES: dict[str, Callable[[list[float]], float]] = {
    **dict.fromkeys(("total", "totals", "sum"), sum),
    **dict.fromkeys(("mean", "average"), lambda values: sum(values) / len(values)),
}
_ROUNDING = 5e-3


@dataclass(frozen=True)
class Layout:
    """How to know the table."""

    landmarks: Sequence[str] = ()  # its header holds one of these; without any, it is the first full row
    holds: Sequence[Collection[str]] = ()  # among rows or sheets, the one with a name from each wins
    sheet: str | None = None
    row_names: str = ""  # heads a first column that has no header, as R and pandas write it
    declares_ids: bool = False  # so that a row may be called anything, even "total"

    @cached_property
    def _keys(self) -> set[str]:
        return set(map(key_of, self.landmarks))

    @cached_property
    def _held_keys(self) -> list[set[str]]:
        return [set(map(key_of, names)) for names in self.holds]

    def header_among(self, rows: Sequence[Row]) -> int | None:
        if not self.landmarks:
            filled = [0 if _is_comment(cells) else sum(map(bool, cells)) for _, cells in rows]
            return next(
                (i for i, count in enumerate(filled) if count >= max(*filled, 3) - 1), 0 if rows else None
            )
        found = [(i, at) for i, (_, cells) in enumerate(rows) if (at := _positions(cells, self._keys))]
        found = [each for each in found if not _is_comment(rows[each[0]][1])] or found[-1:]
        found = [each for each in found if self.is_held_by(rows[each[0]][1])] or found
        for (index, columns), (later, others) in itertools.pairwise(found):
            may_head_ids = self.declares_ids and sum(map(bool, rows[index][1])) > 1
            if may_head_ids or len(columns) > len(others) or not _is_note(rows[index : later + 1], columns):
                return index
        return found[-1][0] if found else None

    def knows(self, name: str) -> bool:
        return any(key_of(name) in keys for keys in (self._keys, *self._held_keys))

    def is_held_by(self, header: list[str]) -> bool:
        return all(_positions(header, keys) for keys in self._held_keys)


def read_table(files: Files, path: Path, layout: Layout, named_at: Location | None = None) -> Table:
    return parse_table(files.bytes(path, named_at), path, layout)


def parse_table(content: bytes, path: Path, layout: Layout) -> Table:
    """The content tells the format, since instruments write text into files named .xls."""
    file, separator = str(path), ","
    if stored.is_workbook(content):
        book = stored.Workbook(content, file)
        sheet, rows = _sheet(book, layout, Location(file))
        file += f"[{sheet}]" if len(book.sheets) > 1 else ""
    elif stored.is_parquet(content):
        rows = stored.parquet_rows(content, file)
    else:
        text = Delimited(unicodedata.normalize("NFC", decoded(content, path)).replace("\xa0", " "), file)
        separator = _separator(text, layout) or ("\t" if ".tsv" in path.name.lower() else ",")
        rows = text.rows(separator)
    return _table(rows, layout, file, separator)


def _positions(cells: list[str], keys: set[str]) -> list[int]:
    named = (
        (i, cell) for i, cell in enumerate(cells) if 0 < len(cell) <= _LONGEST_NAME and not is_number(cell)
    )
    return [i for i, cell in named if key_of(cell) in keys or key_of(split_unit(cell)[0]) in keys]


def _is_note(rows: Sequence[Row], columns: list[int]) -> bool:
    """Whether the first row only looks like the header, which is the last.

    It is then a note such as "Time, 10:32", or the upper of two rows of headings.
    """
    first, last = rows[0][1], rows[-1][1]
    width, below = (
        sum(map(bool, first)),
        (cells[i] for _, cells in rows[1:] for i in columns if i < len(cells)),
    )
    has_values = any(cell[:1].isdigit() or is_number(cell) for cell in below)
    is_slight = (width <= 2 or len(rows) == 2) and width <= sum(map(bool, last))
    return is_slight and not has_values and not _is_row_of_units(last, first)


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("# ")


def _head(rows: Iterable[Row]) -> list[Row]:
    return list(itertools.islice(rows, _HEADER_SEARCH))


def _separator(text: Delimited, layout: Layout) -> str | None:
    """The first that gives a header of several columns. A title or a comment may hold a landmark too."""
    if len(text.separators) == 1:
        return text.separators[0]
    headers = []
    for separator in text.separators if layout.landmarks else ():
        head = _head(text.sample(separator))
        if (index := layout.header_among(head)) is not None:
            cells = head[index][1]
            if len(cells) > 1 and separator != " " and not _is_comment(cells):
                return separator
            headers.append(separator)
    usual = text.commonest_separator()
    return usual if usual in headers or not headers else headers[0]


def _sheet(book: stored.Workbook, layout: Layout, at: Location) -> tuple[str, Iterator[Row]]:
    if layout.sheet is not None:
        name = match_name(layout.sheet, book.sheets)
        if name is None:
            remedy = suggest(layout.sheet, book.sheets, f"Use one of: {listing(book.sheets)}.")
            raise bad_input(f"there is no sheet '{layout.sheet}'", at, remedy)
        return name, book.rows(name)
    ranked: dict[tuple[bool, bool, bool], dict[str, Iterator[Row]]] = {}
    for name in book.visible:
        head = _head(rows := book.rows(name))
        index = layout.header_among(head)
        header, below = ([], []) if index is None else (head[index][1], head[index + 1 :])
        has_numbers = any(is_number(cell) for _, cells in below for cell in cells)
        is_table = bool(header) and (bool(layout.landmarks) or has_numbers)
        rank = is_table, is_table and layout.is_held_by(header), bool(below if is_table else head)
        ranked.setdefault(rank, {})[name] = itertools.chain(head, rows)
    best = ranked[max(ranked)] if ranked else {"": iter(())}
    if len(best) > 1 and max(ranked)[0]:
        remedy = (
            "Name one as the 'sheet', with an entry for each that you want; or save it as a file of its own."
        )
        raise bad_input(f"several sheets hold such a table: {listing(best)}", at, remedy)
    return next(iter(best.items()))


def _table(rows: Iterator[Row], layout: Layout, file: str, separator: str) -> Table:
    head = _head(rows)
    index = layout.header_among(head)
    if not head:
        raise bad_input("this table is empty", Location(file), "Add a header, and rows below it.")
    if index is None:
        line, cells = max(head[:10], key=lambda row: sum(bool(c) and not is_number(c) for c in row[1]))
        raise bad_input(
            f"no column is headed '{layout.landmarks[0]}'",
            Location(file, line, text=separator.join(cells)),
            f"Head a column '{layout.landmarks[0]}'. This row has: {listing(filter(None, cells))}.",
        )
    (line, names), below = head[index], [row for row in head[index + 1 :] if not _is_comment(row[1])]
    units = below.pop(0)[1] if below and _is_row_of_units(below[0][1], names) else []
    if layout.row_names and below and all(len(cells) == len(names) + 1 and cells[-1] for _, cells in below):
        names = ["", *names]
    at = Location(file, line, text=separator.join(names))
    lines, columns = _columns(itertools.chain(below, rows), len(names), at, separator)
    if not layout.declares_ids and _ends_in_totals(columns, layout):
        lines, columns = lines[:-1], [column[:-1] for column in columns]
    first = next((i for i, name in enumerate(names) if name or any(columns[i])), 0)
    if layout.row_names and _UNNAMED.fullmatch(names[first]) and match_name(layout.row_names, names) is None:
        names[first] = layout.row_names
    stated = {name: unit.strip("()[] -–") for name, unit in zip(names, units, strict=False) if unit}
    return Table(
        file, line, _named(names[first:], columns[first:], first, at), lines, separator, units=stated
    )


def _is_row_of_units(cells: list[str], names: list[str]) -> bool:
    if any(is_number(cell.strip("()[]")) for cell in cells):
        return False
    under_time = (cell for name, cell in zip(names, cells, strict=False) if key_of(name) in ("time", "t"))
    is_timed = any(cell.strip("()[] ").lower() in SECONDS_IN for cell in under_time)
    return is_timed or all(map(_UNIT.fullmatch, filter(None, cells)))


def _columns(
    rows: Iterator[Row], width: int, at: Location, separator: str
) -> tuple[list[int], list[list[str]]]:
    """One flat list, since a million small ones would keep the garbage collector busy."""
    lines: list[int] = []
    flat: list[str] = []
    mistakes = Mistakes()
    for line, cells in itertools.islice(rows, limits.TABLE_CELLS // width + 1):
        if _is_comment(cells):
            continue
        if len(cells) != width:
            if any(cells[width:]) and len(mistakes) < MOST_ROWS_REPORTED:
                where = Location(at.file, line, text=separator.join(cells))
                remedy = f"Remove the extra cells, or put a cell that contains {separator!r} in quotes."
                mistakes.add(f"this row has {len(cells)} cells, but the header has {width}", where, remedy)
            cells = cells[:width] + [""] * (width - len(cells))
        lines.append(line)
        flat += cells
    stored.check_size(len(flat) + width * (next(rows, None) is not None), at)
    mistakes.raise_if_any()
    return lines, [flat[column::width] for column in range(width)]


def _ends_in_totals(columns: list[list[str]], layout: Layout) -> bool:
    """'Total' could name an experiment, so the numbers must add up too."""
    labelled = next((column for column in columns if len(column) > 2 and column[-1]), [""])
    summary = _SUMMARIES.get(labelled[-1].lower().rstrip(":"))
    if summary is None or labelled[-1] in labelled[:-1] or layout.knows(labelled[-1]):
        return False
    agrees = []
    for column in columns:
        if (stated := as_number(column[-1])) is not None:
            above = [
                value for value in map(as_number, column[:-1]) if value is not None and math.isfinite(value)
            ]
            agrees.append(bool(above) and math.isclose(summary(above), stated, rel_tol=_ROUNDING))
    return 2 * sum(agrees) > len(agrees)


def _named(names: list[str], columns: list[list[str]], skipped: int, at: Location) -> dict[str, list[str]]:
    named: dict[str, list[str]] = {}
    mistakes = Mistakes()
    for index, (name, column) in enumerate(zip(names, columns, strict=True)):
        if name in named:
            mistakes.add(f"two columns are headed '{name}'", at, "Rename or remove one.")
        elif not _UNNAMED.fullmatch(name):
            named[name] = column
        elif any(column) and (named or not all(map(str.isdigit, column))):  # but not row numbers
            mistakes.add(
                f"column {skipped + index + 1} has values but no header", at, "Name it, or remove it."
            )
    mistakes.raise_if_any()
    return named
