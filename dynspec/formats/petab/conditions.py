"""The condition table: wide in version 1, long in version 2."""

from dynspec.formats.petab.names import Names
from dynspec.formats.petab.sheets import Sheet
from dynspec.formats.tables import is_missing
from dynspec.problem import Expr, Location, SpecError
from dynspec.problem.errors import Mistakes, suggest
from dynspec.problem.expressions import ONE

Condition = dict[str, Expr]  # the new value for each id of the model


def read_conditions(sheet: Sheet, names: Names, version: int) -> dict[str, Condition]:
    return _wide(sheet, names) if version == 1 else _long(sheet, names)


def _wide(sheet: Sheet, names: Names) -> dict[str, Condition]:
    by_row: list[Condition] = []
    for table in sheet.tables:
        first = len(by_row)
        by_row += [{} for _ in range(len(table))]
        labels, header_at = (table.find("conditionId"), table.find("conditionName")), table.at()
        for header in (header for header in table.columns if header not in labels):
            target = _target(header, names, header_at, sheet.mistakes)
            for row, cell in enumerate(table.formulas(header), first):
                if is_missing(cell) and names.scope.lookup(cell) is None:
                    continue
                by_row[row][target] = names.formula(cell, sheet, row, f"the value of '{header}'")
    return {name: by_row[row] for row, name in sheet.ids("conditionId")}


def _long(sheet: Sheet, names: Names) -> dict[str, Condition]:
    conditions: dict[str, Condition] = {}
    targets, values = sheet.cells("targetId"), sheet.cells("targetValue")
    for row, name in sheet.ids("conditionId", unique=False):
        condition, spelled = conditions.setdefault(name, {}), targets[row]
        if not spelled or not values[row]:
            if spelled or values[row]:
                sheet.report(row, "a change needs a targetId and a targetValue", "Fill in both.")
            continue
        target = _target(spelled, names, sheet.at(row), sheet.mistakes)
        if target in condition:
            sheet.report(row, f"the condition '{name}' sets '{spelled}' twice", "Keep one.")
        condition[target] = names.formula(values[row], sheet, row, f"the value of '{spelled}'")
    return conditions


def _target(spelled: str, names: Names, at: Location, mistakes: Mistakes) -> str:
    target = names.aliases.get(spelled, spelled)
    if spelled in names.table or str(names.value_of(target)) in names.given:
        remedy = "Remove it from one. To estimate it in a condition, set it to a new parameter there."
        mistakes.add(f"'{spelled}' is set by both a condition and the parameter table", at, remedy)
    elif target not in names.in_model:
        remedy = suggest(spelled, names.in_model, "Use the id of a parameter, species or compartment.")
        mistakes.add(f"a condition sets '{spelled}', which is not in the model", at, remedy)
    elif not names.value_of(target).is_Number:  # a fixed stoichiometry, which the reader makes a state
        try:
            names.sbml.changes({target: ONE}, initial=True)
        except SpecError as error:
            mistakes.add(error.mistakes[0].message, at, error.mistakes[0].remedy)
    return target
