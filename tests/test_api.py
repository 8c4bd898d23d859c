"""What Python callers hand over is checked as strictly as a spec."""

import math
from pathlib import Path

import pandas
import pytest

import dynspec


@pytest.fixture(scope="module")
def problem():
    return dynspec.load(Path(__file__).parent.parent / "specs" / "influenza.yaml")


@pytest.mark.parametrize(
    ("solver", "named"),
    [
        ({"rtol": 5}, "'rtol'.*0.1"),
        ({"threads": 0}, "'threads'"),
        ({"gradient": "adjiont"}, "'gradient'.*'adjoint'"),
        ({"rtoll": 1e-6}, "Did you mean 'rtol'"),
        ({"engine": "cvode"}, "'engine'.*'amici'"),
    ],
)
def test_bad_solver_settings_are_refused(problem, solver, named):
    with pytest.raises(dynspec.SpecError, match=named):
        problem.objective(**solver)


def test_solver_settings_replace_only_their_own(problem):
    solver = problem.solved_by(rtol=1e-9 / 3, max_steps=1e6, atol=None).solver
    assert (solver.rtol, solver.max_steps, solver.atol, solver.threads) == (1e-9 / 3, 10**6, None, 1)


def test_nan_is_not_taken_for_the_default_value(problem, tmp_path):
    for use in (problem.evaluate, lambda values: problem.export("sbml", tmp_path, parameters=values)):
        with pytest.raises(dynspec.SpecError, match="'beta' is NaN"):
            use({"beta": math.nan})


def test_a_row_of_a_table_serves_as_parameter_values(problem):
    values = {"beta": 2.0, "gamma": 0.4}
    assert problem.evaluate(pandas.Series(values)) == problem.evaluate(values) != problem.evaluate()
