"""The SymPy vocabulary that every reader writes and every engine reads.

A name is a plain `Symbol` without assumptions. Conditions and numbers convert into each other as in
PEtab and SBML: true is 1, and any number but 0 is true.

SymPy computes with any number of digits, however long that takes. So numbers stay exact only while they are
short, and are rounded to doubles before a power or a function is taken of them.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias

import sympy
from sympy.core.relational import Relational
from sympy.functions.elementary.piecewise import ExprCondPair
from sympy.logic.boolalg import BooleanAtom, BooleanFunction

Expr: TypeAlias = sympy.Basic
TIME = sympy.Symbol("time")
# The part of an equation that is yet to be found. Its assumption keeps it apart from a declared name.
UNKNOWN = sympy.Symbol("unknown", real=True)
ZERO = sympy.Integer(0)
ONE = sympy.Integer(1)

_LARGEST_EXACT = 10**9
LARGEST_EXACT_RESULT = 1 << 53
LARGEST_EXACT_EXPONENT = 64
_MOST_COMBINED = 100  # at once: the digits of a sum of fractions grow with each term
# A product is raised factor by factor to an exact exponent, and (x/K)^60 is then 0 * inf for micromolar values.
LARGEST_SHARED_EXPONENT = 12
_MOST_DECADES = 150  # half of a double's range
# Added to a product, it keeps SymPy and SymEngine from raising each factor on its own. It changes no square or
# higher power, since those of any number that it would alter are out of range.
GLUE = 1e-300


def symbol(name: str) -> Expr:
    return sympy.Symbol(name)


def number(value: float) -> Expr:
    """Whole numbers stay exact, so that `x^2.0` is a square and not a real power."""
    if abs(value) <= _LARGEST_EXACT and value == int(value):
        return sympy.Integer(int(value))
    return sympy.Float(value)


def names_in(*expressions: Expr) -> set[str]:
    """Unlike `free_symbols`, it visits a part only once, however often that is used."""
    names, seen, waiting = set(), set(), list(expressions)
    for part in waiting:
        if part.is_Symbol:
            names.add(part.name)
        elif id(part) not in seen:
            seen.add(id(part))
            waiting.extend(part.args)
    return names


def is_condition(expression: Expr) -> bool:
    return isinstance(expression, Relational | BooleanFunction | BooleanAtom)


def as_number(expression: Expr) -> Expr:
    return piecewise([(ONE, expression)], ZERO) if is_condition(expression) else expression


def as_condition(expression: Expr) -> Expr:
    return expression if is_condition(expression) else compare("!=", expression, ZERO)


def compare(operator: str, left: Expr, right: Expr) -> Expr:
    left, right = as_number(left), as_number(right)
    if sympy.nan in (left, right):
        return sympy.true if operator == "!=" else sympy.false
    if left.is_number and right.is_number:
        return sympy.Rel(sympy.Float(float(left)), sympy.Float(float(right)), operator)
    return sympy.Rel(left, right, operator, evaluate=False)


def piecewise(branches: Iterable[tuple[Expr, Expr]], otherwise: Expr) -> Expr:
    """The value of the first branch whose condition holds."""
    kept = []
    for value, condition in branches:
        condition = as_condition(condition)
        if condition is sympy.true:
            otherwise = value
            break
        if condition is not sympy.false:
            kept.append((as_number(value), condition))
    otherwise = as_number(otherwise)
    # The constructors would multiply out each piecewise inside a condition, in exponential time.
    pairs = [sympy.Basic.__new__(ExprCondPair, *pair) for pair in (*kept, (otherwise, sympy.true))]
    return sympy.Basic.__new__(sympy.Piecewise, *pairs) if kept else otherwise


def rounded(formula: Expr, largest: int = LARGEST_EXACT_RESULT) -> Expr:
    """With doubles in place of those coefficients of its terms that have grown long."""
    terms = sympy.Add.make_args(formula)
    if not any(_is_long(term.args[0] if term.is_Mul else term, largest) for term in terms):
        return formula
    parts = (term.as_coeff_Mul() for term in terms)
    return sympy.Add(
        *((factor.evalf() if _is_long(factor, largest) else factor) * rest for factor, rest in parts)
    )


def _is_long(value: Expr, largest: int) -> bool:
    return value.is_Rational and max(abs(value.p), value.q) > largest


def combined(kind: type, *operands: Expr) -> Expr:
    """Their `sympy.Add` or `sympy.Mul`."""
    while len(operands) > _MOST_COMBINED:
        firsts = range(0, len(operands), _MOST_COMBINED)
        operands = tuple(combined(kind, *operands[first : first + _MOST_COMBINED]) for first in firsts)
    return rounded(kind(*operands))


def power(base: Expr, exponent: Expr) -> Expr:
    """`base ^ exponent`, in floating point wherever exact arithmetic could take for ever."""
    if not (base.is_Number and exponent.is_Number):
        return _raised(base, exponent)
    try:
        return number(math.pow(base, exponent))
    except OverflowError:
        return sympy.oo
    except ValueError:
        return sympy.oo if base == 0 else sympy.nan


def needs_glue(coefficient: float, exponent: float) -> bool:
    """Whether the power of a product must stay whole: (x/1000)^200 may be 1, but 1e-600 * x^200 is 0 * inf."""
    is_steep = 2 <= abs(exponent) < math.inf and 0 < abs(coefficient) < math.inf
    return is_steep and abs(exponent * math.log10(abs(coefficient))) > _MOST_DECADES


def _raised(base: Expr, exponent: Expr) -> Expr:
    if base.is_Mul and base.args[0].is_Number and exponent.is_number and exponent.is_real:
        base += GLUE if not base.is_number and needs_glue(float(base.args[0]), float(exponent)) else 0
    if base.is_Mul and exponent.is_Integer and abs(exponent.p) > LARGEST_SHARED_EXPONENT:
        exponent = sympy.Float(exponent)
    if exponent.is_Rational and not _is_long(exponent, LARGEST_EXACT_EXPONENT):
        return rounded(sympy.Pow(base, exponent))
    if base.is_Number and exponent.is_Number:
        return power(base, exponent)
    exponent = exponent.evalf() if exponent.is_number and not exponent.is_Rational else exponent
    result = sympy.Pow(base, _as_exponent(exponent))
    return rounded(result.evalf() if result.is_number else result)


def _as_exponent(formula: Expr) -> Expr:
    """SymPy turns a number in it, and a multiple of a logarithm, into a power of the base's coefficient."""
    terms = sympy.Add.make_args(formula)
    factors = (factor for term in terms for factor in sympy.Mul.make_args(term))
    if any(term.is_Rational for term in terms) or any(isinstance(each, sympy.log) for each in factors):
        formula = rounded(formula, LARGEST_EXACT_EXPONENT)
    return _in_range(formula)


def _in_range(formula: Expr) -> Expr:
    """SymPy's floats never overflow. A double does, and is then infinite."""
    terms = sympy.Add.make_args(formula)
    factors = (term.args[0] if term.is_Mul else term for term in terms)
    endless = {each: number(float(each)) for each in factors if each.is_Float and math.isinf(each)}
    return formula.xreplace(endless) if endless else formula


def applied(function: Callable[..., Expr], *arguments: Expr) -> Expr:
    """A function of numbers is a double at once, so that exp(exp(exp(9))) never reaches arbitrary precision."""
    if function is sympy.exp:
        arguments = (_as_exponent(arguments[0]),)
    elif function in (sympy.gamma, sympy.loggamma):
        arguments = (rounded(arguments[0], LARGEST_EXACT_EXPONENT),)
    result = function(*map(_in_range, arguments))
    return result.evalf(17) if result.is_number and not result.is_Atom else rounded(result)


def truncate(value: Expr) -> Expr:
    """Round towards zero."""
    return piecewise([(sympy.ceiling(value), compare("<", value, ZERO))], sympy.floor(value))


def extreme(kind: type, values: Sequence[Expr]) -> Expr:
    """`sympy.Max` or `sympy.Min`, without SymPy's slow search for an order among symbols."""
    if not all(value.is_Number for value in values):
        return kind(*values, evaluate=False)
    return sympy.nan if sympy.nan in values else (max if kind is sympy.Max else min)(values)


def substitute(expression: Expr, values: Mapping[str, Expr]) -> Expr:
    """As `xreplace`, but with the care of the functions above, and once for a part that is used often."""
    done: dict[int, Expr] = {}

    def visit(part: Expr) -> Expr:
        if not part.args:
            return values.get(part.name, part) if part.is_Symbol else part
        if id(part) not in done:
            olds = [each for pair in part.args for each in pair.args] if part.is_Piecewise else part.args
            news = [visit(each) for each in olds]
            is_same = all(new is old for new, old in zip(news, olds, strict=True))
            done[id(part)] = part if is_same else _rebuilt(part, news)
        return done[id(part)]

    return visit(expression)


def _rebuilt(part: Expr, arguments: list[Expr]) -> Expr:
    kind = part.func
    if part.is_Add or part.is_Mul:
        return combined(kind, *arguments)
    if part.is_Pow:
        return _raised(*arguments)
    if part.is_Piecewise:
        if len({*arguments[::2]}) == 1 and arguments[-1] is sympy.true:
            return arguments[0]
        return piecewise(zip(arguments[::2], arguments[1::2], strict=True), sympy.nan)
    if kind in (sympy.Max, sympy.Min):
        return extreme(kind, arguments)
    return kind(*arguments) if is_condition(part) else applied(kind, *arguments)
