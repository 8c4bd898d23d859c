"""From libSBML's syntax trees to SymPy."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import Decimal
from functools import cmp_to_key, partial
from typing import Any

import libsbml
import sympy

from dynspec.formats.functions import BUILT_IN
from dynspec.formats.sbml.source import Element
from dynspec.problem import TIME, Expr, Location, SpecError, limits
from dynspec.problem.errors import Mistakes, suggest
from dynspec.problem.expressions import (
    ONE,
    ZERO,
    as_condition,
    as_number,
    combined,
    compare,
    number,
    piecewise,
    power,
    rounded,
    truncate,
)
from dynspec.problem.ordering import Extents, too_large
from dynspec.problem.recursion import make_room

_AVOGADRO = 6.02214179e23  # as SBML level 3 fixes it
_ANY = range(1 << 30)
_SYMPYS_ORDER = cmp_to_key(sympy.Basic.compare)


class MathError(Exception):
    """The arguments are what is wrong with a formula, and the remedy. The caller knows where it stands."""


@contextmanager
def located(mistakes: Mistakes, what: str, place: Callable[[], Location]) -> Iterator[None]:
    """Report what goes wrong while the formula `what` is translated, and go on."""
    try:
        yield
    except MathError as error:
        mistakes.add(f"{error.args[0]} in {what}", place(), error.args[1])
    except SpecError as error:
        mistakes.add(error.mistakes[0].message, place(), error.mistakes[0].remedy)
    except (TypeError, ValueError, ArithmeticError):  # SymPy's ways to refuse, say, max(sqrt(-1), 0)
        mistakes.add(f"{what} has no real value", place(), "Check its roots and logarithms.")


def _arithmetic(build: Callable[..., Expr]) -> Callable[..., Expr]:
    return lambda *values: build(*map(as_number, values))


def _logic(build: Callable[..., Expr]) -> Callable[..., Expr]:
    return lambda *values: build(*map(as_condition, values))


def _chain(operator: str) -> Callable[..., Expr]:
    return lambda *values: sympy.And(*(compare(operator, *pair) for pair in itertools.pairwise(values)))


def product(*factors: Expr) -> Expr:
    """What `sympy.Mul` gives, but several times sooner where nothing combines, as in most kinetic laws."""
    flat = [part for factor in factors for part in sympy.Mul.make_args(factor) if part is not ONE]
    bases = {part.base if part.is_Pow else part for part in flat}
    if len(bases) == len(flat) and all(base.is_Symbol or base.is_Add for base in bases):
        return sympy.Mul(*sorted(flat, key=_SYMPYS_ORDER), evaluate=False)
    return combined(sympy.Mul, *factors)


def divide(top: Expr, bottom: Expr) -> Expr:
    if bottom.is_Number:
        return top * sympy.oo if bottom.is_zero else top / bottom
    return product(top, sympy.Pow(bottom, -1))


def _piecewise(*parts: Expr) -> Expr:
    otherwise = parts[-1] if len(parts) % 2 else sympy.nan
    return piecewise(zip(parts[::2], parts[1::2], strict=False), otherwise)


def _root(degree: Expr, value: Expr) -> Expr:
    if degree.is_Integer and degree % 2:  # an odd root of a negative number is real
        return piecewise([(-power(-value, 1 / degree), compare("<", value, ZERO))], power(value, 1 / degree))
    return power(value, divide(ONE, degree))


_SAME_AS_OURS = (
    *("abs", "ceiling", "exp", "factorial", "floor", "ln"),
    *(
        arc + name + h
        for arc in ("", "arc")
        for name in ("sin", "cos", "tan", "cot", "sec", "csc")
        for h in ("", "h")
    ),
)
_ORDERINGS = {"EQ": "==", "GEQ": ">=", "GT": ">", "LEQ": "<=", "LT": "<"}
# By libSBML's name of a node: the numbers of arguments that it takes, and how it is built.
_NAMED: dict[str, tuple[Sequence[int], Any]] = {
    "PLUS": (_ANY, _arithmetic(partial(combined, sympy.Add))),
    "TIMES": (_ANY, _arithmetic(product)),
    "MINUS": ((1, 2), _arithmetic(lambda x, y=None: -x if y is None else x - y)),
    "DIVIDE": ((2,), _arithmetic(divide)),
    "POWER": ((2,), _arithmetic(power)),
    "FUNCTION_POWER": ((2,), _arithmetic(power)),
    "FUNCTION_ROOT": ((2,), _arithmetic(_root)),
    "FUNCTION_LOG": ((2,), lambda base, value: BUILT_IN["log"].build(value, base)),
    "FUNCTION_QUOTIENT": ((2,), _arithmetic(lambda x, y: truncate(divide(x, y)))),
    "FUNCTION_REM": ((2,), BUILT_IN["rem"].build),
    "FUNCTION_MAX": (_ANY[1:], BUILT_IN["max"].build),
    "FUNCTION_MIN": (_ANY[1:], BUILT_IN["min"].build),
    "FUNCTION_PIECEWISE": (_ANY, _piecewise),
    **{f"FUNCTION_{name.upper()}": ((1,), BUILT_IN[name].build) for name in _SAME_AS_OURS},
    "LOGICAL_AND": (_ANY, _logic(sympy.And)),
    "LOGICAL_OR": (_ANY, _logic(sympy.Or)),
    "LOGICAL_XOR": (_ANY, _logic(sympy.Xor)),
    "LOGICAL_NOT": ((1,), _logic(sympy.Not)),
    "LOGICAL_IMPLIES": ((2,), _logic(lambda x, y: sympy.Or(sympy.Not(x), y))),
    "RELATIONAL_NEQ": ((2,), lambda x, y: compare("!=", x, y)),
    **{f"RELATIONAL_{name}": (_ANY, _chain(operator)) for name, operator in _ORDERINGS.items()},
}
_OPERATORS = {getattr(libsbml, "AST_" + name): entry for name, entry in _NAMED.items()}
_CONSTANTS = {
    libsbml.AST_NAME_TIME: TIME,
    libsbml.AST_NAME_AVOGADRO: sympy.Float(_AVOGADRO),
    libsbml.AST_CONSTANT_E: sympy.E,
    libsbml.AST_CONSTANT_PI: sympy.pi,
    libsbml.AST_CONSTANT_TRUE: sympy.true,
    libsbml.AST_CONSTANT_FALSE: sympy.false,
}
_NUMBERS = (libsbml.AST_INTEGER, libsbml.AST_REAL, libsbml.AST_REAL_E, libsbml.AST_RATIONAL)
_ASSOCIATIVE = (libsbml.AST_PLUS, libsbml.AST_TIMES)
# They use an operand more than once, so nesting them grows a formula exponentially.
_REPEATING = {
    *(getattr(libsbml, f"AST_FUNCTION_{name}") for name in ("ROOT", "QUOTIENT", "REM", "MAX", "MIN", "ABS")),
    *(getattr(libsbml, f"AST_RELATIONAL_{name}") for name in _ORDERINGS),
}

Names = Mapping[str, Expr]


class UnknownName(MathError):
    def __init__(self, name: str, known: Sequence[str]) -> None:
        super().__init__(f"unknown name '{name}'", suggest(name, known, "Declare it in the model."))


class Translator:
    """`functions` are lambda trees by name; `rate_of` gives the rate of change of a symbol."""

    def __init__(self, functions: Mapping[str, Element], rate_of: Callable[[Expr], Expr]) -> None:
        self._functions, self._rate_of = functions, rate_of
        self._results: dict[tuple[str, tuple[Expr, ...]], Expr] = {}
        self._sizes: dict[str, int] = {}
        self._extents = Extents()

    def __call__(self, tree: Element, names: Names) -> Expr:
        return self._walk(tree, names, 0)

    def _walk(self, node: Element, names: Names, depth: int) -> Expr:
        kind = node.getType()
        if kind == libsbml.AST_NAME:
            try:
                return names[node.getName() or ""]
            except KeyError:
                raise UnknownName(node.getName() or "", list(names)) from None
        if kind in _NUMBERS:
            return _number(node, kind)
        if kind in _CONSTANTS:
            return _CONSTANTS[kind]
        if depth > limits.EXPANDED_DEPTH:
            raise MathError(
                f"over {limits.EXPANDED_DEPTH} levels of nesting", "Check for a function that calls itself."
            )
        make_room(depth)
        arguments = [self._walk(child, names, depth + 1) for child in _operands(node, kind)]
        if kind in _OPERATORS:
            counts, build = _OPERATORS[kind]
            _check_count(node, counts, arguments)
            result = build(*arguments)
            if kind in _REPEATING:
                self._extents.check(result, "this formula", None)
            return result
        if kind == libsbml.AST_FUNCTION:
            return self._call(node, tuple(arguments), depth)
        if kind == libsbml.AST_FUNCTION_RATE_OF:
            _check_count(node, (1,), arguments)
            return self._rate_of(as_number(arguments[0]))
        if kind == libsbml.AST_FUNCTION_DELAY:
            raise MathError("unsupported delay()", "Replace the delay by a chain of intermediate states.")
        raise MathError(f"unsupported MathML '{node.getName() or 'element'}'", "Use the MathML of SBML core.")

    def _call(self, node: Element, arguments: tuple[Expr, ...], depth: int) -> Expr:
        name = node.getName() or ""
        if name not in self._functions:
            raise MathError(f"unknown function '{name}'", suggest(name, self._functions, "Define it."))
        if (name, arguments) not in self._results:
            if len(self._results) > limits.SBML_CALLS:
                raise MathError(f"over {limits.SBML_CALLS:,} function calls", "Simplify the functions.")
            if self._written_size(name, depth) > limits.EXPANDED_TERMS:
                raise too_large(f"the function '{name}'", None)
            function = self._functions[name]
            *bound, body = map(function.getChild, range(function.getNumChildren()))
            _check_count(node, (len(bound),), arguments)
            names = {str(variable.getName()): value for variable, value in zip(bound, arguments, strict=True)}
            result = self._results[name, arguments] = rounded(self._walk(body, names, depth + 1))
            self._extents.check(result, f"the function '{name}'", None)
        return self._results[name, arguments]

    def _written_size(self, name: str, depth: int) -> int:
        """How many terms a function has with those that it calls written out, told before anything is built."""
        if name in self._functions and name not in self._sizes and depth <= limits.EXPANDED_DEPTH:
            make_room(depth)
            self._sizes[name] = 0  # one that calls itself is refused for its depth
            nodes = [self._functions[name]]
            for node in nodes:
                nodes.extend(map(node.getChild, range(node.getNumChildren())))
            called = (node.getName() for node in nodes if node.getType() == libsbml.AST_FUNCTION)
            self._sizes[name] = len(nodes) + sum(self._written_size(each, depth + 1) for each in called)
        return self._sizes.get(name, 0)


def real(value: float) -> Expr:
    return sympy.nan if math.isnan(value) else number(value)


def _number(node: Element, kind: int) -> Expr:
    if kind == libsbml.AST_REAL_E:  # libSBML multiplies, which can miss the nearest double
        return real(float(Decimal(repr(node.getMantissa())).scaleb(max(-999, min(node.getExponent(), 999)))))
    if kind == libsbml.AST_RATIONAL:
        return divide(sympy.Integer(node.getNumerator()), sympy.Integer(node.getDenominator()))
    return real(node.getValue())


def _operands(node: Element, kind: int) -> list[Element]:
    """libSBML turns a long sum or product into a deep binary tree; this undoes that."""
    if kind not in _ASSOCIATIVE:
        return list(map(node.getChild, range(node.getNumChildren())))
    found, waiting = [], [node]
    while waiting:
        each = waiting.pop()
        if each.getType() == kind:
            waiting.extend(map(each.getChild, reversed(range(each.getNumChildren()))))
        else:
            found.append(each)
    return found


def _check_count(node: Element, counts: Sequence[int], arguments: Sequence[Expr]) -> None:
    if len(arguments) not in counts:
        name = node.getName() or node.getOperatorName()
        raise MathError(f"'{name}' with {len(arguments)} arguments", f"Give it {counts[0]}.")
