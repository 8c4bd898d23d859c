"""Python's recursion limit belongs to the user's program, until a formula needs more."""

import json
import pickle
import subprocess
import sys

import pytest
from sbml_text import assigned, function, parameter, sbml

import dynspec
from dynspec.problem import limits
from dynspec.runs.workers.job import receive

DEFAULT = 1000


@pytest.fixture(autouse=True)
def default_limit():
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(DEFAULT)
    yield
    sys.setrecursionlimit(before)


def spec(**model):
    return json.dumps({"model": {"states": {"x": 1}, **model}})


def test_importing_and_an_ordinary_model_leave_the_limit_alone(write):
    script = "import sys, dynspec; dynspec.load(sys.argv[1]); print(sys.getrecursionlimit())"
    command = [sys.executable, "-c", script, write(spec(odes={"x": "-x^2 / (1 + exp(-x))"}))]
    assert int(subprocess.run(command, capture_output=True, check=True).stdout) == DEFAULT


LEVELS = limits.FORMULA_DEPTH - 5
DEEP = {
    "brackets.yaml": spec(define={"y": "(" * LEVELS + "x" + ")" * LEVELS}),
    "calls.yaml": spec(define={"y": "x^(2 * " * (LEVELS // 2) + "x" + ")" * (LEVELS // 2)}),
    "definitions.yaml": spec(
        define={"d0": "x", **{f"d{i + 1}": f"x^(2 * d{i})" for i in range(LEVELS)}, "y": f"d{LEVELS}"}
    ),
    "rule.xml": sbml(
        parameter("x", 1), parameter("y"), assigned("y", "x^(2 * " * LEVELS + "x" + ")" * LEVELS)
    ),
    "functions.xml": sbml(
        function("f0", "lambda(a, a)"),
        *(function(f"f{i + 1}", f"lambda(a, f{i}(a))") for i in range(2 * LEVELS)),
        parameter("x", 1),
        parameter("y"),
        assigned("y", f"f{2 * LEVELS}(x)"),
    ),
}


@pytest.mark.parametrize("name", DEEP)
def test_a_deep_formula_gets_its_room(write, tmp_path, name):
    problem = dynspec.load(write(DEEP[name], name))
    back = dynspec.load(problem.export("sbml", tmp_path / "export").path)
    assert problem.simulate([0], ["y"]).y[0] == back.simulate([0], ["y"]).y[0] == 1


def test_a_worker_has_room_for_any_formula(monkeypatch):
    monkeypatch.setattr("dynspec.runs.workers.job.threadpool_limits", lambda _: None)
    receive("a new job", pickle.dumps(None))
    assert sys.getrecursionlimit() > 12 * limits.EXPANDED_DEPTH
