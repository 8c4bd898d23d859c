"""A problem as PEtab, version 1 or 2."""

import math
from dataclasses import replace

from dynspec.formats.export import periods
from dynspec.formats.export.conditions import as_conditions
from dynspec.formats.export.draft import Draft
from dynspec.formats.export.formulas import PETAB, Printer, number_text
from dynspec.formats.export.names import Names, declared
from dynspec.formats.export.petab_noise import with_natural_logarithms, with_unmistakable_spreads
from dynspec.formats.export.petab_observables import (
    add_data_tables,
    cell_text,
    check_data,
    with_plain_observables,
)
from dynspec.formats.export.petab_parameters import add_parameter_table
from dynspec.formats.export.rewriting import model_formulas
from dynspec.formats.export.sbml import sbml_text
from dynspec.formats.export.yaml_text import yaml_text
from dynspec.formats.spreadsheets import bracketed
from dynspec.problem import Problem
from dynspec.problem.errors import Mistakes
from dynspec.problem.expressions import ZERO, names_in

_RESERVED = (
    "(?i:time|true|false|inf|infinity|nan|(arc)?(sin|cos|tan|cot|sec|csc)h?"
    "|abs|exp|ln|log|log2|log10|max|min|piecewise|pow|sign|sqrt|condition_?(id|name))"
    r"|(observable|noise)Parameter\d+_\w+"
    "|NA|NULL|null|None"  # which pandas reads as an empty cell
)
_LOST_IN_AMICI = "|[txpkhwy]"  # it renames these, and then misses them in the tables of version 1
Cells = dict[str, dict[str, str]]  # per experiment, how a measurement refers to it


def write_petab(draft: Draft, problem: Problem, version: int) -> None:
    mistakes = Mistakes()
    check_data(problem, mistakes)
    reserved = _RESERVED + _LOST_IN_AMICI * (version == 1)
    ids = Names([*declared(problem.model), *problem.parameters], reserved)
    draft.note_renamed(ids)
    draft.note_solver(problem, "PEtab")
    problem = _rewritten(draft, problem, ids, version)
    in_tables = _names_in_tables(problem)
    volumes = _volumes(problem) - in_tables - problem.estimated.keys()
    table = {n: p for n, p in problem.parameters.items() if n not in volumes and math.isfinite(p.nominal)}
    files = {
        "parameter": add_parameter_table(draft, {ids[n]: p for n, p in table.items()}, version, mistakes)
    }
    mistakes.raise_if_any()
    cells = (_add_conditions if version == 1 else _add_experiments)(draft, problem, ids, files)
    files["observable"], files["measurement"] = add_data_tables(draft, problem, ids, cells, version)

    outside = (in_tables - names_in(*model_formulas(problem.model))) & table.keys()
    in_model = {name: each for name, each in problem.parameters.items() if name not in outside}
    changed = periods.targets(problem)
    plain = {*changed, *periods.dependants(problem.model, changed, problem.model.constants), *table}
    model_file = f"{draft.stem}_model.xml"
    draft.files[model_file] = sbml_text(problem.model, in_model, ids, problem.name, plain)
    manifest = _manifest(files, model_file, ids.fresh("model"), version)
    draft.files = {f"{draft.stem}.yaml": yaml_text(manifest), **draft.files}


def _rewritten(draft: Draft, problem: Problem, ids: Names, version: int) -> Problem:
    problem = periods.simplified(problem, ids)
    if version == 1:
        if late := [name for name, each in problem.experiments.items() if each.start != 0]:
            draft.note_names("PEtab v1 starts at time 0, so times now count from the start of", late)
            problem = periods.starting_at_zero(problem, ids)
        problem = as_conditions(problem, ids)
    else:
        problem = with_natural_logarithms(problem)
    problem = with_unmistakable_spreads(with_plain_observables(problem, ids))
    # Tools take a changed quantity for a state only if it has a rate.
    model = problem.model
    still = {name: ZERO for name in periods.targets(problem) if model.terms.get(name) == []}
    return replace(problem, model=replace(model, odes={**model.odes, **still}))


def _names_in_tables(problem: Problem) -> set[str]:
    """Those that PEtab wants in the parameter table, if they are parameters."""
    changes = (f for each in problem.experiments.values() for p in each.periods for f in p.changes.values())
    formulas = (formula for each in problem.observables.values() for formula in each.formulas)
    overrides = {value for row in problem.measurements.overrides for value in row}
    return names_in(*changes, *overrides) | (names_in(*formulas) - _volumes(problem))


def _volumes(problem: Problem) -> set[str]:
    """The names that were compartments, among others that are no parameters."""
    aliases = problem.model.aliases
    return names_in(
        *(value for name, value in aliases.items() if name.startswith(("amount(", "concentration(")))
    )


def _experiment_ids(draft: Draft, problem: Problem, ids: Names) -> dict[str, str]:
    found = {name: ids.fresh(name) for name in problem.experiments}
    draft.note_renamed({f"experiment {name}": new for name, new in found.items() if name != new})
    return found


def _add_conditions(draft: Draft, problem: Problem, ids: Names, files: dict[str, str]) -> Cells:
    text, rows, cells = Printer(PETAB, ids), [], {}
    shared: dict[frozenset, str] = {}
    for name, id in _experiment_ids(draft, problem, ids).items():
        *before, during = (
            {ids[target]: cell_text(value, text) for target, value in period.changes.items()}
            for period in problem.experiments[name].periods
        )
        cells[name] = {"simulationConditionId": id}
        for row in before:
            if (key := frozenset(row.items())) not in shared:
                shared[key] = ids.fresh(f"{id}_before")
                rows.append({"conditionId": shared[key], **row})
            cells[name]["preequilibrationConditionId"] = shared[key]
        rows.append({"conditionId": id, **during})
    empty = {column: "NaN" for row in rows for column in row}
    files["condition"] = draft.add_table("_conditions.tsv", [empty | row for row in rows])
    return cells


def _add_experiments(draft: Draft, problem: Problem, ids: Names, files: dict[str, str]) -> Cells:
    text, rows, changes = Printer(PETAB, ids), [], []
    shared: dict[frozenset, str] = {frozenset(): ""}
    experiment_ids = _experiment_ids(draft, problem, ids)
    for name, id in experiment_ids.items():
        for number, period in enumerate(problem.experiments[name].periods, 1):
            if (key := frozenset(period.changes.items())) not in shared:
                shared[key] = ids.fresh(f"{id}_before" if period.start == -math.inf else f"{id}_{number}")
                changes += [
                    {
                        "conditionId": shared[key],
                        "targetId": ids[target],
                        "targetValue": bracketed(text(value)),
                    }
                    for target, value in period.changes.items()
                ]
            rows.append({"experimentId": id, "time": number_text(period.start), "conditionId": shared[key]})
    files["experiment"] = draft.add_table("_experiments.tsv", rows, ["experimentId", "time", "conditionId"])
    if changes:
        files["condition"] = draft.add_table("_conditions.tsv", changes)
    return {name: {"experimentId": id} for name, id in experiment_ids.items()}


def _manifest(files: dict[str, str], model_file: str, model_id: str, version: int) -> dict:
    lists = {f"{kind}_files": (name,) for kind, name in files.items()}
    if version == 2:
        model = {model_id: {"location": model_file, "language": "sbml"}}
        return {"format_version": "2.0.0", "model_files": model, **lists}
    del lists["parameter_files"]
    problem = {"sbml_files": (model_file,), **lists}
    return {"format_version": "1", "parameter_file": files["parameter"], "problems": [problem]}
