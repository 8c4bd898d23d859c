"""The formula grammar: text to SymPy by precedence climbing, with no `eval` behind it.

PEtab's formulas are the same language, except that `&&` and `||` bind equally tightly.
"""

import itertools
import math
import re
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import sympy

from dynspec.formats.functions import BUILT_IN, CONSTANTS, Function
from dynspec.problem import TIME, Expr, Location, limits
from dynspec.problem.errors import Mistakes, SpecError, bad_input, suggest
from dynspec.problem.expressions import as_condition, as_number, combined, compare, number, power, symbol
from dynspec.problem.ordering import Extents, too_large
from dynspec.problem.recursion import make_room

NAME = re.compile(r"[^\W\d]\w*")

_TOKEN = re.compile(
    r"\s*(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)|(?P<name>[^\W\d]\w*)"
    r"|(?P<sign>\*\*|&&|\|\||[<>=!]=|[-+*/^<>!(),])|(?P<other>\S))"
)
_SPELLINGS = {"**": "^", "and": "&&", "or": "||"}
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_NOT_REAL = (sympy.I, sympy.zoo, sympy.nan)
_HINTS = {"=": "Compare with '=='.", "&": "Write 'and' or '&&'.", "|": "Write 'or' or '||'."}


@dataclass(frozen=True)
class Scope:
    """What a formula may refer to. A declared name wins over a built-in one."""

    names: Container[str] | None = None  # None: any name
    values: Mapping[str, Expr] = field(default_factory=dict)  # names that stand for a formula
    functions: Mapping[str, Function] = field(default_factory=dict)
    petab: bool = False
    remedy: str = "Declare it under 'parameters'."

    def lookup(self, name: str) -> Expr | None:
        if name in self.values:
            return self.values[name]
        if self.names is not None and name in self.names:
            return symbol(name)
        if name == "time" or (name == "t" and not self.petab):
            return TIME
        constant = CONSTANTS.get(name.lower() if self.petab and name != "PI" else name)
        return symbol(name) if constant is None and self.names is None else constant

    def size_of(self, function: str) -> int:
        return self.functions[function].size if function in self.functions else 0

    def known(self) -> list[str]:
        return [*(self.names if isinstance(self.names, Iterable) else ()), *self.values, "time"]


def parse(text: str, scope: Scope, location: Location | None = None, what: str = "the formula") -> Expr:
    """A number-valued formula. `what` names it in messages."""
    return as_number(_Parser(text, scope, location, what).whole())


def parse_condition(text: str, scope: Scope, location: Location | None, what: str) -> Expr:
    return as_condition(_Parser(text, scope, location, what).whole())


def parse_call(
    text: str, families: Iterable[str], scope: Scope, location: Location | None, what: str
) -> tuple[str, list[Expr]]:
    """`name` or `name(formula, ...)`, as noise models and priors are written."""
    return _Parser(text, scope, location, what).call(list(families))


def written_size(text: str, size_of: Callable[[str], int]) -> int:
    """How many names, numbers and signs it has with its functions written out, told before anything is built."""
    return _written_size([each[each.lastgroup or ""] for each in _TOKEN.finditer(text.rstrip())], size_of)


def _written_size(words: list[str], size_of: Callable[[str], int]) -> int:
    return len(words) + sum(size_of(word) for word, after in itertools.pairwise(words) if after == "(")


def _surface(node: Expr) -> list[Expr]:
    """As deep as one operation can put a number: its operands have been checked already."""
    return [node, *node.args, *(inner for part in node.args for inner in part.args)]


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


class _Parser:
    def __init__(self, text: str, scope: Scope, location: Location | None, what: str) -> None:
        self.scope, self.location, self.what = scope, location, what
        if len(text) > limits.FORMULA_LENGTH:
            raise bad_input(
                f"{what} is longer than {limits.FORMULA_LENGTH:,} characters", location, "Split it up."
            )
        self.tokens = [
            _Token(k := m.lastgroup or "", m[k], m.start(k)) for m in _TOKEN.finditer(text.rstrip())
        ]
        if (
            scope.functions
            and _written_size([each.text for each in self.tokens], scope.size_of) > limits.EXPANDED_TERMS
        ):
            raise too_large(what, location)
        self.tokens.append(_Token("end", "", len(text.rstrip())))
        self.position = self.depth = 0
        self.unknown, self.extents = Mistakes(), Extents()

    def whole(self) -> Expr:
        result = self.disjunction()
        self.finish()
        return result

    def call(self, families: list[str]) -> tuple[str, list[Expr]]:
        head = self.take()
        if head.text not in families:
            remedy = suggest(head.text, families, f"Use one of: {', '.join(families)}.")
            raise self.error(head, f"unknown distribution '{head.text}'", remedy)
        arguments = [as_number(each) for each in self.arguments()] if self.accept("(") else []
        self.finish()
        return head.text, arguments

    def finish(self) -> None:
        if self.next.kind != "end":
            raise self.unexpected()
        self.unknown.raise_if_any()

    @property
    def next(self) -> _Token:
        return self.tokens[self.position]

    def take(self) -> _Token:
        token = self.next
        self.position += token.kind != "end"
        return token

    def accept(self, *signs: str) -> str | None:
        sign = _SPELLINGS.get(self.next.text, self.next.text)
        if sign not in signs:
            return None
        self.position += 1
        return sign

    def place(self, token: _Token) -> Location | None:
        return self.location and self.location.within(token.start, len(token.text))

    def error(self, token: _Token, message: str, remedy: str) -> SpecError:
        return bad_input(f"{message} in {self.what}", self.place(token), remedy)

    def unexpected(self) -> SpecError:
        token = self.next
        if token.kind == "end":
            remedy = "Complete the formula. Inside { } or [ ], put one that has commas in quotes."
            return bad_input(f"{self.what} ends too early", self.place(token), remedy)
        joined = token.kind in ("name", "number") or token.text == "("
        remedy = "Write '*' for a product." if joined else _HINTS.get(token.text, "Remove or replace it.")
        return self.error(token, f"unexpected '{token.text}'", remedy)

    def nested(self, rule: Callable[[], Expr]) -> Expr:
        self.depth += 1
        if self.depth > limits.FORMULA_DEPTH:
            raise self.error(
                self.next, f"over {limits.FORMULA_DEPTH} levels of nesting", "Name its parts under 'define'."
            )
        make_room(self.depth)
        result = rule()
        self.depth -= 1
        return result

    def disjunction(self) -> Expr:
        operands, last = [self.conjunction()], None
        while sign := self.accept("||", "&&"):
            if last not in (None, sign):
                operands = [self.connected(last, operands)]
            operands.append(self.conjunction())
            last = sign
        return self.connected(last, operands)

    def conjunction(self) -> Expr:
        operands = [self.comparison()]
        while not self.scope.petab and self.accept("&&"):
            operands.append(self.comparison())
        return self.connected("&&", operands)

    def connected(self, sign: str | None, operands: list[Expr]) -> Expr:
        if len(operands) == 1:
            return operands[0]
        return self.real(self.next, sympy.Or if sign == "||" else sympy.And, *map(as_condition, operands))

    def comparison(self) -> Expr:
        following = self.tokens[min(self.position + 1, len(self.tokens) - 1)]
        if self.next.text == "not" and (following.kind in ("name", "number") or following.text == "("):
            self.take()
            return sympy.Not(as_condition(self.nested(self.comparison)))
        left, links = self.sum(), []
        while operator := self.accept(*COMPARISONS):
            right = self.sum()
            links.append(self.real(self.next, compare, operator, left, right))
            left = right  # a < b < c means a < b and b < c
        return self.connected("&&", links) if links else left

    def sum(self) -> Expr:
        terms = [self.product()]
        while sign := self.accept("+", "-"):
            term = as_number(self.product())
            terms.append(term if sign == "+" else -term)
        return (
            terms[0] if len(terms) == 1 else self.real(self.next, combined, sympy.Add, *map(as_number, terms))
        )

    def product(self) -> Expr:
        factors = [self.unary()]
        while sign := self.accept("*", "/"):
            token, factor = self.next, as_number(self.unary())
            factors.append(factor if sign == "*" else self.real(token, sympy.Pow, factor, -1))
        return (
            factors[0]
            if len(factors) == 1
            else self.real(token, combined, sympy.Mul, *map(as_number, factors))
        )

    def unary(self) -> Expr:
        if sign := self.accept("-", "+", "!"):
            operand = self.nested(self.unary)
            if sign == "!":
                return sympy.Not(as_condition(operand))
            return -as_number(operand) if sign == "-" else as_number(operand)
        base, token = self.atom(), self.next
        if not self.accept("^"):
            return base
        return self.real(token, power, as_number(base), as_number(self.nested(self.unary)))

    def atom(self) -> Expr:
        if self.accept("("):
            inner = self.nested(self.disjunction)
            if not self.accept(")"):
                raise self.unexpected()
            return inner
        if self.next.kind not in ("name", "number"):
            raise self.unexpected()
        token = self.take()
        if token.kind == "number":
            return self.real(token, number, float(token.text))
        if self.accept("("):
            return self.apply(token)
        value = self.scope.lookup(token.text)
        if value is None:
            remedy = suggest(token.text, self.scope.known(), self.scope.remedy)
            self.unknown.add(f"unknown name '{token.text}' in {self.what}", self.place(token), remedy)
        return symbol(token.text) if value is None else value

    def arguments(self) -> list[Expr]:
        found: list[Expr] = []
        while not self.accept(")"):
            if found and not self.accept(","):
                raise self.unexpected()
            found.append(self.nested(self.disjunction))
        return found

    def apply(self, token: _Token) -> Expr:
        function = self.scope.functions.get(token.text) or BUILT_IN.get(token.text)
        if function is None:
            is_value = self.scope.names is not None and token.text in self.scope.names
            remedy = suggest(token.text, [*self.scope.functions, *BUILT_IN], "Declare it under 'functions'.")
            remedy = "Write '*' for a product." if is_value else remedy
            raise self.error(token, f"unknown function '{token.text}'", remedy)
        arguments = self.arguments()
        if not function.accepts(len(arguments)):
            message = f"'{token.text}' cannot take {len(arguments)} argument(s)"
            raise self.error(token, message, f"Write {token.text}({function.usage}).")
        return self.real(token, function.build, *arguments)

    def real(self, token: _Token, build: Callable[..., Expr], *arguments: object) -> Expr:
        """Build a node, and refuse one that is too large or has left the range of floating point."""
        try:
            result = build(*arguments)
        except (TypeError, ValueError, ArithmeticError):  # SymPy's ways to refuse a number that is not real
            result = sympy.nan
        self.extents.check(result, self.what, self.place(token))
        if any(part in _NOT_REAL or isinstance(part, sympy.AccumBounds) for part in _surface(result)):
            remedy = "Look for a division by 0, or a root or logarithm of a negative number."
            raise self.error(token, "a part with no real value", remedy)
        coefficient = result.args[0] if result.is_Mul else result
        overflowed = coefficient.is_Number and math.isinf(coefficient)
        if overflowed and (build in (power, number) or coefficient.is_finite):
            raise self.error(token, "a number beyond 1e308", "Rescale the model.")
        return result
