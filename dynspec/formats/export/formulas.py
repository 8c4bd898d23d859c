"""Formulas as text, in dynspec's grammar or in PEtab's."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

from dynspec.formats.export.operations import Operation, Term, missing_function, operations
from dynspec.formats.formula import COMPARISONS
from dynspec.formats.functions import BUILT_IN
from dynspec.problem import TIME, Expr

LOGIC, COMPARISON, SUM, PRODUCT, POWER, ATOM = range(6)  # how tightly each kind of term binds
_UNDEFINED = "sqrt(-1 - abs(time))"  # neither grammar has a word for NaN


@dataclass(frozen=True)
class Dialect:
    name: str
    spellings: Mapping[str, str]
    lacks: frozenset[str] = frozenset()


DYNSPEC = Dialect("a dynspec spec", {"and": "and", "or": "or", "ln": "log", "ceiling": "ceil"})
PETAB = Dialect("PEtab", {"and": "&&", "or": "||"}, frozenset({"floor", "ceiling", "factorial", "erf", "pi"}))


def number_text(value: float) -> str:
    """The shortest text that reads back as exactly this number."""
    return repr(float(value)).removesuffix(".0").replace("e+", "e").replace("e-0", "e-")


def binding(term: Term) -> int:
    name = term.name if isinstance(term, Operation) else ""
    levels = {"and": LOGIC, "or": LOGIC, "+": SUM, "negate": SUM, "*": PRODUCT, "/": PRODUCT, "^": POWER}
    return COMPARISON if name in COMPARISONS else levels.get(name, ATOM)


def signed(terms: tuple[Term, ...]) -> list[tuple[str, Term]]:
    """The terms of a sum, each with the sign to write before it."""
    return [
        (" - " if index else "-", term.operands[0])
        if isinstance(term, Operation) and term.name == "negate"
        else (" + " if index else "", term)
        for index, term in enumerate(terms)
    ]


@dataclass(frozen=True)
class Printer:
    dialect: Dialect
    ids: Mapping[str, str]

    def __call__(self, formula: Expr) -> str:
        return self._text(operations(formula))

    def _text(self, term: Term, at_least: int = LOGIC) -> str:
        if isinstance(term, str):
            return term if term == TIME.name else self.ids[term]
        if isinstance(term, Operation):
            text = self._operation(term)
            return text if binding(term) >= at_least else f"({text})"
        return _UNDEFINED if math.isnan(term) else number_text(term)

    def _operation(self, term: Operation) -> str:
        name, operands, text = term.name, term.operands, self._text
        spelled = self.dialect.spellings.get(name, name)
        match name:
            case "+" | "negate":
                terms = signed(operands if name == "+" else (term,))
                return "".join(sign + text(each, PRODUCT) for sign, each in terms)
            case "*":
                return " * ".join(text(each, POWER) for each in operands)
            case "/":
                return f"{text(operands[0], PRODUCT)} / {text(operands[1], POWER)}"
            case "^":
                return "^".join(text(each, ATOM) for each in operands)
            case "and" | "or":
                return f" {spelled} ".join(text(each, COMPARISON) for each in operands)
            case _ if name in COMPARISONS:
                return f" {name} ".join(text(each, SUM) for each in operands)
            case "not":
                return f"!({text(operands[0])})"
            case "true" | "false":
                return name
            case "pi":
                return number_text(math.pi) if name in self.dialect.lacks or name in self.ids else name
            case "min" | "max" if self.dialect is PETAB:
                return reduce(lambda left, right: f"{name}({left}, {right})", map(text, operands))
        if name not in BUILT_IN or name in self.dialect.lacks:
            raise missing_function(name, self.dialect.name)
        return f"{spelled}({', '.join(map(text, operands))})"
