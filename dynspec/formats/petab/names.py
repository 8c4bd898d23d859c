"""What the ids in PEtab's tables refer to: the model, the parameter table and the mapping table."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import sympy

from dynspec.formats.formula import NAME, Scope, parse
from dynspec.formats.petab.sheets import IDENTIFIER, Sheet
from dynspec.formats.sbml.reader import SbmlModel
from dynspec.problem import TIME, Expr, Parameter, SpecError
from dynspec.problem.errors import bad_input, suggest
from dynspec.problem.expressions import ONE, names_in, number, symbol
from dynspec.problem.ordering import in_dependency_order

V1_PLACEHOLDER = re.compile(r"(observable|noise)Parameter([1-9][0-9]{0,3})_(\w+)")
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+([eE][+-]?\d+)?")


class Names:
    """The model joined with the parameter table. `parameters` and `model` are the Problem's."""

    def __init__(self, sbml: SbmlModel, table: Mapping[str, Parameter], sheets: Mapping[str, Sheet]) -> None:
        self.sbml, self.table, model = sbml, table, sbml.model
        self.in_model = {*sbml.parameters, *model.constants, *model.states, *model.definitions}
        self.in_model.update(sbml.scope_values)
        self.aliases = self._read_mapping(sheets["mapping"])
        self.given = self._given_by_table(sheets["parameter"])
        kept = {name: each for name, each in sbml.parameters.items() if name not in self.given}
        self.parameters = {**table, **kept}
        constants = {name: formula for name, formula in model.constants.items() if name not in self.given}
        constants |= {name: symbol(given) for name, given in self.given.items() if name != given}
        self.model = replace(model, constants=constants)
        values = {**sbml.scope_values, **{alias: self.value_of(name) for alias, name in self.aliases.items()}}
        values = {name: value for name, value in values.items() if name not in table}
        remedy = "Add it to the parameter table."
        self.scope = Scope({*self.in_model, *table}, values, petab=True, remedy=remedy)
        self._parsed: dict[str, Expr] = {}
        self._mentioned: set[str] = set()

    def value_of(self, model_id: str) -> Expr:
        return self.sbml.scope_values.get(model_id, symbol(model_id))

    def varies(self, formula: Expr) -> bool:
        """Whether it depends on a state."""
        return not formula.is_Number and not self.model.inputs_of([formula]).isdisjoint(self.model.states)

    def is_constant(self, formula: Expr) -> bool:
        return TIME.name not in self.model.inputs_of([formula]) and not self.varies(formula)

    @cached_property
    def behind_constants(self) -> dict[str, Expr]:
        """The model's constants and the initial formulas that they use, each after those that it uses."""
        formulas = {**self.model.definitions, **self.model.states, **self.model.constants}
        needed, waiting = set(), set(self.model.constants)
        while waiting:
            needed |= waiting
            waiting = names_in(*(formulas[name] for name in waiting)).intersection(formulas) - needed
        return in_dependency_order({name: each for name, each in formulas.items() if name in needed}, {})

    def formula(self, text: str, sheet: Sheet, row: int, what: str, scope: Scope | None = None) -> Expr:
        """A cell's formula. A wrong one is reported, and counts as 1."""
        if scope is None and text in self._parsed:
            return self._parsed[text]
        try:
            result = _plain_number(text)
            if _DECIMAL_COMMA.fullmatch(text):
                raise bad_input(
                    f"'{text}' has a comma", sheet.at(row), "Write a decimal point, or ';' in a list."
                )
            if result is None:
                self._mentioned.update(NAME.findall(text))
                result = parse(text, scope or self.scope, sheet.at(row), what)
        except SpecError as error:
            sheet.mistakes.absorb(error)
            result = ONE
        if result.has(sympy.oo, -sympy.oo) and result.is_number:
            sheet.report(row, f"{what} is infinite", "Write a finite number.")
        if scope is None:
            self._parsed[text] = result
        return result

    def mentioned_in_model(self) -> list[Expr]:
        """What the tables' formulas so far take from the model, apart from version 1's placeholders."""
        ids = {self.aliases.get(name, name) for name in self._mentioned if not V1_PLACEHOLDER.fullmatch(name)}
        return [self.value_of(name) for name in ids & self.in_model]

    def check_all_used(self, sheet: Sheet) -> None:
        """After the last formula. A misspelt id would leave the model's own value in force, unnoticed."""
        for row, name in sheet.ids("parameterId"):
            if name not in self._mentioned and self.aliases.get(name, name) not in self.in_model:
                remedy = suggest(name, self.sbml.parameters, "Remove the row.")
                sheet.report(row, f"'{name}' is neither in the model nor used in another table", remedy)

    def _read_mapping(self, sheet: Sheet) -> dict[str, str]:
        aliases, targets = {}, sheet.cells("modelEntityId")
        for row, alias in sheet.ids("petabEntityId"):
            target = targets[row]
            if target in ("", alias):  # an annotation
                continue
            # A reaction's local parameter is 'reaction.parameter' here, and has an underscore in the model.
            name = target if IDENTIFIER.fullmatch(target) else target.replace(".", "_")
            if name not in self.in_model:
                remedy = suggest(name, self.in_model, "Use an id of the model, or 'reaction.localParameter'.")
                sheet.report(row, f"the model has no '{target}'", remedy)
            elif name != target and f"{name}_" in self.in_model:
                sheet.report(row, f"'{target}' clashes with the model's '{name}'", "Rename one in the model.")
            elif alias in self.in_model and alias != name:
                sheet.report(
                    row, f"'{alias}' already means something else in the model", "Choose another id."
                )
            else:
                aliases[alias] = name
        return aliases

    def _given_by_table(self, sheet: Sheet) -> dict[str, str]:
        """The model's constants that the parameter table takes over, each with its id there."""
        given: dict[str, str] = {}
        for row, listed in sheet.ids("parameterId"):
            model_id = self.aliases.get(listed, listed)
            if model_id not in self.in_model:
                continue
            name = str(self.value_of(model_id))
            if name not in self.sbml.parameters and name not in self.sbml.model.constants:
                remedy = (
                    "Remove the row. To estimate an initial value, set it to a new parameter in a condition."
                )
                sheet.report(row, f"'{listed}' is not a constant of the model", remedy)
            elif given.setdefault(name, listed) != listed:
                sheet.report(row, f"'{listed}' and '{given[name]}' are the same parameter", "Keep one.")
        return given


def _plain_number(text: str) -> Expr | None:
    """Most cells are numbers, and need no parser."""
    try:
        value = float(text)
    except ValueError:
        return None
    return number(value) if math.isfinite(value) and "_" not in text else None
