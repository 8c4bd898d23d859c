"""A number is folded into a formula in several places. Each must give what the processor would."""

import json
import math
import re

import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

import dynspec
from dynspec.engines.amici.translation import Translation
from dynspec.engines.jit.equations import Equations
from dynspec.engines.protocol import Protocol
from dynspec.formats.formula import Scope, parse
from dynspec.methods.discover.paper.narrowing import _degrees

OPERATIONS = {
    "({} + {})": np.add,
    "({} - {})": np.subtract,
    "({} * {})": np.multiply,
    "({} / {})": np.divide,
    "({})^({})": np.power,
    "max({}, {})": np.maximum,
    "exp({})": lambda a, _: np.exp(a),
    "tanh({})": lambda a, _: np.tanh(a),
    "abs({})": lambda a, _: np.abs(a),
}
FORMULAS = st.recursive(
    st.sampled_from(["a", "b", "x", "2", "65", "0.5", "999999937"]),
    lambda inner: st.tuples(st.sampled_from(list(OPERATIONS)), inner, inner),
    max_leaves=7,
)
NUMBERS = st.sampled_from([1, -1, 2, -3, 9, 101, 0.25, 999999999])


def text_of(tree):
    return tree if isinstance(tree, str) else tree[0].format(*map(text_of, tree[1:]))


def value_of(tree, values):
    """NaN if any part is not finite, as algebra may then rescue what doubles lose."""
    if isinstance(tree, str):
        return float(values.get(tree, tree))
    operands = [value_of(each, values) for each in tree[1:]]
    with np.errstate(all="ignore"):
        value = OPERATIONS[tree[0]](*operands)
    is_moderate = value == 0 or 1e-100 < abs(value) < 1e100
    return value if is_moderate and not np.isnan(operands).any() else math.nan


@settings(max_examples=60, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(FORMULAS, NUMBERS, NUMBERS)
def test_a_formula_has_one_value_however_its_numbers_get_in(write, tree, a, b):
    text, numbers, found = text_of(tree), {"a": a, "b": b}, []
    for model in (
        {"define": {**numbers, "y": text}},
        {"constants": numbers, "define": {"y": text}},
        {"functions": {"f(a, b)": text}, "define": {"y": f"f({a}, {b})"}},
    ):
        path = write(json.dumps({"model": {"states": {"x": 1.5}, **model}}))
        try:
            found.append(dynspec.load(path).simulate([0], ["y"]).y[0])
        except (dynspec.SpecError, dynspec.SolveError):
            found.append(math.nan)
    expected = value_of(tree, numbers | {"x": 1.5})
    assume(math.isfinite(expected))
    assert found == pytest.approx([expected] * 3, rel=1e-5, abs=1e-6)


def test_amici_finds_a_kink_without_multiplying_out_a_power_of_a_sum(write):
    states = dict.fromkeys("abcdefghij", 0.1)
    model = {"states": states, "odes": dict.fromkeys(states, f"max(({'+'.join(states)})^64 - a, 2 * b + 1)")}
    protocol = Protocol(dynspec.load(write(json.dumps({"model": model}))).symbolic, ["default"])
    (reaction,) = Translation(Equations(protocol), set()).model.reactions
    assert reaction.rate.func.__name__ == "Max"


def test_the_degrees_of_a_term_are_told_without_multiplying_it_out():
    texts = ["((x + y + k)^64 + 1)^64", "k * x * y / (1 + x^3)", "k", "x^0.5", "sin(x)", "2^x"]
    found = [_degrees(parse(text, Scope()), ["x", "y"]) for text in texts]
    assert found == [(4096, 0), (2, 3), (0, 0), None, None, None]


@pytest.mark.parametrize(
    ("text", "a", "b", "expected"),
    [
        ("(a / max(65, x))^exp(b)", 1.25, 65, 0),
        ("(x / a)^b", 1001, 200, (1000 / 1001) ** 200),
        ("(a / x)^b", -1001, 201, -(1.001**201)),
        ("(a * x)^b", 0.00101, -300.5, 1.01**-300.5),
        ("(x^3 / a)^b", 999999999, 60, (1e9 / 999999999) ** 60),
        ("(a * x^3 / (x^4 + x^3))^b", -1001, 61, -1),
        ("(a * x / (x + 1))^b", -1, 13, -((1000 / 1001) ** 13)),
        ("((x^3 + a) / (x^3 - a))^b", 1, 60, (1 + 2e-9) ** 60),
        ("(a * (x - 1000) * x)^b", 1e9, 40, 0),
    ],
)
def test_a_power_is_in_range_though_those_of_its_factors_are_not(write, text, a, b, expected):
    for model in (
        {"define": {"y": re.sub(r"\b[ab]\b", lambda name: f"({a if name[0] == 'a' else b})", text)}},
        {"define": {"a": a, "b": b, "y": text}},
        {"constants": {"a": a, "b": b}, "define": {"y": text}},
        {"functions": {"f(a, b)": text}, "define": {"y": f"f({a}, {b})"}},
    ):
        path = write(json.dumps({"model": {"states": {"x": 1000}, **model}}))
        assert dynspec.load(path).simulate([0], ["y"]).y[0] == pytest.approx(expected, rel=1e-10, abs=0), (
            model
        )


def test_such_a_power_has_its_gradient(write):
    write("time,y\n0,0\n", "data.csv")
    spec = {
        "model": {"states": {"x": "k"}, "odes": {"x": 0}},
        "parameters": {"k": {"value": 1000, "bounds": [1, 2000]}},
        "observables": {"y": {"formula": "(x / 1000)^200", "noise": "normal(1)"}},
        "data": "data.csv",
    }
    found = dynspec.load(write(json.dumps(spec))).evaluate(gradient=True)
    assert found["gradient"]["k"] == pytest.approx(200 / 1000)


@pytest.mark.parametrize(
    ("section", "first"), [("define", "x"), ("define", "x * k"), ("constants", "k"), ("constants", "k * k")]
)
def test_nested_powers_may_have_an_exponent_beyond_32_bits(write, section, first):
    chain = {"a0": first} | {f"a{n + 1}": f"a{n}^64" for n in range(6)}
    value = 1 + 2**-36
    spec = {"model": {"states": {"x": value}, section: chain}, "parameters": {"k": value}}
    found = dynspec.load(write(json.dumps(spec))).simulate([0], ["a6"]).a6[0]
    assert found == pytest.approx(math.exp(1 + first.count("*")), rel=1e-4)
