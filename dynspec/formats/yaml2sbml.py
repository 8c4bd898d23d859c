"""yaml2sbml files: an SBML model in libSBML's infix notation, and PEtab version 1 tables as lists."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import libsbml

from dynspec.formats.document import Node
from dynspec.formats.files import Files
from dynspec.formats.petab.conditions import read_conditions
from dynspec.formats.petab.experiments import from_pairs
from dynspec.formats.petab.names import Names
from dynspec.formats.petab.observables import read_observables
from dynspec.formats.petab.parameters import read_parameters
from dynspec.formats.petab.sheets import IDENTIFIER, Sheet
from dynspec.formats.sbml.content import Content, Quantity
from dynspec.formats.sbml.mathml import Translator, located
from dynspec.formats.sbml.reader import SbmlModel
from dynspec.formats.sbml.source import Element
from dynspec.formats.tables import Table
from dynspec.problem import TIME, Experiment, Expr, Location, Period, Problem, limits
from dynspec.problem.errors import Mistakes, suggest
from dynspec.problem.expressions import ZERO, as_number, symbol

# For each list: the keys that an entry must have (its id first), and those that it may have.
_KEYS = {
    "odes": ("stateId rightHandSide initialValue", ""),
    "parameters": (
        "parameterId",
        "parameterName nominalValue parameterScale lowerBound upperBound estimate parameterType "
        "objectivePriorType objectivePriorParameters initializationPriorType initializationPriorParameters",
    ),
    "assignments": ("assignmentId formula", ""),
    "functions": ("functionId arguments formula", ""),
    "observables": (
        "observableId observableFormula noiseFormula",
        "observableName observableTransformation noiseDistribution",
    ),
    "conditions": ("conditionId", "conditionName"),
    "time": ("variable", ""),
}
Sections = Mapping[str, list[Node]]


def read_yaml2sbml(files: Files, path: Path, document: Node) -> Problem:
    mistakes = Mistakes()
    sections = _sections(document, mistakes)
    mistakes.raise_if_any()
    content = _ModelReader(path.stem, sections, mistakes).read()
    estimated = [each for each in sections["parameters"] if _text(each, "estimate") not in ("", "0", "false")]
    sheets = {"parameter": _sheet(estimated, mistakes), "mapping": _sheet([], mistakes)}
    table = read_parameters(sheets["parameter"], 1)
    mistakes.raise_if_any()
    sbml = SbmlModel(content, ())
    names = Names(sbml, table, sheets)
    declared = read_observables(_sheet(sections["observables"], mistakes), names, 1)
    conditions = read_conditions(_sheet(sections["conditions"], mistakes), names, 1)
    timelines, _ = from_pairs(_sheet([], mistakes), conditions, names)
    mistakes.raise_if_any()
    observables = {name: each.observable for name, each in declared.items()}
    starts = {name: timeline[0][1] for name, timeline in timelines.items()}
    formulas = [formula for each in observables.values() for formula in each.formulas]
    formulas += [value for start in starts.values() for value in start.values()]
    sbml.require_values({*table, *set.intersection(*map(set, starts.values()))}, formulas)
    experiments = {
        name: Experiment((Period(0.0, sbml.changes(each, True)),)) for name, each in starts.items()
    }
    return Problem(path.stem, names.model, names.parameters, observables, experiments)


def _text(entry: Node, key: str) -> str:
    return str(entry.entries[key].value or "").strip() if key in entry.entries else ""


def _check_keys(
    node: Node, required: Collection[str], known: Collection[str] | None, mistakes: Mistakes
) -> None:
    for key, child in node.entries.items():
        if known is not None and key not in known:
            remedy = suggest(key, known, f"Use one of: {', '.join(known)}.")
            mistakes.add(f"unknown key '{key}' in a yaml2sbml file", child.named_at, remedy)
    for key in required:
        if key not in node.entries or node.entries[key].value in (None, []):
            mistakes.add(f"'{key}' is missing", node.at, "Add it, with a value.")


def _sections(document: Node, mistakes: Mistakes) -> Sections:
    _check_keys(document, ["odes"], _KEYS, mistakes)
    sections = {}
    for name, (required, optional) in _KEYS.items():
        node = document.entries.get(name, Node(None, document.at))
        sections[name] = node.value if isinstance(node.value, list) else [node] if node.value else []
        known = None if name == "conditions" else f"{required} {optional}".split()
        for entry in sections[name]:
            _check_keys(entry, required.split(), known, mistakes)
            for key, child in entry.entries.items():
                if isinstance(child.value, list | dict):
                    mistakes.add(f"'{key}' must be a number or text", child.at, "Write it on one line.")
    return sections


@dataclass(frozen=True)
class _Listed(Table):
    places: list[Location]

    def at(self, row: int | None = None) -> Location:
        return self.places[row or 0]


def _sheet(entries: list[Node], mistakes: Mistakes) -> Sheet:
    """A list of entries, as the PEtab table that yaml2sbml would make of it."""
    keys = dict.fromkeys(key for entry in entries for key in entry.entries)
    columns = {key: [_text(entry, key) for entry in entries] for key in keys}
    places = [entry.at for entry in entries]
    lines = [at.line or 0 for at in places]
    return Sheet(
        [_Listed(places[0].file, lines[0], columns, lines, " ", places)] if entries else [], mistakes
    )


class _ModelReader:
    def __init__(self, name: str, sections: Sections, mistakes: Mistakes) -> None:
        self.sections, self.mistakes, self.content = sections, mistakes, Content(name)
        # Told of the declared ids, libSBML's parser lets them win over `pi`, `time` and the like.
        self.document = libsbml.SBMLDocument(3, 2)
        self.declared = self.document.createModel()
        self.functions: dict[str, Element] = {}
        self.translate = Translator(self.functions, self.content.rate_of)

    def read(self) -> Content:
        content, sections = self.content, self.sections
        for entry in sections["time"]:
            content.symbols[self._declare(entry.entries["variable"])] = TIME
        values = _sheet(sections["parameters"], self.mistakes).numbers("nominalValue").tolist()
        for entry, value in zip(sections["parameters"], values, strict=True):
            self._add(entry.entries["parameterId"], value if _text(entry, "nominalValue") else None)
        states = {self._add(entry.entries["stateId"]): entry.entries for entry in sections["odes"]}
        rules = {self._add(entry.entries["assignmentId"]): entry.entries for entry in sections["assignments"]}
        for entry in sections["functions"]:
            self._add_function(entry)
        self.mistakes.raise_if_any()
        for name, keys in states.items():
            content.initial[name] = self._formula(keys["initialValue"], f"the initial value of '{name}'")
            content.rates[name] = self._formula(keys["rightHandSide"], f"the right-hand side of '{name}'")
        for name, keys in rules.items():
            content.assigned[name] = self._formula(keys["formula"], f"the formula of '{name}'")
        return content

    def _declare(self, node: Node, is_function: bool = False) -> str:
        id = str(node.value)
        if not IDENTIFIER.fullmatch(id):
            remedy = "Use letters, digits and underscores, and do not start with a digit."
            self.mistakes.add(f"'{id}' is not a valid id", node.at, remedy)
        elif id in self.content.symbols or id in self.functions:
            self.mistakes.add(f"the id '{id}' is repeated", node.at, "Rename one.")
        (self.declared.createFunctionDefinition() if is_function else self.declared.createParameter()).setId(
            id
        )
        return id

    def _add(self, node: Node, value: float | None = None) -> str:
        id = self._declare(node)
        name = self.content.new_name(id, node.at)
        self.content.symbols[id] = symbol(name)
        self.content.quantities[name] = Quantity("parameter", id, node.at, value, is_constant=False)
        return name

    def _add_function(self, entry: Node) -> None:
        id, body = self._declare(entry.entries["functionId"], is_function=True), entry.entries["formula"]
        text = f"lambda({_text(entry, 'arguments')}, {body.value})"
        self.functions[id] = self._parse(text, body.at, f"the function '{id}'")

    def _parse(self, text: str, at: Location, what: str) -> Element:
        if len(text) > limits.YAML2SBML_FORMULA_LENGTH:
            self.mistakes.add(
                f"{what} is longer than {limits.YAML2SBML_FORMULA_LENGTH:,} characters", at, "Split it up."
            )
            return None
        text = " ".join(text.split())
        if foreign := re.search(r"[^ -~]", text):  # libSBML would end the formula there, and say nothing
            remedy = "Use plain ASCII letters and signs, such as '-' and '*'."
            self.mistakes.add(f"{what} has the character {foreign[0]!r}", at, remedy)
            return None
        tree = libsbml.parseL3FormulaWithModel(text, self.declared)
        if tree is None:
            cause = libsbml.getLastParseL3Error().rpartition(":  ")[2].strip()
            self.mistakes.add(f"cannot read {what}: {cause}", at, "Use libSBML's notation; a power is '^'.")
        return tree

    def _formula(self, node: Node, what: str) -> Expr:
        tree = self._parse(str(node.value), node.at, what)
        if tree is not None:
            with located(self.mistakes, what, lambda: node.at):
                return as_number(self.translate(tree, self.content.symbols))
        return ZERO
