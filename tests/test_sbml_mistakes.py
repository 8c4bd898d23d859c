"""Bad or unsupported SBML gets its line and its cause."""

import random
import re

import pytest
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

X, Y = parameter("x", 1), parameter("y", 1)
CELL = (compartment(), species("S"))
PACKAGE = 'xmlns:{0}="http://www.sbml.org/sbml/level3/version1/{0}/version{1}" {0}:required="{2}"'
SUBMODEL = '<comp:listOfSubmodels><comp:submodel comp:id="a" comp:modelRef="E"/></comp:listOfSubmodels>'
DOUBLING = [function(f"f{i + 1}", f"lambda(u, f{i}(f{i}(u)))") for i in range(30)]


def with_external(source):
    external = f'<comp:externalModelDefinition comp:id="E" comp:source="{source}"/>'
    after = f"\n<comp:listOfExternalModelDefinitions>{external}</comp:listOfExternalModelDefinitions>"
    return sbml(SUBMODEL, after=after)


# The file, a part of the message, and a part of the line that it points to.
CASES = [
    (sbml(X, rate("x", "-k")), "unknown name 'k' in the rate rule for 'x'", "rateRule"),
    (sbml(X, rate("x", "f(x)")), "unknown function 'f'", "rateRule"),
    (sbml(X, rate("z", "1")), "no species, compartment or parameter 'z'", "rateRule"),
    (sbml(X, parameter("x", 2)), "'x' is repeated", 'value="2"'),
    (sbml(X, assigned("x", "1"), rate("x", "1")), "conflicts", "rateRule"),
    (sbml(X, assigned("x", "1"), event("time > 1", x="2")), "conflicts", "<event"),
    (sbml(parameter("x", 1, constant=True), rate("x", "1")), "'x' is constant", "rateRule"),
    (sbml(X, Y, assigned("x", "y"), assigned("y", "x")), "circular", "assignmentRule"),
    (sbml(X, Y, initial("x", "y"), initial("y", "x")), "circular", "initialAssignment"),
    (sbml(X, rate("x", "rateOf(x)")), "circular", 'id="x"'),
    (sbml(X, parameter("k"), rate("x", "k")), "parameter 'k' has no value", 'id="k"'),
    (sbml(compartment(), species("S", "")), "species 'S' has no initial value", "<species"),
    (sbml(compartment(size=None), species("S")), "compartment 'C' has no size", "<compartment"),
    (sbml(species("S")), "no compartment 'C'", "<species"),
    (sbml(*CELL, decay("T", "1")), "no species 'T'", "<reaction"),
    (sbml(*CELL, decay("S", "1"), rate("S", "1")), "constant or has a rule", "<reaction"),
    (sbml(*CELL, decay("S", "1").replace(' stoichiometry="1"', "")), "stoichiometry of 'S'", "<reaction"),
    (sbml(*CELL, re.sub("<kineticLaw.*Law>", "", decay("S", "1"))), "no kinetic law", "<reaction"),
    (sbml(parameter("x", "1,5")), "invalid SBML", "1,5"),
    (sbml(X, rate("x", "delay(x, 1)")), "delay()", "rateRule"),
    (sbml(X, "<constraint>{x > 0}</constraint>"), "constraints are not supported", "<constraint"),
    (sbml(X, header=PACKAGE.format("qual", 1, "true")), "package 'qual'", "<sbml"),
    (sbml(X, header=PACKAGE.format("unheard", 1, "true")), "package 'unheard'", "<sbml"),
    (
        sbml(*CELL, '<reaction id="r" reversible="false"/>', header=PACKAGE.format("fbc", 2, "false")),
        "flux balance",
        "<sbml",
    ),
    (sbml(function("f", "lambda(u, f(u))"), X, rate("x", "f(x)")), "levels of nesting", "rateRule"),
    (sbml(function("f", "lambda(u, u)"), X, rate("x", "f(x, x)")), "with 2 arguments", "rateRule"),
    (sbml(function("f0", "lambda(u, u + sin(u))"), *DOUBLING, X, rate("x", "f30(x)")), "terms", "rateRule"),
    (sbml(X, Y, algebraic("x - y")), "could determine any of 'x', 'y'", "algebraicRule"),
    (sbml(X, rate("x", "1"), algebraic("x - 1")), "nothing left to determine", "algebraicRule"),
    (sbml(X, algebraic("x - cos(x)")), "cannot be solved for 'x'", "algebraicRule"),
    (sbml(parameter("x", 0), algebraic("x^2 - 1")), "several solutions", "algebraicRule"),
    (sbml(parameter("x", 7), algebraic("sin(x) - 0.5")), "several solutions", "algebraicRule"),
    (sbml(X).replace("</model>", ""), "not valid XML", "</sbml>"),
    ("<html>\n</html>", "not SBML", "<html>"),
    (sbml(X).replace("<sbml", '<!DOCTYPE sbml [<!ENTITY e SYSTEM "e.txt">]>\n<sbml'), "entities", "DOCTYPE"),
    (sbml(X).replace("</model>", "<a>" * 500 + "</a>" * 500 + "</model>"), "nested", "<a>"),
    (with_external("../outside.xml"), "outside the model's folder", "outside.xml"),
    (with_external("urn:miriam:biomodels.db:BIOMD0000000001"), "outside the model's folder", "urn:"),
    (with_external("absent.xml"), "there is no file", "absent.xml"),
    (with_external("model.xml"), "levels of them", "comp:"),
    (sbml(X, rate("x", "-x"), SUBMODEL).replace("<minus/>", "<sep/>"), "malformed", "rateRule"),
    (re.sub(' xmlns="[^"]*"', "", sbml(X)), "namespace", "<sbml"),
    (sbml(X).replace('level="3"', 'level="1"'), "level 1 version 2 is not supported", "<sbml"),
    (sbml(SUBMODEL), "no model 'E'", "comp:submodel"),
]


@pytest.mark.parametrize(("text", "cause", "line"), CASES, ids=[cause for _, cause, _ in CASES])
def test_a_mistake_has_its_line_and_cause(write, text, cause, line):
    with pytest.raises(dynspec.SpecError) as raised:
        dynspec.load(write(text, "model.xml"))
    mistake = raised.value.mistakes[0]
    assert cause in mistake.message
    assert line in text.splitlines()[mistake.location.line - 1]
    assert mistake.remedy


def test_all_mistakes_come_at_once(write):
    with pytest.raises(dynspec.SpecError) as raised:
        dynspec.load(write(sbml(X, Y, rate("x", "a"), rate("y", "b")), "model.xml"))
    assert len(raised.value.mistakes) == 2


def test_a_link_does_not_lead_out_of_the_folder(write):
    outside, model = write(sbml(X), "outside.xml"), write(with_external("link.xml"), "problem/model.xml")
    (model.parent / "link.xml").symlink_to(outside)
    with pytest.raises(dynspec.SpecError, match="outside the model's folder"):
        dynspec.load(model)


def test_a_mistake_in_an_external_model_points_there(write):
    inner = write(sbml(X, Y, rate("x", "delay(x, 1)")), "inner.xml")
    with pytest.raises(dynspec.SpecError, match="delay") as raised:
        dynspec.load(write(with_external("inner.xml"), "model.xml"))
    place = raised.value.mistakes[0].location
    assert place.file == str(inner)
    assert "rateRule" in inner.read_text().splitlines()[place.line - 1]


def test_solving_algebraic_rules_has_a_time_limit(write, monkeypatch):
    monkeypatch.setattr("dynspec.problem.limits.ALGEBRAIC_SECONDS", 0)
    with pytest.raises(dynspec.SpecError, match="cannot be solved"):
        dynspec.load(write(sbml(X, algebraic("x - 1")), "model.xml"))


def damaged(text, generator):
    """With one attribute, tag or element removed, or replaced by another from the file."""
    pattern = generator.choice(
        [r' [\w:]+="[^"]*"', r'"[^"]*"', r"<\w+/>", r"<(\w+)[^<>]*>.*?</\1>", r"<[^<>]*/>"]
    )
    found = list(re.finditer(pattern, text, re.DOTALL if generator.random() < 0.1 else 0))
    old, new = generator.choice(found), generator.choice(["", generator.choice(found)[0]])
    return text[: old.start()] + new + text[old.end() :]


def test_a_damaged_file_never_gives_a_traceback(write):
    whole = sbml(
        function("f", "lambda(u, 2 * u)"),
        *(compartment(constant=False), species("S"), X, Y, parameter("z")),
        *(initial("x", "2"), rate("x", "f(x) - root(3, S)"), assigned("y", "piecewise(1, x > 2, log(2, x))")),
        *(algebraic("z - rateOf(S)"), decay("S", "k * S", '<localParameter id="k" value="1"/>')),
        event("time > 1", S="1", C="3"),
    )
    generator, refused = random.Random(0), 0
    for _ in range(200):
        try:
            dynspec.load(write(damaged(whole, generator), "model.xml"))
        except dynspec.SpecError:
            refused += 1
    assert 50 < refused < 200
