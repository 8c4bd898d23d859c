import pytest
import sympy

import dynspec
from dynspec.formats.formula import Scope, parse
from dynspec.methods.shared.library import LibraryEntry, Vocabulary, flaws, lower
from dynspec.problem import Parameter

XY = Vocabulary(["x", "y"], ["x", "y"])


def library(*entries, vocabulary=XY):
    entries = [LibraryEntry(**each) for each in entries]
    assert not list(flaws(entries, vocabulary))
    return lower(entries, vocabulary)


def texts(*entries):
    return [term.text() for term in library(*entries)["x"]]


def test_families():
    assert texts({"polynomial": 2}) == ["1", "x", "y", "x^2", "x*y", "y^2"]
    assert texts({"polynomial": [2, 2], "of": "y"}) == ["y^2"]
    assert texts({"trigonometric": [2], "of": "y"}) == ["sin(2*y)", "cos(2*y)"]
    hill = library({"hill": 2, "half": 3, "of": "y"})["x"]
    assert [term.formula.subs("y", 6) for term in hill] == [sympy.Rational(1, 5), sympy.Rational(4, 5)]


def test_text_reads_back():
    entries = {"polynomial": 3}, {"hill": [1, 2.5], "half": "estimate"}, {"terms": ["exp(-k*x)*y", "x^n"]}
    for term in library(*entries)["y"]:
        assert parse(term.text(), Scope()) == term.formula


def test_equations_and_signs():
    found = library({"polynomial": [1, 1]}, {"terms": ["y", "x*y"], "equations": "x", "sign": "negative"})
    assert [(term.text(), term.sign) for term in found["x"]] == [("x", 0), ("y", -1), ("x*y", -1)]
    assert [term.sign for term in found["y"]] == [0, 0]


def test_constants_are_separate_and_follow_the_units():
    declared = Parameter(5.0, True, 1.0, 9.0)
    vocabulary = Vocabulary(["x", "y"], ["x", "y"], constants={"c": declared}, sizes={"x": 200.0, "y": 0.5})
    entries = {"michaelis_menten": True}, {"terms": ["exp(-k*x)", "x^2/(h^2 + x^2)", "sin(c*y)", "x^n"]}
    found = library(*entries, vocabulary=vocabulary)
    values = [each.value for term in found["x"] for each in term.constants.values()]
    assert values == pytest.approx([200, 0.5, 1 / 200, 200, 5, 2])
    names = [name for terms in found.values() for term in terms for name in term.constants]
    assert len(set(names)) == 12


@pytest.mark.parametrize(
    ("entry", "keys", "words"),
    [
        ({"terms": ["x*yy"]}, (0, "terms", 0), "'yy' is not a variable"),
        ({"terms": ["x", "sin(z)"]}, (0, "terms", 1), "'z' is not a variable"),
        ({"terms": ["x +"]}, (0, "terms", 0), "ends too early"),
        ({"polynomial": 1, "of": ["z"]}, (0, "of", 0), "unknown variable 'z'"),
        ({"polynomial": 1, "equations": ["z"]}, (0, "equations", 0), "no equation"),
        ({"polynomial": 1, "equations": ["x"]}, (), "no term for 'y'"),
    ],
)
def test_flaws(entry, keys, words):
    at, message, _ = next(flaws([LibraryEntry(**entry)], XY))
    assert at == keys and words in message


def test_a_huge_library_is_refused_before_it_is_built():
    many = Vocabulary(["x0"], [f"x{i}" for i in range(100)])
    assert "the limit is 500" in next(flaws([LibraryEntry(polynomial=20)], many))[1]


def spec(tmp_path, equation, more=""):
    path = tmp_path / "model.yaml"
    path.write_text(f"model:\n  states: {{x: 1}}\n  odes: {{x: {equation}}}\n{more}")
    return path


def test_an_incomplete_model_is_neither_solved_nor_exported(tmp_path):
    path = spec(tmp_path, "-x + unknown", "tasks: [simulate]")
    with pytest.raises(dynspec.SpecError, match="cannot be solved while 'unknown'"):
        dynspec.load(path).simulate([0, 1])
    with pytest.raises(dynspec.SpecError, match="cannot be exported while 'unknown'"):
        dynspec.load(path).export("sbml", tmp_path / "out")
    with pytest.raises(dynspec.SpecError, match=r"model.yaml:4:9: the task 'simulate' cannot work"):
        dynspec.run(path, out=tmp_path / "out")


@pytest.mark.parametrize("equation", ["x*unknown", "1 - unknown", "unknown + exp(unknown)"])
def test_unknown_is_only_added(tmp_path, equation):
    with pytest.raises(dynspec.SpecError, match="can only be added"):
        dynspec.load(spec(tmp_path, equation))


def test_a_declared_unknown_is_an_ordinary_name(tmp_path):
    problem = dynspec.load(spec(tmp_path, "unknown", "parameters: {unknown: 2}"))
    assert problem.simulate([3])["x"].tolist() == pytest.approx([7])
