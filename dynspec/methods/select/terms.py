"""Terms of a model that can be switched off, and what is left of it without them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import sympy

from dynspec.methods.base import Flaws
from dynspec.methods.shared.variants import Restriction, parameters_named, restricted, restriction_flaws
from dynspec.problem import Expr, Parameter, Problem
from dynspec.problem.errors import suggest
from dynspec.problem.expressions import ZERO, substitute, symbol
from dynspec.problem.rewriting import names_used, rewritten_model, rewritten_observable


@dataclass(frozen=True)
class Off:
    """What switches a term off. If it is empty, the term's name says."""

    fix: Mapping[str, float] = field(default_factory=dict)
    without: tuple[str, ...] = ()


def resolved(name: str, off: Off, problem: Problem) -> Off | None:
    """The part of it that changes this problem, if any does."""
    reactions = {each.name for each in problem.model.reactions}
    if off == Off():
        off = Off(without=(name,)) if name in reactions else Off({name: 0.0})
    fix = {
        each: value
        for each, value in off.fix.items()
        if any(problem.parameters[copy] != Parameter(value) for copy in parameters_named(problem, each))
    }
    off = Off(fix, tuple(each for each in off.without if each in reactions))
    return None if off == Off() else off


def term_flaws(terms: Mapping[str, Off], problems: Sequence[Problem]) -> Flaws:
    """Among variants, a name has to be known to only one."""
    reactions = {each.name for problem in problems for each in problem.model.reactions}
    for name, off in terms.items():
        is_parameter = any(parameters_named(problem, name) for problem in problems)
        stated = Restriction(fix=dict(off.fix), without=list(off.without))
        each_ones = [{keys: rest for keys, *rest in restriction_flaws(stated, each)} for each in problems]
        if unknown := [keys for keys in each_ones[0] if all(keys in each for each in each_ones)]:
            yield from ((("terms", name, *keys), *each_ones[0][keys]) for keys in unknown)  # type: ignore[misc]
        elif off == Off() and is_parameter and name in reactions:
            remedy = f"Write '{name}: 0' or '{name}: {{without: {name}}}'."
            yield ("terms", name), f"'{name}' is both a parameter and a reaction", remedy
        elif off == Off() and not is_parameter and name not in reactions:
            known = [*reactions, *(each for problem in problems for each in problem.parameters)]
            remedy = suggest(name, known, "Say what switches it off, with 'fix' or 'without'.")
            yield ("terms", name), f"'{name}' is neither a parameter nor a reaction", remedy
        elif not any(resolved(name, off, problem) for problem in problems):
            yield ("terms", name), f"'{name}' is switched off already", "Give its parameter bounds."


def usual_terms(problem: Problem) -> dict[str, Off]:
    """The reactions, and the coefficients in `odes`, that an estimated parameter scales."""

    def estimates(formulas: Iterable[Expr]) -> list[str]:
        names = _factors(problem, formulas)
        return [n for n in names if not problem.estimated.keys().isdisjoint(parameters_named(problem, n))]

    names = [each.name for each in problem.model.reactions]
    reactions = {
        each.name: Off(without=(each.name,))
        for each in problem.model.reactions
        if estimates([each.rate]) and not (each.name.endswith("_reverse") and each.name[:-8] in names)
    }
    return {name: Off({name: 0.0}) for name in estimates(problem.model.odes.values())} | reactions


def _factors(problem: Problem, formulas: Iterable[Expr]) -> list[str]:
    """The names that multiply some summand of the formulas, as V does in V * S / (K + S), and K does not."""
    seen: dict[Expr, None] = {}
    waiting = list(formulas)[::-1]
    while waiting:
        if (formula := waiting.pop()) not in seen:
            seen[formula] = None
            if isinstance(formula, sympy.Add | sympy.Mul):
                waiting += formula.args[::-1]
            elif formula.is_Symbol and formula.name in problem.model.definitions:
                waiting.append(problem.model.definitions[formula.name])
    return [each.name for each in seen if each.is_Symbol]


def rate_constants(problem: Problem, reactions: Iterable[str]) -> set[str]:
    """The parameters that stop these reactions if they are all 0."""
    gone = {each for name in reactions for each in (name, f"{name}_reverse")}
    rates = [each.rate for each in problem.model.reactions if each.name in gone]
    return {each for name in _factors(problem, rates) for each in parameters_named(problem, name)}


def switched_off(problem: Problem, off: Off) -> Problem:
    """Parameters that only the missing terms used are no longer estimated."""
    if off == Off():
        return problem
    smaller = restricted(problem, off.fix, off.without)
    zeros = [name for name, value in off.fix.items() if value == 0]
    vanished = (_in_use(problem, ()) - _in_use(smaller, zeros)) & smaller.estimated.keys()
    stopping = rate_constants(problem, off.without)
    return restricted(
        smaller, {name: 0.0 if name in stopping else smaller.parameters[name].nominal for name in vanished}
    )


def acting(problem: Problem) -> set[str]:
    """The names that the measured observables and the equations use."""
    measured = {name: problem.observables[name] for name in set(problem.measurements.observable)}
    return _in_use(replace(problem, observables=measured), ())


def _in_use(problem: Problem, zeros: Iterable[str]) -> set[str]:
    changed = {name for each in problem.experiments.values() for p in each.periods for name in p.changes}
    values = {name: ZERO for name in zeros if name not in changed}

    def rewrite(formula: Expr) -> Expr:
        try:
            result = substitute(formula, values)
        except (TypeError, ValueError):  # SymPy refuses to compare what has become undefined
            return formula
        return formula if result.has(sympy.nan, sympy.zoo) else result

    model = rewritten_model(problem.model, rewrite)
    observables = {name: rewritten_observable(each, rewrite) for name, each in problem.observables.items()}
    bare = replace(problem, model=replace(model, definitions={}, aliases={}), observables=observables)
    return model.inputs_of(map(symbol, names_used(bare)))
