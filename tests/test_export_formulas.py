import math

import libsbml
import pytest
import sympy
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from petab.v1.math import sympify_petab
from sbml_text import assigned, parameter, sbml

import dynspec
from dynspec.formats.export.formulas import DYNSPEC, PETAB, Printer, number_text
from dynspec.formats.export.names import Names
from dynspec.formats.export.sbml import sbml_text
from dynspec.formats.formula import Scope, parse
from dynspec.problem import Model, Parameter, SpecError

VALUES = {"a": 0.7, "b": 1.9, "c": -2.3, "time": 3.1}
IDS = {name: name for name in "abc"}
SEEDED = settings(max_examples=120, derandomize=True, deadline=None, database=None)
FORMS = [
    *(f"({{}}) {sign} ({{}})" for sign in ("+", "-", "*", "/", "<", ">=", "!=", "&&", "||")),
    *("-({})", "!({})", "({})^2", "({})^-3", "abs({})^(-b)", "b^sin({})", "sqrt(1 + abs({}))", "sign({})"),
    *("log(2 + cos({}), 3)", "arctan({})", "min({}, {}, a)", "piecewise({}, ({}) > a, {})"),
]


def combined(inner):
    return st.builds(str.format, st.sampled_from(FORMS), inner, inner, inner)


texts = st.recursive(st.sampled_from([*VALUES, "2", "3", "0.1", "1e-7", "pi"]), combined, max_leaves=12)


def value_of(formula):
    return float(formula.subs({s: VALUES[s.name] for s in formula.free_symbols}))


def parsed(text):
    try:
        formula = parse(text, Scope(IDS))
        value = value_of(formula)
    except (SpecError, TypeError, ValueError):  # a division by zero
        assume(False)
    assume(math.isfinite(value))
    return formula, value


@SEEDED
@given(texts)
def test_printing_and_parsing_keeps_the_value(text):
    formula, value = parsed(text)
    for dialect in (DYNSPEC, PETAB):
        back = parse(Printer(dialect, IDS)(formula), Scope(IDS, petab=dialect is PETAB))
        assert value_of(back) == pytest.approx(value, rel=1e-9, abs=1e-12)


@settings(SEEDED, max_examples=40)
@given(texts)
def test_the_petab_library_reads_the_same_value(text):
    formula, value = parsed(text)
    back = sympify_petab(Printer(PETAB, IDS)(formula))
    assert value_of(back) == pytest.approx(value, rel=1e-9, abs=1e-12)


@SEEDED
@given(st.floats(allow_nan=False, allow_infinity=False, allow_subnormal=False))
def test_numbers_round_trip_exactly(value):
    assert float(number_text(value)) == value
    formula = sympy.Float(value) * sympy.Symbol("a")
    assert float(parse(Printer(DYNSPEC, IDS)(formula), Scope(IDS)).coeff("a")) == value
    model = Model({}, definitions={"d": sympy.Float(abs(value))})
    document = libsbml.readSBMLFromString(sbml_text(model, {"a": Parameter(value)}))
    assert document.getModel().getParameter("a").getValue() == value
    assert document.getModel().getRule("d").getMath().getValue() == abs(value)


@pytest.mark.parametrize(
    "text",
    ["a * b / (c + 1)", "a - b * (c - 2)", "-a^2", "(-a)^b", "a^(b^c)", "1e-7 * sqrt(a)", "a / (2 * b)"],
)
def test_formulas_come_out_as_people_write_them(text):
    assert Printer(DYNSPEC, IDS)(parse(text, Scope(IDS))) == text


def test_a_piecewise_stays_undefined_only_between_its_cases():
    a, text = sympy.Symbol("a"), Printer(DYNSPEC, IDS)
    cases = [(1, a < 1), (2, (a >= 1) & (a < 2)), (3, a >= 2)]
    whole, partial = (
        sympy.Piecewise(*each, (sympy.nan, True), evaluate=False) for each in (cases, cases[::2])
    )
    assert text(whole).endswith(", 3)")
    back = parse(text(partial), Scope(IDS))
    assert back.subs({a: 2}) == 3 and not back.subs({a: 1.5, "time": 0}).is_real


@SEEDED
@given(st.lists(st.text("aα_2 é", max_size=4) | st.sampled_from(["time", "time_", "alpha", "x"])))
def test_new_names_are_valid_and_distinct(names):
    ids = Names(names)
    every = [*ids.values(), *(ids.fresh(name) for name in names)]
    assert len(set(every)) == len(every)
    assert all(each.isascii() and each.isidentifier() and each != "time" for each in every)
    assert ids.get("alpha", "alpha") == "alpha"


@pytest.mark.parametrize("to", ["sbml", "dynspec"])
def test_a_constant_that_is_not_real_is_exported_as_undefined(write, tmp_path, to):
    problem = dynspec.load(write(sbml(parameter("y"), assigned("y", "ln(-2)")), "model.xml"))
    back = dynspec.load(problem.export(to, tmp_path / "export").path)
    assert math.isnan(back.simulate([0], ["y"]).y[0])
