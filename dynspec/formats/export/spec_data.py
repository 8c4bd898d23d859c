"""A spec's observables, and its table of measurements."""

import re
from collections import ChainMap, defaultdict
from typing import Any

from dynspec.formats.export.draft import Draft
from dynspec.formats.export.formulas import DYNSPEC, Printer, number_text
from dynspec.formats.export.names import Names
from dynspec.formats.export.rewriting import overrides_filled_in
from dynspec.formats.export.yaml_text import Inline
from dynspec.formats.formula import NAME
from dynspec.formats.spreadsheets import bracketed, inert
from dynspec.formats.tables import is_missing
from dynspec.problem import Observable, Problem
from dynspec.problem.expressions import names_in, symbol

_COLUMNS = re.compile("time|t|experiment|observable|value|measurement|replicate|cell|split", re.IGNORECASE)


def add_observables(draft: Draft, problem: Problem, ids: Names) -> tuple[dict[str, Any], str]:
    """Returns the `observables` section and the name of the table."""
    problem = _with_varying_overrides_only(problem)
    columns: dict[str, str] = {}  # observables share the columns for their placeholders
    section, own_ids, slots = {}, {}, {}
    for name, each in problem.observables.items():
        stems = {slot: slot.removesuffix(f"_{name}") for slot in each.placeholders}
        stems = stems if len({*stems.values()}) == len(stems) else {slot: slot for slot in stems}
        for stem in stems.values():
            if stem not in columns:
                columns[stem] = ids.fresh(f"row_{stem}" if _COLUMNS.fullmatch(stem) else stem)
        slots[name] = {slot: columns[stem] for slot, stem in stems.items()}
        # In its noise an observable's name means the observable, so it must not hide another name there.
        hides = each.formula != symbol(name) and name in names_in(*each.formulas[1:])
        own_ids[name] = ids.fresh(name) if hides or not NAME.fullmatch(name) else name
        section[own_ids[name]] = _entry(each, Printer(DYNSPEC, ChainMap(slots[name], ids)), slots[name])
    draft.note_renamed({f"observable {name}": new for name, new in own_ids.items() if name != new})
    data, text, rows = problem.measurements, Printer(DYNSPEC, ids), []
    if not len(data):
        shown = (ids[name] for name in problem.model.outputs or () if name in problem.model.definitions)
        return {name: name for name in shown} | section, ""
    for row, name in enumerate(data.observable):
        cells = {
            "experiment": inert(data.experiment[row]) if len(problem.experiments) > 1 else "",
            "time": number_text(data.time[row]),
            "observable": own_ids[name],
            "value": ("", ">", "<")[data.censoring[row]] + number_text(data.value[row]),
        }
        for column, value in zip(slots[name].values(), map(text, data.overrides[row]), strict=True):
            cells[column] = f"({value})" if is_missing(value) else bracketed(value)
        rows.append(cells | {label: inert(column[row]) for label, column in data.labels.items()})
    return section, draft.add_table(".csv", rows)


def _with_varying_overrides_only(problem: Problem) -> Problem:
    """An override that is the same in every row reads better in the formula."""
    data, seen = problem.measurements, defaultdict(set)
    for name, overrides in zip(data.observable, data.overrides, strict=True):
        for slot, value in zip(problem.observables[name].placeholders, overrides, strict=True):
            seen[name, slot].add(value)
    return overrides_filled_in(problem, lambda name, slot, _: len(seen[name, slot]) > 1)


def _entry(observable: Observable, text: Printer, slots: dict[str, str]) -> Inline | str:
    entry = Inline(formula=text(observable.formula))
    if noise := observable.noise:
        arguments = f"({', '.join(map(text, noise.arguments))})" if noise.arguments else ""
        entry["noise"] = noise.family.name + arguments
    if slots:
        entry["per_row"] = tuple(slots.values())
    return entry if len(entry) > 1 else entry["formula"]
