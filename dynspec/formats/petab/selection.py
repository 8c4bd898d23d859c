"""A PEtab Select problem: the PEtab problems that it builds on, and the values that its parameters may take."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from dynspec.formats.document import Node, read_document
from dynspec.formats.files import Files, named_path
from dynspec.formats.petab.reader import read_petab
from dynspec.formats.petab.sheets import split_list
from dynspec.formats.sections import OR_EMPTY, Section, or_one
from dynspec.formats.tables import Layout, Table, is_missing, match_name, read_table
from dynspec.formats.validation import validate
from dynspec.problem import Location, Problem
from dynspec.problem.errors import Mistakes, bad_input, suggest

Values = Sequence[float | None]  # None: estimated
_ID, _BASES = "model_subspace_id", ("model_subspace_petab_yaml", "petab_yaml")


def _one_of(*names: str) -> BeforeValidator:
    return BeforeValidator(lambda name: match_name(str(name), names) or name)


_CRITERIA, _METHODS = ("AIC", "AICc", "BIC"), ("forward", "backward", "brute_force", "lateral", "famos")


class _Arguments(Section):
    predecessor_model: str | None = None
    max_steps: int | None = Field(default=None, ge=1)
    critical_parameter_sets: list[list[str]] = Field(default_factory=list)
    swap_parameter_sets: list[list[str]] = Field(default_factory=list)
    # These steer FAMoS, or the library's own output.
    method_scheme: Any = None
    n_reattempts: Any = None
    consecutive_laterals: Any = None
    summary_tsv: Any = None


class _Document(Section):
    format_version: Literal["1", "1.0", "1.0.0", "beta_1"] = "1.0.0"
    version: str = ""  # the key's earlier name
    criterion: Annotated[Literal["AIC", "AICc", "BIC"], _one_of(*_CRITERIA)]
    method: Annotated[Literal["forward", "backward", "brute_force", "lateral", "famos"], _one_of(*_METHODS)]
    model_space_files: Annotated[list[str], or_one({})] = Field(min_length=1)
    candidate_space_arguments: Annotated[_Arguments, OR_EMPTY] = Field(default_factory=_Arguments)
    metaparameters: Annotated[dict[str, Annotated[list[str], Field(min_length=1)]], OR_EMPTY] = Field(
        default_factory=dict
    )


@dataclass(frozen=True)
class Row:
    name: str
    basis: str
    values: Mapping[str, Values]  # the rows of one basis have the same keys
    at: Location


@dataclass(frozen=True)
class Basis:
    problem: Problem  # it estimates all that any of its models does
    varied: frozenset[str]  # what the model space says to estimate
    named: str
    at: Location


@dataclass(frozen=True)
class Selection:
    criterion: Literal["AIC", "AICc", "BIC"]
    method: str
    members: Mapping[str, Sequence[str]]  # of each metaparameter
    critical: Sequence[Sequence[str]]
    swappable: Sequence[Sequence[str]]
    max_steps: int | None
    bases: dict[str, Basis] = field(default_factory=dict)  # by path
    rows: list[Row] = field(default_factory=list)
    predecessor: Row | None = None


def read_selection(files: Files, document: Node) -> Selection:
    """Raises `SpecError` with every mistake."""
    mistakes = Mistakes()
    stated = validate(_Document, document, mistakes)
    mistakes.raise_if_any()
    assert stated is not None
    arguments, rows = stated.candidate_space_arguments, []
    for index, name in enumerate(stated.model_space_files):
        path, at = _path(document.folder, name), document.find("model_space_files", index).at
        rows += _rows(read_table(files, path, Layout([_ID, *_BASES]), at), path.parent, mistakes)
    _check_names(rows, mistakes)
    if not rows and not mistakes:
        mistakes.add("the model space is empty", document.find("model_space_files").at, "Add a row.")
    mistakes.raise_if_any()
    count, given = len(rows), document.find("candidate_space_arguments")
    if arguments.predecessor_model is not None:
        rows.append(_predecessor(files, given.find("predecessor_model"), rows, mistakes))
    sets = arguments.critical_parameter_sets, arguments.swap_parameter_sets
    selection = Selection(stated.criterion, stated.method, stated.metaparameters, *sets, arguments.max_steps)
    completed: dict[int, Row] = {}
    for basis in dict.fromkeys(row.basis for row in rows):
        own = {index: row for index, row in enumerate(rows) if row.basis == basis}
        selection.bases[basis], filled = _read_basis(files, list(own.values()), selection.members, mistakes)
        completed.update(zip(own, filled, strict=True))
    known = {name for row in completed.values() for name in row.values}
    for key, groups in zip(("critical_parameter_sets", "swap_parameter_sets"), sets, strict=True):
        for name in (name for group in groups for name in group if name not in known):
            remedy = suggest(name, known, "Use the columns of the model space.")
            mistakes.add(f"'{name}' is not in the model space", given.find(key).named_at, remedy)
    mistakes.raise_if_any()
    return replace(selection, rows=[completed[i] for i in range(count)], predecessor=completed.get(count))


def as_spec(files: Files, path: Path, document: Node) -> tuple[Node, Problem]:
    """A spec with the one task `select`, and the first of the PEtab problems."""

    def node(value: Any) -> Node:
        return Node(value, Location(str(path)), folder=path.parent)

    task = node({"select": node({"petab_select": node(path.name)})})
    return node({"tasks": node([task])}), next(iter(read_selection(files, document).bases.values())).problem


def _path(folder: Path, name: str) -> Path:
    return Path(os.path.normpath(named_path(folder, name)))


def _rows(table: Table, folder: Path, mistakes: Mistakes) -> list[Row]:
    ids, bases = table.find(_ID), next(filter(None, map(table.find, _BASES)), None)
    if ids is None or bases is None:
        raise bad_input(f"no column is headed '{_BASES[0] if ids else _ID}'", table.at(), "Add it.")
    rows, skipped = [], (ids, bases, table.row_numbers())
    columns = {header: table.formulas(header) for header in table.columns if header not in skipped}
    for row, (name, basis) in enumerate(zip(table.columns[ids], table.columns[bases], strict=True)):
        at = table.at(row)
        if not name or not basis:
            mistakes.add(f"'{bases if name else ids}' has no value", at, "Fill it in, or remove the row.")
        values = {column: _values(column, cells[row], at, mistakes) for column, cells in columns.items()}
        rows.append(Row(name, str(_path(folder, basis)), values, at))
    return rows


def _values(column: str, cell: str, at: Location, mistakes: Mistakes) -> Values:
    values: list[float | None] = []
    for item in filter(None, split_list("" if is_missing(cell) else cell)):
        try:
            value = None if item.lower() == "estimate" else float(item)
        except ValueError:
            value = math.nan
        if value is not None and not math.isfinite(value):
            remedy = "Write 'estimate' or a number with a decimal point, and ';' between several."
            mistakes.add(f"'{item}' in column '{column}' is neither a number nor 'estimate'", at, remedy)
        values.append(value)
    return list(dict.fromkeys(values))


def _check_names(rows: Sequence[Row], mistakes: Mistakes) -> None:
    first: dict[str, Row] = {}
    for row in rows:
        if first.setdefault(row.name, row) is not row:
            remedy = f"It first stands at {first[row.name].at}. Rename one."
            mistakes.add(f"the {_ID} '{row.name}' is repeated", row.at, remedy)


def _predecessor(files: Files, named: Node, rows: Sequence[Row], mistakes: Mistakes) -> Row:
    model = read_document(files, _path(named.folder, str(named.value)), mistakes, named.at)
    if isinstance(model.value, list) and len(model.value) == 1:
        model = model.value[0]
    if not (stated := model.entries.get("parameters")) or not stated.entries:
        raise bad_input(
            "this is not one model with its 'parameters'", model.at, "Write 'parameters: {k: 0}'."
        )
    bases = [row.basis for row in rows if row.name == model.find(_ID).value]
    bases += [
        str(_path(model.folder, str(model.entries[key].value))) for key in _BASES if key in model.entries
    ]
    basis = (*bases, rows[0].basis)[0]
    if all(row.basis != basis for row in rows):
        raise bad_input(f"no subspace builds on '{basis}'", model.at, "Name one of their PEtab problems.")
    values = {
        name: _values(name, str(node.value), node.at, mistakes)[:1] for name, node in stated.entries.items()
    }
    return Row("predecessor", basis, values, stated.named_at)


def _respelled(row: Row, known: Sequence[str], mistakes: Mistakes) -> dict[str, Values]:
    values = {match_name(column, known) or column: each for column, each in row.values.items()}
    if len(values) < len(row.values):
        mistakes.add("two columns name the same parameter", row.at, "Remove one.")
    return values


def _read_basis(
    files: Files, rows: Sequence[Row], members: Mapping[str, Sequence[str]], mistakes: Mistakes
) -> tuple[Basis, list[Row]]:
    """Also the rows, with the PEtab problem's own setting wherever only other rows have a column."""
    path, at = Path(rows[0].basis), rows[0].at
    document = read_document(files, path, mistakes, at)
    problem = stated = read_petab(files, path, document)
    known = [*stated.parameters, *members]
    rows = [replace(row, values=_respelled(row, known, mistakes)) for row in rows]
    # A column that is empty throughout belongs to another PEtab problem.
    columns = [c for row in rows for c, values in row.values.items() if values or c in stated.parameters]
    names = {column: members.get(column, [column]) for column in columns}
    for column, name in ((column, name) for column, each in names.items() for name in each):
        where = next(row.at for row in rows if column in row.values)
        if name not in stated.parameters:
            remedy = suggest(name, known, "Add it to the parameter table.")
            mistakes.add(f"'{name}' is not a parameter of '{path.name}'", where, remedy)
        elif name != column and name in names:
            mistakes.add(f"'{name}' has a column, but is part of '{column}'", where, "Remove one of the two.")
    for row, column in ((row, column) for row in rows for column in names if row.values.get(column) == []):
        mistakes.add(f"'{column}' has no value", row.at, "Write a number or 'estimate'.")
    mistakes.raise_if_any()
    varied = frozenset(n for row in rows for c in names if None in row.values.get(c, ()) for n in names[c])
    if not varied <= stated.estimated.keys():
        problem = read_petab(files, path, document, estimate=varied)
    usual = {column: stated.parameters[each[0]] for column, each in names.items()}
    defaults = {column: [None if each.estimated else each.value] for column, each in usual.items()}
    filled = [
        replace(row, values={c: row.values.get(c, each) for c, each in defaults.items()}) for row in rows
    ]
    return Basis(problem, varied, path.name, at), filled
