"""One experiment of a problem as a self-contained SBML model."""

import math
from dataclasses import replace

from dynspec.formats.export import periods
from dynspec.formats.export.draft import Draft
from dynspec.formats.export.period_events import with_events_for
from dynspec.formats.export.rewriting import observables_as_definitions
from dynspec.formats.export.sbml import sbml_ids, sbml_text
from dynspec.problem import Problem
from dynspec.problem.errors import bad_input, listing
from dynspec.problem.expressions import names_in


def write_sbml(draft: Draft, problem: Problem) -> None:
    name = _only_experiment(problem)
    ids = sbml_ids(problem.model, problem.parameters)
    draft.note_renamed(ids)
    draft.note_solver(problem, "SBML")
    if len(problem.measurements) or problem.estimated:
        draft.notes.append(
            "SBML holds the model at its nominal values. PEtab also holds data, noise and priors."
        )
    problem = periods.simplified(problem, ids)
    if start := problem.experiments[name].start:
        draft.notes.append(
            f"SBML starts at time 0, so its times count from the start, which is time {start:g}."
        )
        problem = periods.starting_at_zero(problem, ids)
    per_row = [n for n, each in problem.observables.items() if names_in(each.formula) & {*each.placeholders}]
    draft.note_names("These observables need values from the data, and are not in the model", per_row)
    problem = observables_as_definitions(problem, [n for n in problem.observables if n not in per_row], ids)
    first, *later = problem.experiments[name].periods
    model = with_events_for(problem, {name: later}, {})
    states, constants = (
        {each: first.changes.get(each, formula) for each, formula in group.items()}
        for group in (model.states, model.constants)
    )
    model = replace(model, states=states, constants=constants)
    draft.files[f"{draft.stem}.xml"] = sbml_text(model, problem.parameters, ids, problem.name, plain=())


def _only_experiment(problem: Problem) -> str:
    if len(problem.experiments) > 1:
        remedy = f"Choose one with --experiment ({listing(problem.experiments)}), or export to petab."
        raise bad_input(f"SBML cannot express the {len(problem.experiments)} experiments", remedy=remedy)
    ((name, experiment),) = problem.experiments.items()
    if experiment.periods[0].start == -math.inf:
        raise bad_input(f"SBML cannot express the pre-equilibration of '{name}'", remedy="Export to petab.")
    return name
