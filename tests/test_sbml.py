"""SBML models give the right numbers."""

import math
import random

import numpy as np
import pytest
import sympy
from sbml_formulas import random_formula
from sbml_text import (
    algebraic,
    assigned,
    compartment,
    decay,
    event,
    function,
    initial,
    parameter,
    rate,
    sbml,
    species,
)

import dynspec
from conformance import sbml as suite
from dynspec.formats.files import Files
from dynspec.formats.sbml.mathml import product
from dynspec.formats.sbml.reader import read_sbml
from dynspec.methods.forward.trajectories import Trajectories
from dynspec.problem import Experiment, Period, Problem


@pytest.fixture
def values(write):
    def simulate(elements, variables, time=0.0, **options):
        problem = dynspec.load(write(sbml(*elements), "model.xml"))
        return pytest.approx(problem.simulate([time], variables, **options).to_numpy()[0, 1:].tolist(), 1e-6)

    return simulate


def test_a_sample_of_the_sbml_test_suite(corpora):
    for case in suite.cases()[::23]:
        outcome, particulars = suite.run(case)
        assert outcome == ("passed" if suite.TARGETS[case.group] else "refused"), (case.name, particulars)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("log(2, 8)", 3),
        ("log(100)", 2),
        ("rem(-7, 4)", -3),
        ("quotient(-7, 4)", -1),
        ("root(3, x - 8)", -2),
        ("ceil(sinh(x + 1))", 2),
        ("k / x", math.inf),
        ("piecewise(1, k / x > 2, 3)", 1),
        ("rem(rem(rem(rem(rem(rem(k + 98, 51), 26), 12), 7), 3), k)", 1),
    ],
)
def test_formulas_as_rules_and_as_initial_values(values, formula, expected):
    declared = [parameter("k", 2), parameter("x", 0), rate("x", "1"), parameter("f"), parameter("g")]
    assert values([*declared, assigned("f", formula), initial("g", formula)], ["f", "g"]) == [expected] * 2


@pytest.mark.parametrize("seed", range(5))
def test_random_mathml_agrees_with_python(values, seed):
    generator = random.Random(seed)
    leaves = {"a": 0.37, "x": -1.7, "2": 2, "0.45": 0.45, "true": 1, "pi": math.pi, "(time + 0.8)": 0.8}
    drawn = {f"f{i}": random_formula(generator, leaves, 4) for i in range(30)}
    elements = [parameter("a", 0.37), parameter("x", -1.7), rate("x", "a"), *map(parameter, drawn)]
    elements += [assigned(name, text) for name, (text, _) in drawn.items()]
    assert values(elements, list(drawn)) == [value for _, value in drawn.values()]


def test_the_quick_product_is_sympys():
    generator, (a, b, c) = random.Random(0), sympy.symbols("a b c")
    pool = [
        a,
        b,
        c,
        a + b,
        b + 1,
        1 / a,
        b**c,
        1 / (a + c),
        a * c,
        -b,
        sympy.exp(a),
        *map(sympy.S, (1, 2, 0.5)),
    ]
    for _ in range(300):
        factors = generator.choices(pool, k=generator.randrange(5))
        assert product(*factors).args == sympy.Mul(*factors).args


def test_an_initial_amount_becomes_a_concentration(values):
    assert values([compartment(), species("S")], ["S", "concentration(S)", "amount(S)"]) == [3, 3, 6]


def test_a_growing_compartment_dilutes(values):
    elements = [compartment(constant=False), species("S"), rate("C", "1"), decay("S", "S * C")]
    amount = 6 * math.exp(-1)
    expected = [amount, amount / 3, -amount / 3 - amount / 9]
    elements += [parameter("slope"), assigned("slope", "rateOf(S)")]
    assert values(elements, ["amount(S)", "S", "slope"], 1.0) == expected


def test_a_rate_rule_keeps_the_amount_when_the_compartment_jumps(values):
    elements = [compartment(constant=False), species("S"), rate("S", "1"), event("time >= 1", C="4")]
    assert values(elements, ["S"], 2.0) == [(3 + 1) / 2 + 1]


def test_a_boundary_species_follows_its_parameter(values):
    elements = [compartment(), species("B", boundary=True), parameter("p", 1), parameter("x", 0)]
    elements += [initial("B", "p"), rate("x", "2 * B")]
    assert values(elements, ["x"], 3.0, parameters={"p": 5}) == [30]


def test_a_local_parameter_shadows_and_can_be_set(values):
    elements = [compartment(size=1), species("S"), parameter("k", 9)]
    elements.append(decay("S", "k * S", '<localParameter id="k" value="1"/>'))
    assert values(elements, ["S"], 1.0) == [6 * math.exp(-1)]
    assert values(elements, ["S"], 1.0, parameters={"decay_k": 2}) == [6 * math.exp(-2)]


def test_an_id_called_time_is_not_the_clock(values):
    assert values([parameter("time", 7), parameter("x", 0), rate("x", "time")], ["time", "x"], 2.0) == [7, 2]


@pytest.mark.parametrize(
    ("stated", "rule", "expected"),
    [
        (None, "2 * y - x", 2),
        (1, "y^2 - x", 2),
        (-1, "y^2 - x", -2),
        (None, "y^2 - x", 2),
        (None, "exp(2 * y) - x", math.log(2)),
        (None, "y^2.5 - x", 4**0.4),
        (None, "y + y / (1 + y) - x", 1 + math.sqrt(5)),
        (0.2014, "sin(y) - x / 5", math.asin(0.8)),
    ],
)
def test_algebraic_rules(values, stated, rule, expected):
    elements = [parameter("x", 1), rate("x", "1"), parameter("y", stated), algebraic(rule)]
    assert values(elements, ["y"], 3.0) == [expected]


def test_algebraic_rules_together_and_through_a_rule(values):
    elements = [*map(parameter, "uvw"), assigned("w", "2 * v"), algebraic("u + w - time"), algebraic("u - v")]
    assert values(elements, ["u", "v", "w"], 6.0) == [2, 2, 4]


def test_functions_take_conditions_and_rates(values):
    elements = [function("f", "lambda(c, s, piecewise(rateOf(s), c, 0))"), parameter("x", 1), parameter("y")]
    assert values([*elements, rate("x", "3"), assigned("y", "f(x > 0, x)")], ["y"]) == [3]


def test_an_external_model_is_flattened_and_recorded(write):
    inner = write(sbml(parameter("x", 1), rate("x", "-x")), "parts/inner.xml")
    external = '<comp:externalModelDefinition comp:id="E" comp:source="parts/inner.xml" comp:modelRef="m"/>'
    text = sbml(
        '<comp:listOfSubmodels><comp:submodel comp:id="a" comp:modelRef="E"/></comp:listOfSubmodels>',
        after=f"<comp:listOfExternalModelDefinitions>{external}</comp:listOfExternalModelDefinitions>",
    )
    problem = dynspec.load(write(text.replace('<model id="m"', '<model id="top"'), "model.xml"))
    assert problem.simulate([1.0])["a__x"][0] == pytest.approx(math.exp(-1))
    assert inner.resolve() in problem.study.files


@pytest.mark.parametrize("as_states", [(), ("C",)])
def test_changes_keep_concentrations_and_amounts_in_their_meaning(write, as_states):
    text = sbml(compartment(), species("A"), species("B"), species("n", amounts=True))
    model = read_sbml(Files(), write(text, "model.xml"), as_states=as_states)
    changes = model.changes({"C": sympy.S(4), "A": sympy.S(5)}, initial=False)
    experiments = {"e": Experiment((Period(), Period(1.0, changes)))}
    problem = Problem("m", model.model, model.parameters, experiments=experiments)
    frame = Trajectories(problem).frame([0, 2], ["A", "B", "n", "amount(A)"], {})
    np.testing.assert_allclose(frame.to_numpy()[:, 1:], [[3, 3, 6, 6], [5, 3, 6, 20]])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "iso-8859-1"])
def test_encodings_and_line_ends(tmp_path, encoding):
    text = sbml(parameter("x", 4)).replace('id="x"', 'id="x" name="café"').replace("\n", "\r\n")
    (tmp_path / "model.xml").write_bytes(
        text.replace("UTF-8", encoding.removesuffix("-sig")).encode(encoding)
    )
    assert dynspec.load(tmp_path / "model.xml").simulate([0], ["x"])["x"][0] == 4
