"""How a spec says to read its tables."""

# ruff: noqa: RUF012  (pydantic copies each default)

from typing import Annotated, Literal

from dynspec.formats.sections import SCALAR, Formula, Number, Section, any_spelling, or_one, shorthand

EVERY = ""  # the key under which one value for all is kept
_OR_FOR_ALL = shorthand(lambda value: value if isinstance(value, dict) else {EVERY: value}, SCALAR)
_Limit = Annotated[dict[str, Number], _OR_FOR_ALL]
_UNITS = {
    name: unit
    for unit, word in (("s", "second"), ("min", "minute"), ("h", "hour"), ("d", "day"), ("week", "week"))
    for name in (word, f"{word}s")
}


class TimeSpec(Section):
    """How dates, clock times and units in the tables become the model's time."""

    unit: Annotated[Literal["ms", "s", "min", "h", "d", "week", "year"], any_spelling(_UNITS)]
    """The model's unit of time. Times in other units are converted to it."""
    zero: Annotated[dict[str, Formula], _OR_FOR_ALL] = {}
    """The moment that is time 0, or experiment: moment. `first` is each experiment's earliest row."""
    dates: Annotated[Literal["day-first", "month-first", "year-first"] | None, any_spelling({})] = None
    """The order in dates such as 01/02/2024, where they do not show it."""
    clock: Annotated[Literal["h:mm", "mm:ss"] | None, any_spelling({"hh:mm": "h:mm"})] = None
    """What a time such as 1:30 means, without a date."""


class TableOptions(Section):
    sheet: str | None = None
    """Of a workbook. By default the one that holds such a table."""
    columns: dict[str, str] = {}
    """Header in the file: the name to read it as."""
    ignore: Annotated[list[str], or_one(SCALAR)] = []
    """Headers of columns to leave out."""
    missing: Annotated[list[Formula], or_one(SCALAR)] = []
    """Further cells that mean a missing value, such as `ND` or `-999`."""
    decimal: Annotated[Literal["point", "comma"] | None, any_spelling({".": "point", ",": "comma"})] = None
    """The decimal mark, where numbers such as 1,234 do not show it."""


class LimitOptions(Section):
    lloq: _Limit = {}
    """The lower limit of quantification, or observable: limit. `BLQ` and smaller numbers are below it."""
    lod: _Limit = {}
    """The limit of detection, or observable: limit. `ND` and `<LOD` are below it."""
    uloq: _Limit = {}
    """The upper limit of quantification, or observable: limit. `ALQ` and `>ULOQ` are above it."""
