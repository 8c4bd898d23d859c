"""PEtab's observable and measurement tables."""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace

import sympy

from dynspec.formats.export.conditions import fits_a_cell
from dynspec.formats.export.draft import Draft
from dynspec.formats.export.formulas import PETAB, Printer, number_text
from dynspec.formats.export.names import Names
from dynspec.formats.export.petab_noise import placeholders_by_part
from dynspec.formats.export.rewriting import (
    observables_as_definitions,
    overrides_filled_in,
    with_definitions,
)
from dynspec.formats.spreadsheets import bracketed, inert
from dynspec.problem import Experiment, Expr, Observable, Period, Problem
from dynspec.problem.errors import Mistakes, listing
from dynspec.problem.expressions import names_in, symbol
from dynspec.problem.rewriting import mapped, rewritten_observable

_PARTS = ("observable", "noise")
_SHAPES = ("normal", "laplace")
_ONLY_IN_SBML = (sympy.floor, sympy.ceiling, sympy.gamma)


def check_data(problem: Problem, mistakes: Mistakes) -> None:
    data = problem.measurements
    if not len(data):
        mistakes.add(f"PEtab needs measurements, and '{problem.name}' has none", remedy="Export to sbml.")
    for name, each in problem.observables.items():
        if each.noise and not each.noise.family.name.endswith(_SHAPES):
            message = f"PEtab cannot express the {each.noise.family.name} noise of '{name}'"
            mistakes.add(message, remedy="Use normal or laplace noise, or their log or log10 forms.")
    if censored := dict.fromkeys(data.observable[data.censoring != 0]):
        message = f"PEtab cannot express the censored values of {listing(censored)}"
        mistakes.add(message, remedy="Remove the values written with '<' or '>'.")
    if any(split.lower() not in ("", "train") for split in data.labels.get("split", ())):
        message = "PEtab cannot express the 'split' into training and held-out data"
        mistakes.add(
            message, remedy="Remove the held-out rows, or list the column under the data's 'ignore'."
        )


def with_plain_observables(problem: Problem, ids: Names) -> Problem:
    """Overrides are numbers or parameters. What has no noise, or no PEtab function, moves into the model."""
    unmeasured = [n for n, each in problem.observables.items() if not each.noise and not each.placeholders]
    problem = observables_as_definitions(problem, unmeasured, ids)
    problem = overrides_filled_in(problem, lambda name, placeholder, value: fits_a_cell(problem, value))
    moved: dict[Expr, Expr] = {}

    def plain(formula: Expr) -> Expr:
        for call in sympy.ordered(formula.atoms(*_ONLY_IN_SBML)):
            if call not in moved and names_in(call) <= {*ids, "time"}:
                moved[call] = symbol(ids.declare(f"{type(call).__name__}_value"))
        return formula.xreplace(moved)

    observables = {
        n: rewritten_observable(each, plain) for n, each in problem.observables.items() if each.noise
    }
    experiments = {
        name: Experiment(
            (each.periods[0], *(Period(p.start, mapped(p.changes, plain)) for p in each.periods[1:]))
        )
        for name, each in problem.experiments.items()
    }
    problem = replace(problem, observables=observables, experiments=experiments)
    return with_definitions(problem, {name.name: call for call, name in moved.items()})


def add_data_tables(
    draft: Draft, problem: Problem, ids: Names, experiment_cells: Mapping[str, dict[str, str]], version: int
) -> tuple[str, str]:
    """Returns the names of the observable and the measurement table."""
    own_ids = {name: ids.fresh(f"obs_{name}" if name in ids else name) for name in problem.observables}
    draft.note_renamed({f"observable {name}": new for name, new in own_ids.items() if name != new})
    slots = {name: placeholders_by_part(each) for name, each in problem.observables.items()}
    rows = [
        _observable_row(own_ids[name], each, slots[name], ids, version)
        for name, each in problem.observables.items()
    ]
    observables = draft.add_table("_observables.tsv", rows)
    data, text, rows = problem.measurements, Printer(PETAB, ids), []
    labels = {"replicateId" if name == "replicate" else name: column for name, column in data.labels.items()}
    for row, name in enumerate(data.observable):
        given = dict(zip(problem.observables[name].placeholders, data.overrides[row], strict=True))
        cells = {"observableId": own_ids[name], **experiment_cells[data.experiment[row]]}
        cells |= {"time": number_text(data.time[row]), "measurement": number_text(data.value[row])}
        for part, names in zip(_PARTS, slots[name], strict=True):
            cells[f"{part}Parameters"] = ";".join(cell_text(given[each], text) for each in names)
        rows.append(cells | {label: inert(column[row]) for label, column in labels.items()})
    return observables, draft.add_table("_measurements.tsv", rows)


def cell_text(value: Expr, text: Printer) -> str:
    return number_text(value) if value.is_Number else bracketed(text(value))


def _observable_row(
    id: str, observable: Observable, slots: tuple[list[str], list[str]], ids: Names, version: int
) -> dict[str, str]:
    assert observable.noise is not None
    slot_ids = {
        name: f"{part}Parameter{number}_{id}"
        for part, names in zip(_PARTS, slots, strict=True)
        for number, name in enumerate(names, 1)
    }
    text, family = Printer(PETAB, ChainMap(slot_ids, ids)), observable.noise.family.name
    shape = next(each for each in _SHAPES if family.endswith(each))
    base, spread = family.removesuffix(shape), observable.noise.arguments[0]
    row = {
        "observableId": id,
        "observableFormula": bracketed(text(observable.formula)),
        "noiseFormula": bracketed(text(spread)),
    }
    if version == 1:
        return row | {"observableTransformation": base or "lin", "noiseDistribution": shape}
    row["noiseDistribution"] = f"log-{shape}" if base else shape
    return row | {
        f"{part}Placeholders": ";".join(slot_ids[name] for name in names)
        for part, names in zip(_PARTS, slots, strict=True)
    }
