"""Turn algebraic rules into assignment rules, where SymPy can solve them."""

import graphlib
import math
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import scipy
import sympy
from sympy.functions.elementary.trigonometric import TrigonometricFunction

from dynspec.formats.functions import BUILT_IN
from dynspec.formats.sbml.content import Content
from dynspec.problem import TIME, Expr, Location, SpecError, limits
from dynspec.problem.errors import bad_input, listing
from dynspec.problem.expressions import ZERO, names_in, substitute, symbol
from dynspec.problem.ordering import in_dependency_order

_REWRITE = "Write it as an assignment rule."
Solution = dict[str, Expr]


class _OutOfTime(BaseException):
    """Not an Exception, which SymPy might catch."""


def solve_algebraic_rules(content: Content) -> None:
    """Adds to `content.assigned`."""
    changed = {name for each in content.reactions for name in (*each.reactants, *each.products)}
    changed.update(content.assigned, content.rates, *(event.assignments for event in content.events))
    free = {name for name, each in content.quantities.items() if not each.is_constant} - changed
    through: dict[str, Expr] = {}  # the definitions that hide a free quantity, written out
    for name, formula in in_dependency_order(content.definitions, content.places).items():
        if any(used in free or used in through for used in names_in(formula)):
            through[name] = substitute(formula, through)
    equations = [substitute(formula, through) for formula, _ in content.algebraic]
    places = [at for _, at in content.algebraic]
    unknowns = _match(content, [names_in(equation) & free for equation in equations], places)
    deadline = time.thread_time() + limits.ALGEBRAIC_SECONDS
    for block in _blocks(equations, unknowns):
        names, at = [unknowns[i] for i in block], places[block[0]]
        try:
            with _until(deadline):
                solutions = _solve([equations[i] for i in block], names)
                is_periodic = any(
                    not names_in(part).isdisjoint(names)
                    for i in block
                    for part in equations[i].atoms(TrigonometricFunction)
                )
                solution = _choose(content, solutions, is_periodic, at) if solutions else None
        except _OutOfTime:
            solution = None
        if solution is None or not all(map(_is_computable, solution.values())):
            raise bad_input(f"this algebraic rule cannot be solved for {_quoted(names)}", at, _REWRITE)
        content.assigned.update(solution)
        content.places.update(dict.fromkeys(solution, at))
        for name in solution:
            content.initial.pop(name, None)


def _quoted(names: Sequence[str]) -> str:
    return listing(f"'{name}'" for name in names)


def _match(content: Content, candidates: list[set[str]], places: list[Location]) -> list[str]:
    """The quantity that each rule determines: if there is a choice, one without a value, and no boundary."""
    names = sorted(set().union(*candidates))
    column = {name: j for j, name in enumerate(names)}
    costs = np.zeros((len(candidates), len(names)))
    for i, each in enumerate(candidates):
        for name in each:
            has_value = content.quantities[name].value is not None or name in content.initial
            costs[i, column[name]] = 1 + 2 * has_value + content.quantities[name].is_boundary
    unmatched = np.flatnonzero(
        scipy.sparse.csgraph.maximum_bipartite_matching(scipy.sparse.csr_array(costs), "column") < 0
    )
    if len(unmatched):
        remedy = 'Remove it, or declare what it determines constant="false" and give that no other rule.'
        raise bad_input("this algebraic rule has nothing left to determine", places[unmatched[0]], remedy)
    chosen = [
        names[j]
        for j in scipy.sparse.csgraph.min_weight_full_bipartite_matching(scipy.sparse.csr_array(costs))[1]
    ]
    for i, each in enumerate(candidates):
        rivals = [n for n in each.difference(chosen) if costs[i, column[n]] <= costs[i, column[chosen[i]]]]
        if rivals:
            message = f"this algebraic rule could determine any of {_quoted(sorted([chosen[i], *rivals]))}"
            raise bad_input(message, places[i], 'Declare all but one of them constant="true".')
    return chosen


def _blocks(equations: Sequence[Expr], unknowns: Sequence[str]) -> list[list[int]]:
    """The groups of rules that must be solved together, each after those that it uses."""
    uses = np.array([[name in used for name in unknowns] for used in map(names_in, equations)])
    count, group = scipy.sparse.csgraph.connected_components(
        scipy.sparse.csr_array(uses), connection="strong"
    )
    needs = {k: set(group[uses[group == k].any(axis=0)]) - {k} for k in range(count)}
    return [np.flatnonzero(group == k).tolist() for k in graphlib.TopologicalSorter(needs).static_order()]


@contextmanager
def _until(deadline: float) -> Iterator[None]:
    """A trace function can stop SymPy in any thread and on any platform, which a signal cannot."""

    def check(*_: Any) -> None:
        if time.thread_time() > deadline:
            raise _OutOfTime

    previous = sys.gettrace()
    sys.settrace(check)
    try:
        yield
    finally:
        sys.settrace(previous)


def _solve(equations: Sequence[Expr], names: Sequence[str]) -> list[Solution]:
    """SymPy sees a plain symbol in place of each part without an unknown, which keeps it quick."""
    unknowns = [symbol(name) for name in names]
    masks: dict[Expr, Expr] = {}

    def mask(part: Expr) -> Expr:
        if part.is_Rational or part in unknowns:
            return part
        if not part.has_free(*unknowns):
            return masks.setdefault(part, sympy.Dummy())
        if part.is_Add or part.is_Mul:
            known, rest = part.as_independent(*unknowns, as_Add=part.is_Add)
            return part.func(mask(known), *map(mask, part.func.make_args(rest)))
        return part if part.is_Piecewise else part.func(*map(mask, part.args))

    try:
        found = sympy.solve(list(map(mask, equations)), unknowns, dict=True, simplify=False)
    except (NotImplementedError, TypeError, ValueError, RecursionError, sympy.PolynomialError):
        return []
    unmask = {dummy: part for part, dummy in masks.items()}
    complete = [each for each in found if len(each) == len(unknowns)]
    return [{name: each[symbol(name)].xreplace(unmask) for name in names} for each in complete]


def _is_computable(formula: Expr) -> bool:
    functions = {type(call).__name__ for call in formula.atoms(sympy.Function)}
    known = functions <= {*BUILT_IN, "Piecewise", "Abs", "gamma"}
    return known and not formula.has(sympy.I, sympy.zoo, sympy.CRootOf)


def _choose(content: Content, solutions: list[Solution], is_periodic: bool, at: Location) -> Solution | None:
    """The root that starts nearest the stated values or, without those, the one that is not negative."""
    if len(solutions) == 1 and not is_periodic:
        return solutions[0]
    start = _start_values(content)
    stated = np.array([_evaluate(symbol(name), start) for name in solutions[0]])
    roots = np.array([[_evaluate(formula, start) for formula in each.values()] for each in solutions])
    if np.isnan(stated).any():
        distance = np.where((roots >= 0).all(axis=1), 0.0, np.inf)
    else:
        distance = np.nan_to_num(np.abs(roots - stated).sum(axis=1), nan=np.inf)
    best = int(np.argmin(distance))
    is_clear = np.isfinite(distance[best]) and np.isclose(distance, distance[best], 1e-9, 0).sum() == 1
    # SymPy lists the roots of one period only.
    if is_clear and (not is_periodic or np.allclose(roots[best], stated, 1e-3, 1e-6)):
        return solutions[best]
    raise _ambiguous(list(solutions[0]), at)


def _ambiguous(names: Sequence[str], at: Location) -> SpecError:
    message = f"this algebraic rule has several solutions for {_quoted(names)}"
    return bad_input(
        message, at, "Give an initial value that satisfies it, or write it as an assignment rule."
    )


def _start_values(content: Content) -> dict[str, Expr]:
    formulas = {
        name: each.stated_value(not each.is_concentration) for name, each in content.quantities.items()
    }
    values = {TIME.name: ZERO}
    for name, formula in in_dependency_order(
        formulas | content.initial | content.definitions, content.places
    ).items():
        value = _evaluate(formula, values)
        if not math.isnan(value):
            values[name] = sympy.Float(value)
    return values


def _evaluate(formula: Expr, values: Mapping[str, Expr]) -> float:
    """NaN unless it is a real number."""
    try:
        value = complex(substitute(formula, values))
    except (TypeError, ValueError, ArithmeticError):
        return math.nan
    return value.real if abs(value.imag) <= 1e-9 * abs(value.real) else math.nan
