"""A problem in the names that its author wrote, without those that reading it added. For display, never to solve."""

from collections.abc import Mapping
from dataclasses import replace

from dynspec.problem.expressions import TIME, ZERO, Expr, names_in, substitute, symbol
from dynspec.problem.problem import Experiment, Period, Problem
from dynspec.problem.rewriting import rewritten_model, rewritten_observable

_INPUT_PARTS = ("level", "slope", "since")


def current_values(problem: Problem) -> dict[str, str]:
    """Each constant that `with_declared_values` has added, with the parameter that it stands for."""
    model = problem.model
    return {
        str(alias): name
        for name, alias in model.aliases.items()
        if name in problem.parameters and alias.is_Symbol and model.constants.get(str(alias)) == symbol(name)
    }


def as_written(problem: Problem) -> Problem:
    """A change of a parameter to itself restores its given value. An input is set to its formula from each knot on."""
    current, inputs = current_values(problem), _inputs(problem)
    if not current and not inputs:
        return problem
    values = {added: symbol(name) for added, name in current.items()}
    parts = {part: name for name, formula in inputs.items() for part in names_in(formula) - {TIME.name}}

    def rewrite(formula: Expr) -> Expr:
        return substitute(formula, values)

    def period(old: Period) -> Period:
        changes = {current.get(n, n): rewrite(value) for n, value in old.changes.items() if n not in parts}
        moved = dict.fromkeys(parts[name] for name in old.changes if name in parts)
        return Period(old.start, changes | {name: substitute(inputs[name], old.changes) for name in moved})

    model = rewritten_model(problem.model, rewrite)
    return replace(
        problem,
        model=replace(
            model,
            constants={n: f for n, f in model.constants.items() if n not in current and n not in parts},
            definitions={name: f for name, f in model.definitions.items() if name not in inputs},
        ),
        observables={name: rewritten_observable(each, rewrite) for name, each in problem.observables.items()},
        experiments={n: Experiment(tuple(map(period, e.periods))) for n, e in problem.experiments.items()},
    )


def _inputs(problem: Problem) -> Mapping[str, Expr]:
    """The definitions that interpolate a table."""
    model, firsts = problem.model, [each.periods[0].changes for each in problem.experiments.values()]

    def is_part(name: str, of: str) -> bool:
        is_named = name.rstrip("_") in (f"{of}_{part}" for part in _INPUT_PARTS)
        return is_named and model.constants.get(name) == ZERO and all(name in each for each in firsts)

    return {
        name: formula
        for name, formula in model.definitions.items()
        if (used := names_in(formula) - {TIME.name}) and all(is_part(each, name) for each in used)
    }
