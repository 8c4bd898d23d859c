"""New experiments, and observables that take values from the data's rows."""

import math

import numpy as np
import petab_samples
import pytest
from prepared_tasks import doubts, perform, refusal

import dynspec

TURNOVER = """
    model: {states: {x: 0}, odes: {x: p * u - k * x}, inputs: {u: u.csv}}
    parameters: {p: {value: 2, per: experiment}, k: 1}
    experiments:
      old: {schedule: [{at: 1, set: {k: 3}, duration: 1}]}
    """


def medians(outcome):
    return outcome.tables["predictions"]["median"].to_numpy()


@pytest.mark.parametrize(
    "new",
    [
        {},
        {"set": {"k": "2 * k", "x": 5}},
        {"equilibrate": {"k": 4}, "set": {"p": 1}},
        {"set": {"k": 2}, "schedule": [{"at": 0.5, "add": {"x": 1}, "every": 1, "count": 2}]},
        {"schedule": [{"at": 0.5, "set": {"k": 9, "p": 0}, "duration": 1}]},
    ],
)
@pytest.mark.parametrize("old", [{}, {"experiments.old": "{}"}])
def test_a_new_experiment_is_as_if_the_spec_had_declared_it(write, new, old):
    write("time,u\n0,1\n1,3\n2.5,0\n", "u.csv")
    path, times = write(TURNOVER), [0, 0.7, 1.6, 4]
    declared = dynspec.load(path, {**old, "experiments.new": new}).simulate(times, ["x"], experiment="new")
    outcome = perform("predict", path, old, experiments={"new": new}, times=times, draws=100)
    assert medians(outcome) == pytest.approx(declared["x"], rel=1e-4, abs=1e-8)


def test_what_differs_between_experiments_must_be_chosen(write):
    write("time,experiment,u\n0,old,1\n0,other,5\n", "u.csv")
    path, other = write(TURNOVER), {"experiments.other": "{}", "parameters.p_other": 3}
    assert "'new' needs a value for p, u" in refusal("predict", path, other, experiments={"new": {}})
    new = {"new": {"values_from": "other"}, "own": {"values_from": "other", "set": {"p": 1}}}
    assert medians(
        perform("predict", path, other, experiments=new, times=["inf"], draws=100)
    ) == pytest.approx([15, 5])


def test_a_new_experiment_on_a_petab_problem(tmp_path):
    new = {"dosed": {"set": {"u": 4, "p": 2}, "schedule": [{"at": 1, "add": {"x": 3}}]}}
    outcome = perform("predict", petab_samples.save(tmp_path, 1), source="prior", experiments=new, times=[2])
    assert medians(outcome) == pytest.approx([0.5 * (1 - math.exp(-8)) + 3 * math.exp(-4)], rel=1e-4)


def test_a_concentration_is_set_in_a_changing_volume(tmp_path):
    model = petab_samples.MODEL.replace('size="1" constant="true"', 'size="2" constant="false"').replace(
        "<listOfRules>",
        '<listOfRules><rateRule variable="V"><math xmlns="http://www.w3.org/1998/Math/MathML"><cn>1</cn></math>'
        "</rateRule>",
    )
    (path := tmp_path / "model.xml").write_text(model)
    new = {"new": {"set": {"x": 7}, "schedule": [{"at": 1, "set": {"x": 3}}]}}
    outcome = perform("predict", path, experiments=new, variables=["x", "amount(x)"], times=[0, 1], draws=100)
    assert medians(outcome) == pytest.approx([7, 3, 14, 9])


@pytest.fixture
def scaled(tmp_path):
    return petab_samples.save(
        tmp_path,
        1,
        observables="observableId|observableFormula|noiseFormula\ny|observableParameter1_y * u|noiseParameter1_y",
        measurements="observableId|simulationConditionId|time|measurement|observableParameters|noiseParameters\n"
        "y|slow|1|1|10|0.1\ny|slow|2|1|10|0.2\ny|slow|3|1|10|0.9\ny|fast|1|1|20|1\ny|fast|1|1|30|1",
    )


def test_scales_and_sds_come_from_the_rows(scaled):
    outcome = perform("predict", scaled, source="prior", times=[1], draws=20_000)
    table = outcome.tables["predictions"]
    assert list(table["variable"]) == ["y", "y (20)", "y (30)"] and list(table["median"]) == [10, 40, 60]
    assert np.allclose(table["measured_high"] - table["median"], 1.96 * np.array([0.2, 1, 1]), rtol=0.04)
    assert "median" in outcome.choices["noise"]


def test_a_new_experiment_has_no_scale_if_the_old_ones_differ(scaled):
    options = {"source": "prior", "experiments": {"slow": None, "new": {}}, "draws": 100}
    assert "none to y in 'new'" in doubts(perform("predict", scaled, **options))
    with pytest.raises(dynspec.SpecError, match="Ask for a formula instead"):
        perform("predict", scaled, variables=["y"], **options)
