"""A SymPy formula as the plain operations that every target has, in the order a person would write them."""

from dataclasses import dataclass
from functools import reduce

import sympy
from sympy.core.relational import Relational

from dynspec.problem import Expr
from dynspec.problem.errors import SpecError, bad_input


@dataclass(frozen=True)
class Operation:
    """`+`, `*`, `and` and `or` take any number of operands; `negate` is the unary minus."""

    name: str
    operands: tuple["Term", ...] = ()


Term = Operation | str | float  # a string is a name

_RENAMED = {"Abs": "abs", "log": "ln", "Max": "max", "Min": "min", "And": "and", "Or": "or", "Not": "not"}
_MOST_RELATIONS = 16  # beyond which the search for a gap between cases may take long
_CONSTANTS = {sympy.true: "true", sympy.false: "false", sympy.pi: "pi"}


def _operation(name: str, *operands: Term) -> Operation:
    return Operation(name, operands)


def missing_function(name: str, target: str) -> SpecError:
    remedy = "Rewrite the formulas that use it, or export to another format."
    return bad_input(f"{target} cannot express the function '{name}'", remedy=remedy)


def operations(formula: Expr) -> Term:
    if formula.is_Symbol:
        return formula.name
    if formula.is_Atom and formula in _CONSTANTS:
        return _operation(_CONSTANTS[formula])
    if formula.is_Add:
        return _sum(formula)
    if formula.is_Mul or (formula.is_Pow and _is_negative(formula.exp)) or _is_fraction(formula):
        return _product(formula)
    if formula.is_Atom:
        value = float(formula) if formula.is_extended_real else float("nan")
        return _operation("negate", -value) if value < 0 else value
    if formula.is_Pow:
        return _power(formula.base, formula.exp)
    if isinstance(formula, sympy.Piecewise):
        return _piecewise(formula)
    if isinstance(formula, sympy.gamma):
        return _operation("factorial", operations(formula.args[0] - 1))
    operands = [operations(argument) for argument in formula.args]
    if isinstance(formula, Relational):
        return _operation(formula.rel_op, *operands)
    return _function(type(formula).__name__, operands)


def _function(name: str, operands: list[Term]) -> Term:
    def either(condition: Term, then: Term, otherwise: Term) -> Term:
        unless = _operation("and", _operation("not", condition), otherwise)
        return _operation("or", _operation("and", condition, then), unless)

    match name:
        case "ITE":
            return either(*operands)
        case "Implies":
            return _operation("or", _operation("not", operands[0]), operands[1])
        case "Xor":
            return reduce(lambda a, b: either(a, _operation("not", b), b), operands)
    inverse = name.startswith(("asin", "acos", "atan", "acot", "asec", "acsc"))
    return _operation(f"arc{name[1:]}" if inverse else _RENAMED.get(name, name), *operands)


def _is_fraction(formula: Expr) -> bool:
    return bool(formula.is_Rational and formula.q != 1)


def _is_negative(formula: Expr) -> bool:
    """Whether it is written with a leading minus."""
    leading = formula.args[0] if formula.is_Mul else formula
    return bool(leading.is_Number and leading.is_extended_negative)


def _sum(formula: Expr) -> Term:
    terms = sorted(formula.args, key=lambda term: (_is_negative(term), term.is_Number))
    signed = [_operation("negate", operations(-t)) if _is_negative(t) else operations(t) for t in terms]
    return _operation("+", *signed)


def _product(formula: Expr) -> Term:
    above: list[Term] = []
    below: list[Term] = []
    negative = False
    for factor in sympy.Mul.make_args(formula):
        if factor.is_Number and _is_negative(factor):
            negative, factor = not negative, -factor
        if factor.is_Rational:
            above += [float(factor.p)] if factor.p != 1 else []
            below += [float(factor.q)] if factor.q != 1 else []
        elif factor.is_Pow and _is_negative(factor.exp):
            below.append(_power(factor.base, -factor.exp))
        else:
            above.append(operations(factor))
    result = _operation("/", _times(above), _times(below)) if below else _times(above)
    return _operation("negate", result) if negative else result


def _times(factors: list[Term]) -> Term:
    return _operation("*", *factors) if len(factors) > 1 else factors[0] if factors else 1.0


def _power(base: Expr, exponent: Expr) -> Term:
    if exponent is sympy.S.One:
        return operations(base)
    if exponent is sympy.S.Half:
        return _operation("sqrt", operations(base))
    return _operation("^", operations(base), operations(exponent))


def _piecewise(formula: Expr) -> Term:
    operands: list[Term] = []
    for value, condition in _without_unreachable_end([tuple(pair) for pair in formula.args]):
        if condition is sympy.true:
            return _operation("piecewise", *operands, operations(value)) if operands else operations(value)
        operands += [operations(value), operations(condition)]
    return _operation("piecewise", *operands, float("nan"))


def _without_unreachable_end(branches: list[tuple[Expr, Expr]]) -> list[tuple[Expr, Expr]]:
    """SBML files often list every case, and leave the value undefined "otherwise"."""
    if len(branches) < 2 or branches[-1][0] is not sympy.nan:
        return branches
    any_case = sympy.Or(*(condition for _, condition in branches[:-1]))
    facts = {}
    for relation in any_case.atoms(Relational):
        forms = [relation.canonical, relation.negated.canonical]
        first = min(forms, key=sympy.default_sort_key)
        fact = sympy.Symbol(sympy.srepr(first))
        facts[relation] = fact if first == forms[0] else ~fact
    has_gap = sympy.satisfiable(~any_case.xreplace(facts)) if len(facts) <= _MOST_RELATIONS else True
    return branches if has_gap else [*branches[:-2], (branches[-2][0], sympy.true)]
