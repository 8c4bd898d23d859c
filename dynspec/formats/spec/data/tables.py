"""Tables of measurements, wide or long, as one long list."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dynspec.formats.cells.reading import is_anndata
from dynspec.formats.spec.data.cells import read_cells
from dynspec.formats.spec.data.traces import prepared, with_cell_column
from dynspec.formats.spec.external import axes
from dynspec.formats.spec.schema import DataSpec
from dynspec.formats.spec.source import Source
from dynspec.formats.tables import Table, is_missing, match_name, read_table
from dynspec.problem import Location, SpecError
from dynspec.problem.errors import listing, suggest

LABELS = ("replicate", "cell", "split")
_SPLITS = ("", "train", "validation", "test")
_VALUES = (
    "Write a number such as 1234.5, a limit of detection such as <0.05, or nothing if it was not measured."
)
_MOST_ROWS_REPORTED = 20


@dataclass(frozen=True)
class Series:
    """The values of one observable in one table."""

    observable: str
    table: Table
    rows: NDArray[np.int64]
    time: NDArray[np.float64]
    value: NDArray[np.float64]
    censoring: NDArray[np.int64]
    experiment: NDArray[np.object_]  # "" where the table does not say
    sd_column: str | None

    def cells(self, column: str) -> NDArray[np.object_]:
        return np.array(self.table.cells(column), object)[self.rows]

    def places(self, wrong: NDArray[np.bool_]) -> list[tuple[int, Location]]:
        """The first few positions at which `wrong` holds, and their lines."""
        return [(i, self.table.at(self.rows[i])) for i in np.flatnonzero(wrong)[:_MOST_ROWS_REPORTED]]


def read_data(source: Source, observables: Collection[str], per_row: Collection[str]) -> list[Series]:
    found = []
    for index, spec in enumerate(source.spec.data):
        try:
            if spec.traces:
                found += _read_traces(source, index, spec, observables, per_row)
            elif spec.cells is None and not is_anndata(spec.file):
                found += _read(source, _table(source, index, spec), spec, observables, per_row)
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
    table = with_cell_column(_table(source, index, spec), spec.traces, observables, at)
    source.named_cells.update(dict.fromkeys(table.cells("cell")))
    read = _read(source, table, spec, observables, per_row)
    found = [each for series in read if len((each := prepared(series, spec.traces)).rows)]
    if read and not found:
        source.mistakes.add("'crop' leaves no measurement", at, "Give times within those of the table.")
    return found


def _table(source: Source, index: int, spec: DataSpec) -> Table:
    at = source.at("data", index, "file")
    spellings = ["time", "t", *axes(source.spec.model)]
    landmarks = [old for old, new in spec.columns.items() if new == "time"] or spellings
    table = read_table(source.files, source.path(spec.file, "data", index, "file"), landmarks, at, spec.sheet)
    for name in (*spec.columns, *spec.ignore):
        if table.find(name) is None:
            remedy = suggest(name, table.columns, f"Use one of: {listing(table.columns)}.")
            source.mistakes.add(f"'{spec.file}' has no column '{name}'", at, remedy)
    renamed: dict[str | None, str] = {table.find(old): new for old, new in spec.columns.items()}
    if table.find("time") is None and "time" not in renamed.values():
        renamed[next(filter(None, map(table.find, spellings)), None)] = "time"
    renamed |= {table.find(name): "" for name in spec.ignore}
    kept = [(name, cells) for old, cells in table.columns.items() if (name := renamed.get(old, old))]
    if len(dict(kept)) < len(kept):
        source.mistakes.add(f"two columns of '{spec.file}' get the same name", at, "List one under 'ignore'.")
    return replace(table, columns=dict(kept))


def _read(
    source: Source, table: Table, spec: DataSpec, observables: Collection[str], per_row: Collection[str]
) -> list[Series]:
    mistakes = source.mistakes
    is_long = table.find("observable") is not None
    value_columns = _long_columns(source, table) if is_long else _wide_columns(table, observables)
    used = {table.find(name) for name in ("time", "experiment", "observable", *LABELS, *per_row)}
    for header in table.columns:
        if header not in used and not any(header in pair for pair in value_columns.values()):
            known = ["time", "experiment", *LABELS, *(("value", "sd") if is_long else observables)]
            remedy = "Rename it, or list it under the data's 'ignore'."
            mistakes.add(f"column '{header}' matches nothing", table.at(), suggest(header, known, remedy))
    time = table.numbers("time", mistakes)
    untimed = np.array([is_missing(cell) for cell in table.cells("time")], bool)
    experiment = np.array([cell or spec.experiment or "" for cell in table.cells("experiment")], object)
    found, is_empty = [], True
    for name, (column, sd_column) in value_columns.items():
        cells = table.columns[column]
        censoring = np.array([(cell[:1] == ">") - (cell[:1] == "<") for cell in cells], np.int64)
        value = table.numbers(column, mistakes, [cell.lstrip("<>").strip() for cell in cells], _VALUES)
        present = np.array([not is_missing(cell) for cell in cells], bool)
        is_empty &= not present.any()
        for observable, chosen in (
            _long_rows(source, table, observables, present) if is_long else {name: present}
        ).items():
            for row in np.flatnonzero(chosen & (untimed | np.isinf(value)))[:_MOST_ROWS_REPORTED]:
                mistakes.add(
                    "this row needs a time and finite values", table.at(row), "Complete it, or remove it."
                )
            rows = np.flatnonzero(chosen & ~np.isnan(time) & np.isfinite(value))
            found.append(
                Series(
                    observable,
                    table,
                    rows,
                    time[rows],
                    value[rows],
                    censoring[rows],
                    experiment[rows],
                    sd_column,
                )
            )
    for row, split in enumerate(table.cells("split")):
        if split.lower() not in _SPLITS:
            mistakes.add(f"unknown split '{split}'", table.at(row), "Use train, validation or test.")
            break
    if is_empty and (value_columns or len(table.columns) == 1):
        mistakes.add("this table holds no measurements", table.at(), "Add rows of values below the header.")
    return [series for series in found if len(series.rows)]


def _long_columns(source: Source, table: Table) -> dict[str, tuple[str, str | None]]:
    column = table.find("value") or table.find("measurement")
    if column is None:
        source.mistakes.add(
            "there is a column 'observable', but no 'value'", table.at(), "Head the values 'value'."
        )
    return {"": (column, table.find("sd"))} if column else {}


def _wide_columns(table: Table, observables: Collection[str]) -> dict[str, tuple[str, str | None]]:
    """Per observable: its column, and that of its sd."""
    named = {match_name(header, observables): header for header in table.columns if header not in observables}
    named |= {header: header for header in table.columns if header in observables}
    named.pop(None, None)
    free = [header for header in table.columns if header not in named.values()]
    return {
        name: (
            header,
            match_name(f"{name}_sd", free)
            or match_name(f"sd_{name}", free)
            or (len(named) == 1 and match_name("sd", free))
            or None,
        )
        for name, header in named.items()
        if name is not None
    }


def _long_rows(
    source: Source, table: Table, observables: Collection[str], present: NDArray[np.bool_]
) -> dict[str, NDArray[np.bool_]]:
    spellings, which = np.unique(np.array(table.cells("observable"), object), return_inverse=True)
    chosen: dict[str, NDArray[np.bool_]] = {}
    for index, spelled in enumerate(spellings):
        rows = present & (which == index)
        name = spelled if spelled in observables else match_name(spelled, observables)
        if name is not None:
            chosen[name] = chosen.get(name, False) | rows
        elif rows.any():
            remedy = suggest(spelled, observables, "Declare it under 'observables'.")
            source.mistakes.add(f"unknown observable '{spelled}'", table.at(int(np.argmax(rows))), remedy)
    return chosen
