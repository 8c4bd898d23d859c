"""A table's time column, in the model's unit: from numbers, durations, dates or clock times."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dynspec.formats.spec.data.opening import check_unit
from dynspec.formats.spec.schema.tables import EVERY, TableOptions, TimeSpec
from dynspec.formats.spec.source import Source
from dynspec.formats.tables import Table, is_missing, match_header, match_name, missing_among
from dynspec.formats.tables.headers import SECONDS_IN, key_of, split_unit
from dynspec.formats.tables.moments import DAY, Moments, read_moments
from dynspec.problem import Location
from dynspec.problem.errors import Mistakes, bad_input
from dynspec.problem.grouping import rows_by

Floats = NDArray[np.float64]

_CLOCKS = ("clock time", "time of day")
_DATES = ("datetime", "date/time", "timestamp", "date")
_UNITS = ("day", "days", "hour", "hours", "minute", "minutes", "second", "seconds", "week", "weeks")
_DURATION = re.compile(rf"(.{{0,30}}\d)\s*({'|'.join(SECONDS_IN)})\.?", re.IGNORECASE)
_MOMENT = re.compile(r"\d:\d\d|\d[./ -]+\w{1,9}[./ ,-]+\d|[A-Za-z]{3}[ .]*\d{1,2},? \d{4}|\d[A-Za-z]{3}\d{4}")
_PLAIN_NUMBER = re.compile(r"\d+([.,]\d+)?")
_SERIAL_DATES = (30_000, 60_000)  # 1982 to 2064, as spreadsheets count days
_SAY_UNIT = "Give the model's unit of time, as in 'time: {unit: h}'."


def time_headers(spec: TableOptions, axes: Sequence[str] = ()) -> list[str]:
    """What the time column may be headed, best first."""
    renamed = [old for old, new in spec.columns.items() if new == "time"]
    return renamed or ["time", "t", *axes, *_CLOCKS, *_DATES, *_UNITS]


def with_time_column(table: Table, spellings: Sequence[str], taken: Collection[str]) -> Table:
    """Headed `time`. A column of dates is joined to one of clock times. `taken` names mean something else."""
    headers = filter(None, map(table.find, ("time", *spellings)))
    header = next((each for each in headers if split_unit(each)[0] not in taken), None)
    if header is None:
        remedy = "Keep one, and list the others under 'ignore'."
        raise bad_input("there is not exactly one column of times", table.at(), remedy)
    unit = table.unit(header) or (header if key_of(header) in _UNITS else "")
    columns, cells, date = dict(table.columns), table.columns[header], table.find("date")
    if date and date != header and any(re.match(r"\d\d?:\d\d", cell) for cell in cells):
        pairs = list(zip(columns.pop(date), cells, strict=True))
        for row, (day, clock) in enumerate(pairs):
            if is_missing(day) != is_missing(clock):
                raise bad_input("this row needs both a date and a time", table.at(row), "Fill in both.")
        cells = ["" if is_missing(day) else f"{day} {clock}" for day, clock in pairs]
    elif match_header(header, _DATES) and any(map(_PLAIN_NUMBER.fullmatch, cells)):
        remedy = "Format them as dates. If they are times, rename the column under 'columns'."
        raise bad_input(f"column '{header}' holds numbers, not dates", table.at(), remedy)
    columns = {
        ("time" if old == header else old): cells if old == header else c for old, c in columns.items()
    }
    return replace(table, columns=columns, units={**table.units, "time": unit})


def read_times(source: Source, table: Table, experiments: Sequence[str]) -> Floats:
    """NaN where a cell is missing or wrong. `experiments` has that of each row, as it is spelled."""
    mistakes, cells = Mistakes(), table.cells("time")
    numbers = table.numbers("time", mistakes)
    words = (
        [cells[row] for row in np.flatnonzero(np.isnan(numbers) & ~missing_among(cells))] if mistakes else []
    )
    if any(map(_MOMENT.search, words)):
        return _Clock(source, table, experiments, numbers).times()
    if any(map(_DURATION.fullmatch, words)):
        return _durations(source, table)
    if mistakes:
        return table.numbers("time", source.mistakes)
    spec, unit, finite = source.spec.time, table.unit("time"), numbers[np.isfinite(numbers)]
    if spec is None:
        usual = next((u for u, seconds in SECONDS_IN.items() if seconds == _seconds_in(unit)), unit)
        check_unit(source, replace(table, units={"time": usual}), "time", "time", _SAY_UNIT)
    elif unit:
        return numbers * _header_seconds(table) / SECONDS_IN[spec.unit]
    elif spec.zero and len(finite) and _SERIAL_DATES[0] < finite.min() <= finite.max() < _SERIAL_DATES[1]:
        remedy = f"Format them as dates. If they are times, head them 'time ({spec.unit})'."
        raise bad_input("these times look like a spreadsheet's numbers for dates", table.at(), remedy)
    return numbers


def _seconds_in(unit: str) -> float | None:
    return SECONDS_IN.get(unit.lower().rstrip("."))


def _header_seconds(table: Table) -> float:
    seconds = _seconds_in(unit := table.unit("time"))
    if seconds is None:
        remedy = "Use ms, s, min, h, d, week or year; or remove it, if it is the model's unit."
        raise bad_input(f"'{unit}' is not a known unit of time", table.at(), remedy)
    return seconds


def _durations(source: Source, table: Table) -> Floats:
    """Cells such as '30 min'."""
    cells, spec = table.cells("time"), source.spec.time
    found = [_DURATION.fullmatch(cell) for cell in cells]
    if spec is None:
        row = next(row for row, each in enumerate(found) if each)
        raise bad_input(
            f"the time '{cells[row]}' has a unit, and the model has none", table.at(row), _SAY_UNIT
        )
    bare = [each[1] if each else cell for each, cell in zip(found, cells, strict=True)]
    numbers = table.numbers("time", source.mistakes, bare)
    usual = _header_seconds(table) if table.unit("time") else np.nan
    seconds = np.array([SECONDS_IN[each[2].lower()] if each else usual for each in found])
    for row in np.flatnonzero(np.isnan(seconds) & np.isfinite(numbers) & (numbers != 0))[:1]:
        raise bad_input(f"the time '{cells[row]}' has no unit, but others have", table.at(row), "Add it.")
    return numbers * np.nan_to_num(seconds, nan=1.0) / SECONDS_IN[spec.unit]


@dataclass
class _Clock:
    """Dates and clock times, counted from each experiment's zero."""

    source: Source
    table: Table
    experiments: Sequence[str]
    numbers: Floats  # inf, for a steady state, is the only one that may stand among them

    def times(self) -> Floats:
        table, cells, spec = self.table, self.table.cells("time"), self.source.spec.time
        rows = np.flatnonzero(~missing_among(cells) & ~np.isinf(self.numbers))
        if spec is None or not spec.zero:
            row = next(row for row in rows.tolist() if _MOMENT.search(cells[row]))
            remedy = (
                "Say how to count from it, as in 'time: {unit: h, zero: 2024-03-01 08:00}'. "
                "'zero' may give each experiment its own moment, such as its first dose. "
                "'zero: first' is each experiment's earliest row, and 'zero: 0:00:00' suits elapsed times."
            )
            raise bad_input(f"the time '{cells[row]}' is a date or a clock time", table.at(row), remedy)
        groups = {
            name: rows[own] for name, own in rows_by(self.experiments[row] for row in rows.tolist()).items()
        }
        keys = {name: self._zero_key(spec, name, own[0]) for name, own in groups.items()}
        places = {spec.zero[key]: self.source.at("time", "zero", key) for key in keys.values()}
        texts = list(dict.fromkeys([*(cells[row] for row in rows), *(z for z in places if z != "first")]))

        def at(index: int) -> Location:
            return table.at(cells.index(texts[index])) if texts[index] in cells else places[texts[index]]

        moments = read_moments(texts, at, spec.dates, spec.clock)
        position, times = {text: index for index, text in enumerate(texts)}, self.numbers.copy()
        days = np.zeros(len(texts)) if moments.days is None else moments.days
        for name, own in groups.items():
            which, stated = np.array([position[cells[row]] for row in own]), spec.zero[keys[name]]
            if stated == "first":
                zero = int(which[np.argmin(days[which] * DAY + moments.seconds[which])])
                self._check_first(name, days[zero] * DAY + moments.seconds[zero], own[0])
            else:
                zero = position[stated]
            elapsed = (days[which] - days[zero]) * DAY + (moments.seconds[which] - moments.seconds[zero])
            times[own] = np.round(elapsed, 6) / SECONDS_IN[spec.unit]
            if _is_time_of_day(moments, zero, stated):
                self._check_order(own, times)
        return times

    def _zero_key(self, spec: TimeSpec, experiment: str, row: int) -> str:
        declared = list(self.source.typed("experiments"))
        name = experiment or (declared[0] if len(declared) == 1 else "")
        key = EVERY if EVERY in spec.zero else match_name(name, spec.zero)
        if key is None:
            message = f"experiment '{name}' has no time zero" if name else "this row names no experiment"
            raise bad_input(message, self.table.at(row), "Under 'time', give 'zero' for each experiment.")
        return key

    def _check_first(self, experiment: str, moment: float, row: int) -> None:
        """Two tables, or two spellings of a name, must not each start the same experiment."""
        firsts, key = self.source.first_moments, key_of(experiment)
        others = [firsts.get(key, moment), firsts.get("", moment)] if key else firsts.values()
        if any(other != moment for other in others):
            remedy = "Under 'time', give 'zero' as a moment, or one for each experiment."
            message = "'zero: first' is unclear: other rows of this experiment start at another moment"
            raise bad_input(message, self.table.at(row), remedy)
        firsts[key] = moment

    def _check_order(self, rows: NDArray[np.int64], times: Floats) -> None:
        labels = [self.table.cells(name) for name in ("observable", "replicate", "cell")]
        for course in rows_by(tuple(each[row] for each in labels) for row in rows).values():
            for row in rows[course][1:][np.diff(times[rows[course]]) < 0][:1]:
                message = "the clock goes back here: this could be the next day, or a row out of order"
                raise bad_input(message, self.table.at(row), "Add a column 'date', or sort the rows.")


def _is_time_of_day(moments: Moments, zero: int, stated: str) -> bool:
    """Rather than the time since the start, which does not wrap at midnight."""
    return moments.days is None and (stated == "first" or moments.seconds[zero] != 0)
