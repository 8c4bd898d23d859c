"""Tables of measurements, wide or long, as one long list."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from dynspec.formats.cells.reading import is_anndata
from dynspec.formats.spec.data.cells import read_cells
from dynspec.formats.spec.data.censoring import (
    FLAGS,
    LIMITS,
    Values,
    check_limit_names,
    read_values,
    stated_limits,
)
from dynspec.formats.spec.data.opening import check_unit, open_table
from dynspec.formats.spec.data.times import read_times, time_headers, with_time_column
from dynspec.formats.spec.data.traces import prepared, with_cell_column
from dynspec.formats.spec.external import axes
from dynspec.formats.spec.schema import DataSpec
from dynspec.formats.spec.source import Source
from dynspec.formats.tables import Table, match_header, match_name, missing_among
from dynspec.formats.tables.headers import split_unit
from dynspec.formats.tables.table import MOST_ROWS_REPORTED
from dynspec.problem import Location, SpecError
from dynspec.problem.errors import listing, suggest
from dynspec.problem.grouping import rows_by

LABELS = ("replicate", "cell", "split")
_SPLITS = ("", "train", "validation", "test")
_COMPANIONS = ("sd", *LIMITS, *FLAGS)
_SAME_UNIT = "Convert the values. If the units are the same, spell them alike."


@dataclass(frozen=True)
class Series:
    """The values of one observable in one table."""

    observable: str
    table: Table
    rows: NDArray[np.int64]
    time: NDArray[np.float64]
    value: NDArray[np.float64]
    censoring: NDArray[np.int64]
    is_inclusive: NDArray[np.bool_]  # the limit itself may be the value, as in <=5
    experiment: NDArray[np.object_]  # "" where the table does not say
    sd_column: str | None
    numbers: Callable[[str], NDArray[np.float64]]  # a whole column, read once for all the table's series

    def select(self, kept: NDArray[np.bool_]) -> "Series":
        by_row = ("rows", "time", "value", "censoring", "is_inclusive", "experiment")
        return replace(self, **{name: getattr(self, name)[kept] for name in by_row})

    def cells(self, column: str) -> NDArray[np.object_]:
        return np.fromiter(
            map(self.table.cells(column).__getitem__, self.rows.tolist()), object, len(self.rows)
        )

    def places(self, wrong: NDArray[np.bool_]) -> list[tuple[int, Location]]:
        """The first few positions at which `wrong` holds, and their lines."""
        return [(i, self.table.at(self.rows[i])) for i in np.flatnonzero(wrong)[:MOST_ROWS_REPORTED]]


@dataclass(frozen=True)
class _Column:
    """A column of values, and those that say more about it."""

    header: str
    observable: str | None  # None if each row names its own
    companions: dict[str, str]  # of `_COMPANIONS`: header


def read_data(source: Source, observables: Collection[str], per_row: Collection[str]) -> list[Series]:
    found = []
    for index, spec in enumerate(source.spec.data):
        check_limit_names(source, index, observables)
        try:
            if spec.traces:
                found += _read_traces(source, index, spec, observables, per_row)
            elif spec.cells is None and not is_anndata(spec.file):
                found += _read(source, _table(source, index, spec, observables), spec, observables, per_row)
            elif (entry := read_cells(source, index, spec, observables)).cells:
                table = entry.table(source.spec.seed, source.at("data", index, "file"))
                found += _read(source, table, spec, observables, per_row)
        except SpecError as error:
            source.mistakes.absorb(error)
    return found


def first_values(data: list[Series], observable: str) -> dict[str, float]:
    """The earliest measurement in each experiment."""
    own = (series for series in data if series.observable == observable)
    rows = [row for each in own for row in zip(each.time, each.value.tolist(), each.experiment, strict=True)]
    return {experiment: value for _, value, experiment in sorted(rows, key=lambda row: -row[0])}


def _read_traces(
    source: Source, index: int, spec: DataSpec, observables: Collection[str], per_row: Collection[str]
) -> list[Series]:
    assert spec.traces is not None
    at = source.key_at("data", index, "traces")
    table = with_cell_column(_table(source, index, spec, observables), spec.traces, observables, at)
    source.named_cells.update(dict.fromkeys(table.cells("cell")))
    read = _read(source, table, spec, observables, per_row)
    found = [each for series in read if len((each := prepared(series, spec.traces)).rows)]
    if read and not found:
        source.mistakes.add("'crop' leaves no measurement", at, "Give times within those of the table.")
    return found


def _table(source: Source, index: int, spec: DataSpec, observables: Collection[str]) -> Table:
    spellings = time_headers(spec, axes(source.spec.model))
    table = open_table(source, spec, spellings, [*observables, "observable"], "data", index)
    return with_time_column(table, spellings, {*observables} - {"time", *axes(source.spec.model)})


def _read(
    source: Source, table: Table, spec: DataSpec, observables: Collection[str], per_row: Collection[str]
) -> list[Series]:
    mistakes, columns = source.mistakes, _value_columns(source, table, observables, per_row)
    experiments = [cell or spec.experiment or "" for cell in table.cells("experiment")]
    time, untimed = read_times(source, table, experiments), missing_among(table.cells("time"))
    experiment, numbers = np.array(experiments, object), cache(partial(table.numbers, mistakes=mistakes))
    found, is_empty = [], True
    for column in columns:
        read = _values(source, table, spec, column)
        present = np.flatnonzero(read.is_present)
        is_empty &= not len(present)
        for row in present[(untimed | np.isinf(read.value))[present]][:MOST_ROWS_REPORTED]:
            mistakes.add(
                "this row needs a time and finite values", table.at(row), "Complete it, or remove it."
            )
        own = (
            {column.observable: present}
            if column.observable
            else _long_rows(source, table, observables, present)
        )
        for name, chosen in own.items():
            for header in (column.header, *(h for kind, h in column.companions.items() if kind not in FLAGS)):
                check_unit(source, table, header, name, _SAME_UNIT)
            rows = chosen[~np.isnan(time[chosen]) & np.isfinite(read.value[chosen])]
            by_row = time[rows], read.value[rows], read.side[rows], read.is_inclusive[rows], experiment[rows]
            found.append(Series(name, table, rows, *by_row, column.companions.get("sd"), numbers))
    check_splits(source, table, table.cells("split"))
    if is_empty and (columns or len(table.columns) == 1):
        mistakes.add("this table holds no measurements", table.at(), "Add rows of values below the header.")
    return [series for series in found if len(series.rows)]


def check_splits(source: Source, table: Table, cells: list[str]) -> None:
    if wrong := next((cell for cell in dict.fromkeys(cells) if cell.lower() not in _SPLITS), None):
        at = table.at(cells.index(wrong))
        source.mistakes.add(f"unknown split '{wrong}'", at, "Use train, validation or test.")


def _values(source: Source, table: Table, spec: DataSpec, column: _Column) -> Values:
    names = [column.observable] * len(table) if column.observable else table.cells("observable")
    limits = stated_limits(spec, names)
    for kind in column.companions.keys() & LIMITS:
        own = table.numbers(column.companions[kind], source.mistakes)
        limits[kind] = np.where(np.isnan(own), limits.get(kind, np.nan), own)
    return read_values(table, column.header, limits, column.companions, source.mistakes)


def _value_columns(
    source: Source, table: Table, observables: Collection[str], per_row: Collection[str]
) -> list[_Column]:
    """Every other column must have a meaning too."""
    is_long = table.find("observable") is not None
    named = _long_header(source, table) if is_long else _wide_headers(table, observables)
    used = {table.find(name) for name in ("time", "experiment", "observable", *LABELS)} | {*named.values()}
    free, of_rows = table.columns.keys() - used, set(map(table.find, per_row))
    columns = []
    for name, header in named.items():
        companions = {}
        for kind in _COMPANIONS:
            spellings = [f"{name}_{kind}", f"{kind}_{name}"] * bool(name) + [kind] * (len(named) == 1)
            spellings += [each.replace("lloq", "loq") for each in spellings if kind == "lloq"]
            found = (each for each in map(table.find, spellings) if each and each in free)
            if companion := next((each for each in found if kind == "sd" or each not in of_rows), None):
                companions[kind] = companion
        columns.append(_Column(header, name or None, companions))
        used.update(companions.values())
    known = [*(("value", "sd") if is_long else observables), "experiment", *LABELS]
    free_names = [name for name in known if name not in named and table.find(name) is None]
    for header in (header for header in table.columns if header not in used and header not in of_rows):
        if (same := match_header(header, named)) is not None:
            remedy = "Rename it, or list it under the data's 'ignore'."
            source.mistakes.add(f"'{header}' and '{named[same]}' could both be '{same}'", table.at(), remedy)
        else:
            source.mistakes.add(
                f"column '{header}' matches nothing", table.at(), _how_to_map(header, free_names)
            )
    return columns


def _how_to_map(header: str, names: list[str]) -> str:
    remedy = "List it under the data's 'ignore'"
    if names:
        remedy += f", or under its 'columns' as one of: {listing(names, 8)}"
    return suggest(split_unit(header)[0], names, f"{remedy}.")


def _long_header(source: Source, table: Table) -> dict[str, str]:
    header = table.find("value") or table.find("measurement")
    if header is None:
        message = "there is a column 'observable', but no 'value'"
        source.mistakes.add(message, table.at(), "Head the values 'value'.")
    return {"": header} if header else {}


def _wide_headers(table: Table, observables: Collection[str]) -> dict[str, str]:
    """An exact spelling wins."""
    named = {
        match_header(header, observables): header for header in table.columns if header not in observables
    }
    named |= {header: header for header in table.columns if header in observables}
    return {name: header for name, header in named.items() if name is not None}


def _long_rows(
    source: Source, table: Table, observables: Collection[str], present: NDArray[np.int64]
) -> dict[str, NDArray[np.int64]]:
    cells = table.cells("observable")
    parts: dict[str, list[NDArray[np.int64]]] = {}
    for spelled, own in sorted(rows_by(map(cells.__getitem__, present.tolist())).items()):
        if (name := match_name(spelled, observables)) is not None:
            parts.setdefault(name, []).append(present[own])
        else:
            remedy = suggest(spelled, observables, "Declare it under 'observables'.")
            source.mistakes.add(f"unknown observable '{spelled}'", table.at(present[own[0]]), remedy)
    return {name: np.sort(np.concatenate(rows)) for name, rows in parts.items()}
