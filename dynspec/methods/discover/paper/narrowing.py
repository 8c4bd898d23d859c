"""The libraries to select among: the whole, and parts with some degrees or with one kind of Hill function."""

import itertools
from collections.abc import Mapping, Sequence

from dynspec.methods.discover.paper.field import Field
from dynspec.methods.shared.library import Term
from dynspec.problem import Expr
from dynspec.problem.expressions import names_in

Degrees = tuple[int, int]  # of a term's numerator and denominator


def libraries(field: Field, stated: Sequence[Mapping[str, Sequence[Term]]] = ()) -> list[frozenset[int]]:
    """Sets of columns: those of the stated parts, or else our own. Each has a blind field's known terms."""
    withheld = {field.column_of[term] for terms in field.withheld.values() for term in terms}
    formulas = [{field.formula(term) for terms in part.values() for term in terms} for part in stated]
    parts = [{column for each, column in field.columns.items() if each in own} for own in formulas]
    return list(dict.fromkeys(frozenset(withheld | part) for part in parts or _derived(field)))


def _derived(field: Field) -> list[set[int]]:
    """A term that is neither a polynomial nor a ratio of two is in all of them."""
    degrees = [_degrees(formula, field.states) for formula in field.columns]
    always = {column for column, each in enumerate(degrees) if each is None}
    polynomials = {column: each[0] for column, each in enumerate(degrees) if each and not each[1]}
    ratios = {column: each for column, each in enumerate(degrees) if each and each[1]}
    by_degree = [
        {column for column, degree in polynomials.items() if low <= degree <= high}
        for high in sorted(set(polynomials.values()) - {0})
        for low in (0, 2)
    ]
    by_kind = [{c for c, each in ratios.items() if each == kind} for kind in sorted(set(ratios.values()))]
    repressing = {column for column, (top, _) in ratios.items() if not top}
    by_kind += [repressing, ratios.keys() - repressing, set(ratios)]
    choices = ([each for each in parts if each] for parts in (by_degree, by_kind))
    pairs = itertools.product(next(choices) or [set(polynomials)], next(choices) or [set()])
    return [always | first | second for first, second in pairs]


def _degrees(formula: Expr, states: Sequence[str]) -> Degrees | None:
    top, bottom = (_degree(part, states) for part in formula.as_numer_denom())
    return None if top is None or bottom is None else (top, bottom)


def _degree(part: Expr, states: Sequence[str]) -> int | None:
    """Of a polynomial, without multiplying it out."""
    if names_in(part).isdisjoint(states):
        return 0
    if part.is_Symbol:
        return 1
    inner = [_degree(each, states) for each in part.args]
    degrees = [each for each in inner if each is not None]
    if len(degrees) < len(inner):
        return None
    if part.is_Pow and part.exp.is_Integer and part.exp > 0:
        return degrees[0] * int(part.exp)
    return max(degrees) if part.is_Add else sum(degrees) if part.is_Mul else None
