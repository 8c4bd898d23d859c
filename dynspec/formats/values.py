"""A file of parameter values in natural units: a mapping, a table, or the run of a fit."""

import math
from pathlib import Path

from dynspec.formats.archive import Archive, is_archive
from dynspec.formats.document import Node, read_document
from dynspec.formats.files import Files, open_local, reading_through
from dynspec.formats.tables import SUFFIXES, Layout, match_header, read_table
from dynspec.problem import Problem
from dynspec.problem.errors import Mistakes, bad_input, suggest

_RESULT = "result.json"
_NAMES = ("parameter", "parameterId", "name")
_VALUES = ("value", "nominalValue", "estimate", "q50")  # in a PEtab table, `estimate` is a flag


def read_values(path: Path, problem: Problem) -> dict[str, float]:
    mistakes, values = Mistakes(), {}
    is_table = path.name.lower().removesuffix(".gz").endswith(SUFFIXES)
    mapping = _table(path, problem, mistakes) if is_table else _last_estimates(_document(path, mistakes))
    if not isinstance(mapping.value, dict):
        raise bad_input(
            "this is not a mapping of parameter values", mapping.at, "Write lines such as 'k: 0.5'."
        )
    for name, node in mapping.value.items():
        if name not in problem.parameters:
            remedy = suggest(name, problem.parameters, "Remove it.")
            mistakes.add(f"'{name}' is not a parameter of '{problem.name}'", node.named_at, remedy)
        try:
            values[name] = float(node.value) if isinstance(node.value, str) else math.nan
        except ValueError:
            values[name] = math.nan
        if not math.isfinite(values[name]):
            mistakes.add(f"'{name}' must be a finite number", node.at, "Give its value in natural units.")
    mistakes.raise_if_any()
    return values


def _document(path: Path, mistakes: Mistakes) -> Node:
    """Of a run folder or an archive, its results."""
    if path.is_dir() or not is_archive(path):
        return read_document(Files(), path / _RESULT if path.is_dir() else path, mistakes)
    with open_local(path, None) as stream:
        archive = Archive(path, stream)
        if _RESULT not in archive.members:
            raise archive.refusal(
                "this archive holds no results", "Give one that `dynspec pack` has written."
            )
        with reading_through(lambda *_: archive.open(_RESULT)):
            return read_document(Files(), path / _RESULT, mistakes)


def _table(path: Path, problem: Problem, mistakes: Mistakes) -> Node:
    """A row for each parameter, or one row with a column for each."""
    table = read_table(Files(), path, Layout([*_NAMES, *problem.parameters], [_NAMES]))
    names, values = (next(filter(None, map(table.find, each)), None) for each in (_NAMES, _VALUES))
    if names and values:
        numbers = table.numbers(values, mistakes)
        rows = [(name, numbers[row], table.at(row)) for row, name in enumerate(table.columns[names])]
    elif len(table) == 1:
        rows = [(header, table.numbers(header, mistakes)[0], table.at(0)) for header in table.columns]
    else:
        remedy = "Give the columns 'parameter' and 'value', or one row with a column for each parameter."
        raise bad_input("this is not a table of parameter values", table.at(), remedy)
    entries: dict[str, Node] = {}
    for spelled, value, at in rows:
        name = match_header(spelled, problem.parameters) or spelled
        if name in entries:
            mistakes.add(f"'{name}' is repeated", at, "Keep one.")
        entries[name] = Node(str(value), at)
    return Node(entries, table.at())


def _last_estimates(document: Node) -> Node:
    tasks = document.child("tasks")
    if tasks is None or not isinstance(tasks.value, list):
        return document
    found = [task.entries["parameters"] for task in tasks.value if "parameters" in task.entries]
    if not found:
        remedy = "Give the result.json of a fit, or a posterior.csv for its medians."
        raise bad_input("no task here has estimates", tasks.named_at, remedy)
    return found[-1]
