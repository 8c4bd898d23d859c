"""PEtab's tables: the columns of each, and several files read as one."""

import bisect
import difflib
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from dynspec.formats.files import Files
from dynspec.formats.petab.manifest import Manifest
from dynspec.formats.tables import Layout, Table, is_missing, match_name, read_table
from dynspec.problem import Location, SpecError
from dynspec.problem.errors import Mistakes, suggest

Meaning = TypeVar("Meaning")
IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_RESERVED = ("time", "true", "false", "inf", "nan")
# How pandas, R and Excel write an empty cell. Other words for nothing, such as 'none', make good ids.
_BLANKS = frozenset(("nan", "NaN", "NAN", "NA", "N/A", "n/a", "#N/A", "<NA>"))
_MODEL_COLUMNS = ("observableFormula", "noiseFormula", "targetId", "targetValue", "modelEntityId")
_MOST_ROWS_REPORTED = 20

_MISSPELT = 0.88  # how alike a header and an absent column must be to count as a slip of the pen

_OBSERVABLE = "observableId observableFormula noiseFormula"
_MAPPING = ("petabEntityId", "modelEntityId")
_OVERRIDES = "observableParameters noiseParameters replicateId measurementType"
# For each version and table: the required columns, and the optional ones that we read.
_COLUMNS = {
    1: {
        "parameter": (
            "parameterId estimate",
            "parameterScale lowerBound upperBound nominalValue parameterType objectivePriorType "
            "objectivePriorParameters initializationPriorType initializationPriorParameters",
        ),
        "condition": ("conditionId", ""),
        "experiment": ("", ""),
        "observable": (_OBSERVABLE, "noiseDistribution observableTransformation"),
        "measurement": (
            "observableId simulationConditionId time measurement",
            f"preequilibrationConditionId {_OVERRIDES}",
        ),
        "mapping": _MAPPING,
    },
    2: {
        "parameter": (
            "parameterId estimate",
            "lowerBound upperBound nominalValue parameterType priorDistribution priorParameters",
        ),
        "condition": ("conditionId targetId targetValue", ""),
        "experiment": ("experimentId time conditionId", ""),
        "observable": (_OBSERVABLE, "noiseDistribution observablePlaceholders noisePlaceholders"),
        "measurement": ("observableId time measurement", f"experimentId modelId {_OVERRIDES}"),
        "mapping": _MAPPING,
    },
}
# Columns of the other version that would change the answer, with what takes their place.
_FOREIGN = {
    (1, "parameter"): {"priorDistribution": "objectivePriorType", "priorType": "objectivePriorType"},
    (2, "parameter"): {"objectivePriorType": "priorDistribution"},
    (2, "observable"): {"observableTransformation": "noiseDistribution"},
    (2, "measurement"): dict.fromkeys(
        ("simulationConditionId", "preequilibrationConditionId"), "experimentId"
    ),
}


def split_list(cell: str) -> list[str]:
    return [each.strip() for each in cell.split(";")] if cell else []


@dataclass
class Sheet:
    """The rows of all files of one kind, numbered through."""

    tables: list[Table]
    mistakes: Mistakes
    is_whole: bool = True  # every file was read, and has the required columns
    blanks: frozenset[str] = _BLANKS

    def __post_init__(self) -> None:
        self._starts = list(itertools.accumulate(map(len, self.tables), initial=0))

    def __len__(self) -> int:
        return self._starts[-1]

    def at(self, row: int) -> Location:
        index = bisect.bisect_right(self._starts, row) - 1
        return self.tables[index].at(row - self._starts[index])

    def report(self, row: int, message: str, remedy: str) -> None:
        self.mistakes.add(message, self.at(row), remedy)

    def report_some(self, rows: Iterable[int], message: Callable[[int], str], remedy: str) -> None:
        """A mistake that a whole column may share."""
        for row in itertools.islice(rows, _MOST_ROWS_REPORTED):
            self.report(row, message(row), remedy)

    def cells(self, column: str) -> list[str]:
        read = Table.formulas if column.endswith(("Formula", "Parameters", "targetValue")) else Table.cells
        cells = [cell for table in self.tables for cell in read(table, column)]
        blanks = self.blanks - {"NA"} if column in _MODEL_COLUMNS else self.blanks  # it may be sodium
        return cells if blanks.isdisjoint(cells) else ["" if cell in blanks else cell for cell in cells]

    def numbers(self, column: str, required: bool = False) -> NDArray[np.float64]:
        values = np.concatenate([[], *(table.numbers(column, self.mistakes) for table in self.tables)])
        if required and np.isnan(values).any():
            empty = (row for row, cell in enumerate(self.cells(column)) if is_missing(cell))
            self.report_some(
                empty, lambda _: f"'{column}' has no value", "Write a number, or remove the row."
            )
        return values

    def choices(self, column: str, meanings: Mapping[str, Meaning]) -> list[Meaning]:
        """What each cell means. A wrong one is reported, and counts as the first of the `meanings`."""
        cells, spellings = self.cells(column), [spelling for spelling in meanings if spelling]
        matched = {cell: match_name(cell, meanings) for cell in set(cells)}
        wrong = (row for row, cell in enumerate(cells) if matched[cell] is None)
        for row in itertools.islice(wrong, _MOST_ROWS_REPORTED):
            cell = cells[row]
            message = f"'{cell}' is not supported as '{column}'" if cell else f"'{column}' has no value"
            self.report(row, message, suggest(cell, spellings, f"Use one of: {', '.join(spellings)}."))
        fallback = next(iter(meanings.values()))
        return [fallback if (key := matched[cell]) is None else meanings[key] for cell in cells]

    def ids(self, column: str, unique: bool = True) -> Iterator[tuple[int, str]]:
        """The rows that declare an id, with that id."""
        first: dict[str, int] = {}
        for row, name in enumerate(self.cells(column)):
            if not name:
                self.report(row, f"'{column}' has no value", "Write an id, or remove the row.")
            elif first.setdefault(name, row) != row and unique:
                remedy = f"It first stands at {self.at(first[name])}. Keep one."
                self.report(row, f"the {column} '{name}' is repeated", remedy)
            else:
                if first[name] == row:
                    self.check_id(row, name)
                yield row, name

    def check_id(self, row: int, name: str) -> None:
        if not IDENTIFIER.fullmatch(name):
            remedy = "Use letters, digits and underscores, and do not start with a digit."
            self.report(row, f"'{name}' is not a valid id", remedy)
        elif name in _RESERVED:
            self.report(row, f"'{name}' is a reserved word", "Choose another id.")

    def check_references(
        self, column: str, known: Collection[str], table: str, required: bool = False
    ) -> None:
        """Report each id that `table` lacks once, at its first row."""
        first: dict[str, int] = {}
        for row, cell in enumerate(self.cells(column)):
            if first.setdefault(cell, row) != row:
                continue
            if cell and cell not in known:
                self.report(
                    row, f"unknown {column} '{cell}'", suggest(cell, known, f"Add it to the {table} table.")
                )
            elif required and not cell:
                self.report(row, f"'{column}' has no value", f"Write an id from the {table} table.")


def read_sheets(files: Files, manifest: Manifest, mistakes: Mistakes) -> dict[str, Sheet]:
    sheets = {}
    for kind, columns in _COLUMNS[manifest.version].items():
        required, optional = (names.split() for names in columns)
        tables, paths = [], manifest.files.get(kind, {})
        layout = Layout(required, [[name] for name in required], declares_ids=True)
        for path, named_at in paths.items():
            try:
                tables.append(read_table(files, path, layout, named_at))
            except SpecError as error:
                mistakes.absorb(error)
                continue
            _check_header(tables[-1], required, optional, mistakes)
            _refuse_foreign_columns(tables[-1], manifest.version, kind, mistakes)
        is_whole = len(tables) == len(paths) and all(t.find(name) for t in tables for name in required)
        sheets[kind] = Sheet(tables, mistakes, is_whole)
    declared = (table.cells(f"{kind}Id") for kind, sheet in sheets.items() for table in sheet.tables)
    if any("NA" in ids for ids in declared):
        for sheet in sheets.values():
            sheet.blanks -= {"NA"}
    return sheets


def _check_header(table: Table, required: list[str], optional: list[str], mistakes: Mistakes) -> None:
    """Further columns are allowed, but a misspelt optional one must not pass for one of those."""
    found = {column: table.find(column) for column in (*required, *optional)}
    others = {header.lower(): header for header in table.columns if header not in found.values()}
    for column in (column for column, header in found.items() if header is None):
        close = difflib.get_close_matches(column.lower(), others, 1, _MISSPELT)
        if close:
            message = f"the column '{others[close[0]]}' looks like a misspelt '{column}'"
            mistakes.add(message, table.at(), f"Head it '{column}', or something clearly different.")
        elif column in required:
            mistakes.add(f"no column is headed '{column}'", table.at(), "Add it.")


def _refuse_foreign_columns(table: Table, version: int, kind: str, mistakes: Mistakes) -> None:
    for column, successor in _FOREIGN.get((version, kind), {}).items():
        if any(not is_missing(cell) and cell != "lin" for cell in table.cells(column)):
            remedy = f"Use '{successor}', or correct 'format_version'."
            mistakes.add(f"PEtab version {version} has no column '{column}'", table.at(), remedy)
