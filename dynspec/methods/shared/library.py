"""Libraries of candidate terms: what a spec may say about one, and the terms that it stands for."""

import itertools
import math
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

import sympy
from pydantic import Field, model_validator

from dynspec.formats.formula import NAME, Scope, parse
from dynspec.formats.sections import SCALAR, Formula, Positive, or_one, shorthand
from dynspec.methods.base import Flaws
from dynspec.methods.shared.flaws import one_of
from dynspec.methods.shared.options import Names, Options
from dynspec.problem import TIME, Expr, Parameter, Problem, SpecError, limits
from dynspec.problem.errors import suggest
from dynspec.problem.expressions import names_in, number, substitute, symbol
from dynspec.problem.rewriting import names_used

CONSTANT_RANGE = 1e3  # an undeclared constant lies within this factor of the size that its place suggests

Sign = Literal[-1, 0, 1]

_SIGNS: dict[str, Sign] = {"any": 0, "positive": 1, "negative": -1}
_FAMILIES = ("polynomial", "hill", "michaelis_menten", "trigonometric", "terms")
OR_ONE = or_one(SCALAR)
_FROM_ZERO = shorthand(lambda value: value if isinstance(value, list | tuple) else [0, value], SCALAR)
_Degree = Annotated[int, Field(ge=0, le=limits.LIBRARY_DEGREE)]


class LibraryEntry(Options):
    """Terms that may be part of `unknown`, each with a coefficient to estimate."""

    polynomial: Annotated[tuple[_Degree, _Degree], _FROM_ZERO] | None = None
    """All products of the variables up to this degree, the constant too; or [lowest, highest] degree."""
    hill: Annotated[list[Annotated[Positive, Field(le=limits.LIBRARY_DEGREE)]], OR_ONE] | None = None
    """The orders n of Hill functions of each variable: x^n/(K^n + x^n) and K^n/(K^n + x^n)."""
    effect: Literal["both", "activating", "repressing"] = "both"
    """Which of the two Hill functions to offer."""
    half: Annotated[Positive | None, shorthand(lambda v: None if v == "estimate" else v, SCALAR)] = 1.0
    """K, the level at which a Hill function is one half: a number, or `estimate`."""
    michaelis_menten: bool = False
    """x/(K + x) for each variable, with K estimated."""
    trigonometric: Annotated[list[Positive], OR_ONE] | None = None
    """The frequencies w of sin(w*x) and cos(w*x) for each variable."""
    terms: Annotated[list[Formula], OR_ONE] | None = None
    """Formulas of your own. An undeclared name in one is a positive constant to estimate."""
    of: Names | None = None
    """The variables that the terms are functions of. By default, all states."""
    equations: Names | None = None
    """The states whose equations may have these terms. By default, all that have an `unknown`."""
    sign: Literal["any", "positive", "negative"] = "any"
    """The sign that the coefficients must have. For a term that is listed twice, the later limit holds."""

    @model_validator(mode="after")
    def _check(self) -> "LibraryEntry":
        if not any(getattr(self, family) for family in _FAMILIES):
            raise ValueError(f"This entry offers no terms. Give one of: {', '.join(_FAMILIES)}.")
        if self.polynomial and self.polynomial[0] > self.polynomial[1]:
            raise ValueError("The degrees are in the wrong order. Write [lowest, highest].")
        if not self.hill and self.model_fields_set & {"effect", "half"}:
            raise ValueError("Only Hill functions have an 'effect' and a 'half'. Add 'hill', or remove them.")
        return self


Library = Annotated[list[LibraryEntry], or_one({"type": "object"}), Field(min_length=1)]


@dataclass(frozen=True)
class Term:
    """No two terms of a lowered library share a constant, even in different equations."""

    formula: Expr
    constants: Mapping[str, Parameter] = field(default_factory=dict, hash=False)  # to estimate inside it
    sign: Sign = 0  # that its coefficient must have; 0: either

    def text(self, values: Mapping[str, float] | None = None) -> str:
        """In the spec's grammar, with `values` in place of the constants that they name."""
        given = {name: number(value) for name, value in (values or {}).items() if name in self.constants}
        return formula_text(substitute(self.formula, given))

    def shown(self, values: Mapping[str, float], digits: int = 6) -> str:
        """Values replace names in the text, not in the formula, which would multiply a Hill term's K^n out."""
        own = {name: values.get(name, each.nominal) for name, each in self.constants.items()}
        texts = {name: f"({v:.{digits}g})" if v < 0 else f"{v:.{digits}g}" for name, v in own.items()}
        return re.sub(r"[\w.]+", lambda word: texts.get(word[0], word[0]), self.text())

    def factor(self, values: Mapping[str, float]) -> str:
        """To follow a coefficient in a sentence."""
        text = self.shown(values, 4)
        return f"({text})" if self.formula.is_Add or text.startswith("-") else text


@dataclass(frozen=True)
class Vocabulary:
    """What a library is about."""

    equations: Sequence[str]  # those with an unknown part
    variables: Sequence[str]  # what the families are functions of, unless an entry says otherwise
    names: Container[str] = ()  # whatever else a term may use as it is
    constants: Mapping[str, Parameter] = field(default_factory=dict)  # declared, to estimate within a term
    sizes: Mapping[str, float] = field(default_factory=dict)  # typical of each variable; by default 1
    functions: Mapping[str, Any] = field(default_factory=dict)  # as in `Scope`


def vocabulary(problem: Problem, sizes: Mapping[str, float] | None = None) -> Vocabulary:
    """An estimated parameter that nothing else uses is a constant inside the terms that name it."""
    model, used = problem.model, names_used(problem)
    return Vocabulary(
        equations=model.incomplete,
        variables=list(model.states),
        names={*model.definitions, *model.constants, *problem.parameters},
        constants={name: each for name, each in problem.estimated.items() if name not in used},
        sizes=sizes or {},
    )


def formula_text(formula: Expr) -> str:
    from dynspec.formats.export.formulas import DYNSPEC, Printer

    text = Printer(DYNSPEC, {name: name for name in names_in(formula)})(formula)
    return text.replace(" * ", "*").replace(" / ", "/")


def lower(entries: Sequence[LibraryEntry], vocabulary: Vocabulary) -> dict[str, list[Term]]:
    """The terms of each equation, in the order of the entries, which must have no `flaws`."""
    offered: dict[str, dict[Expr, Term]] = {state: {} for state in vocabulary.equations}
    for entry in entries:
        for formula in _formulas(entry, vocabulary):
            term = Term(formula, _constants(formula, vocabulary), _SIGNS[entry.sign])
            for state in entry.equations or vocabulary.equations:
                if term.sign or formula not in offered[state]:
                    offered[state][formula] = term
    taken: set[str] = set()
    return {
        state: [_with_own_constants(term, state, taken, vocabulary) for term in terms.values()]
        for state, terms in offered.items()
    }


def flaws(entries: Sequence[LibraryEntry], vocabulary: Vocabulary) -> Flaws:
    """(key path within the library, message, remedy)."""
    counts = dict.fromkeys(vocabulary.equations, 0)
    for index, entry in enumerate(entries):
        for position, name in enumerate(entry.equations or ()):
            if name not in counts:
                remedy = one_of(name, counts)
                yield (index, "equations", position), f"'{name}' has no equation with an 'unknown'", remedy
        for position, name in enumerate(entry.of or ()):
            if not _is_declared(name, vocabulary):
                remedy = one_of(name, vocabulary.variables)
                yield (index, "of", position), f"unknown variable '{name}'", remedy
        for position, text in enumerate((entry.terms or [])[: limits.LIBRARY_TERMS]):
            for message, remedy in _formula_flaws(text, vocabulary):
                yield (index, "terms", position), message, remedy
        for state in counts.keys() & set(entry.equations or counts):
            counts[state] += _size(entry, len(entry.of or vocabulary.variables))
    for state, count in counts.items():
        if not count:
            yield (
                (),
                f"the library has no term for '{state}'",
                "Add one, or remove that equation's 'unknown'.",
            )
    if (most := max(counts.values(), default=0)) > limits.LIBRARY_TERMS:
        remedy = "Lower the degree, or narrow the entries with 'of' and 'equations'."
        yield (
            (),
            f"the library has {most:,} terms for one equation, and the limit is {limits.LIBRARY_TERMS}",
            remedy,
        )


def _size(entry: LibraryEntry, variables: int) -> int:
    low, high = entry.polynomial or (1, 0)
    products = sum(math.comb(variables + degree - 1, degree) for degree in range(low, high + 1))
    each = len(entry.hill or ()) * (1 + (entry.effect == "both")) + 2 * len(entry.trigonometric or ())
    return products + variables * (each + entry.michaelis_menten) + len(entry.terms or ())


def _formulas(entry: LibraryEntry, vocabulary: Vocabulary) -> Iterator[Expr]:
    variables = [symbol(name) for name in dict.fromkeys(entry.of or vocabulary.variables)]
    low, high = entry.polynomial or (1, 0)
    for degree in range(low, high + 1):
        yield from (sympy.Mul(*each) for each in itertools.combinations_with_replacement(variables, degree))
    estimated = symbol(_unused("K", set(vocabulary.constants), vocabulary))
    half = estimated if entry.half is None else number(entry.half)
    for order, x in itertools.product(map(number, entry.hill or ()), variables):
        tops = {"repressing": half**order, "activating": x**order}
        yield from (
            top / (half**order + x**order) for key, top in tops.items() if entry.effect in (key, "both")
        )
    yield from (x / (estimated + x) for x in variables if entry.michaelis_menten)
    for frequency, x in itertools.product(map(number, entry.trigonometric or ()), variables):
        yield from (sympy.sin(frequency * x), sympy.cos(frequency * x))
    yield from (_parsed(text, vocabulary) for text in entry.terms or ())


def _is_declared(name: str, vocabulary: Vocabulary) -> bool:
    return name in vocabulary.variables or name in vocabulary.names or name == TIME.name


def _parsed(text: str, vocabulary: Vocabulary) -> Expr:
    words = NAME.findall(text)
    declared = {w: symbol(w) for w in words if _is_declared(w, vocabulary) or w in vocabulary.constants}
    return parse(text, Scope(None, declared, vocabulary.functions), what=f"the term '{text[:60]}'")


def _formula_flaws(text: str, vocabulary: Vocabulary) -> Iterator[tuple[str, str]]:
    try:
        formula = _parsed(text, vocabulary)
    except SpecError as error:
        yield from ((mistake.message, mistake.remedy) for mistake in error.mistakes)
        return
    if formula == 0:
        yield f"the term '{text}' is zero", "Remove it."
    for name in _inner_names(formula, vocabulary):
        others = [
            factor for factor in sympy.Mul.make_args(formula) if factor.as_base_exp()[0] != symbol(name)
        ]
        if name not in names_in(*others) or names_in(formula) <= set(_inner_names(formula, vocabulary)):
            remedy = suggest(name, vocabulary.variables, "Leave it out: each term gets a coefficient anyway.")
            yield f"'{name}' is not a variable, and only scales the term '{text}'", remedy


def _inner_names(formula: Expr, vocabulary: Vocabulary) -> list[str]:
    names = sorted(names_in(formula))
    return [name for name in names if name in vocabulary.constants or not _is_declared(name, vocabulary)]


def _constants(formula: Expr, vocabulary: Vocabulary) -> dict[str, Parameter]:
    constants = {}
    for name in _inner_names(formula, vocabulary):
        size = _suggested_size(formula, symbol(name), vocabulary.sizes)
        low, high = (size / CONSTANT_RANGE, size * CONSTANT_RANGE) if size else (0.1, limits.LIBRARY_DEGREE)
        constants[name] = vocabulary.constants.get(name) or Parameter(size or 2.0, True, low, high, "log10")
    return constants


def _suggested_size(formula: Expr, constant: Expr, sizes: Mapping[str, float]) -> float | None:
    """The value that makes K + x an even sum, or k*x one, so that units do not matter. None: an exponent."""
    typical = {free: sympy.Float(sizes.get(free.name) or 1.0) for free in formula.free_symbols}
    for node in sympy.postorder_traversal(formula):
        if node.is_Pow and node.exp == constant:
            return None
        for part in node.args if node.is_Add or node.is_Mul else ():
            base, exponent = (-part if part.could_extract_minus_sign() else part).as_base_exp()
            others = node.func(*(each for each in node.args if each is not part))
            if base == constant and others.free_symbols and constant not in others.free_symbols:
                if node is formula and node.is_Mul:
                    continue
                size = (abs(others) ** ((1 if node.is_Add else -1) / exponent)).xreplace(typical)
                if size.is_Float and 0 < float(size) < math.inf:
                    return float(size)
    return 1.0


def _unused(name: str, taken: set[str], vocabulary: Vocabulary) -> str:
    numbered = itertools.chain([name], (f"{name}_{count}" for count in itertools.count(2)))
    return next(each for each in numbered if each not in taken and not _is_declared(each, vocabulary))


def _with_own_constants(term: Term, state: str, taken: set[str], vocabulary: Vocabulary) -> Term:
    names = {}
    for name in term.constants:
        names[name] = _unused(f"{name}_{state}", taken, vocabulary)
        taken.add(names[name])
    formula = substitute(term.formula, {old: symbol(new) for old, new in names.items()})
    return replace(
        term, formula=formula, constants={names[old]: each for old, each in term.constants.items()}
    )
