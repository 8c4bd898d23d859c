import io
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dynspec
from dynspec.methods.shared.grids import grid_values
from dynspec.runs.tasks import load_with_tasks
from tests.tasks import do

SPECS = Path(__file__).parent.parent / "specs"
DECAY = """
    model: {states: {x: x0}, odes: {x: -k*x}}
    parameters: {k: 0.5, x0: 100}
"""


@settings(max_examples=50, deadline=None, derandomize=True, database=None)
@given(st.floats(-1e6, 1e6), st.floats(1e-3, 1e6), st.integers(2, 500))
def test_a_grid_has_its_ends_and_even_steps(first, span, count):
    values = grid_values(f"{first}:{first + span}:{count}")
    assert (values[0], values[-1]) == (first, first + span)
    assert values == pytest.approx(np.linspace(first, first + span, count), abs=1e-9)


def test_the_spellings_of_a_grid():
    assert grid_values("0:10:101")[3] == 0.3
    assert grid_values("1:100:3:log") == pytest.approx([1, 10, 100])
    assert grid_values("0, 1e-3,inf").tolist() == grid_values(["0", 0.001, ".inf"]).tolist()


@pytest.mark.parametrize(
    "grid", ["0:10", "0:10:0.1", "5:1:3", "0:1:1e99", "0:1:3:log", "a", [], [[1]], "nan"]
)
def test_a_bad_grid_is_refused(grid):
    with pytest.raises(ValueError, match=r"not|must|empty"):
        grid_values(grid)


def test_without_options_it_covers_the_data_or_ten_units(write):
    table = do("simulate", SPECS / "influenza.yaml").tables["trajectories"]
    assert list(table) == ["time", "S", "I", "R", "in_bed"] and table["time"].iloc[[0, -1]].tolist() == [
        0,
        14,
    ]
    table = do("simulate", write(DECAY)).tables["trajectories"]
    assert table["x"].iloc[-1] == pytest.approx(100 * math.exp(-5))


def test_a_scan_covers_every_combination(write):
    scan = {"k": "0.1:10:3:log", "x0": [1, 2]}
    outcome = do("simulate", write(DECAY), times=[0, 0.1, 1], scan=scan, variables=["x", "2*x", "k"])
    table = outcome.tables["trajectories"]
    assert list(table) == ["k", "x0", "time", "x", "2*x", "k (2)"] and len(table.drop_duplicates()) == 18
    assert table["x"].to_numpy() == pytest.approx(table.x0 * np.exp(-table.k * table.time), rel=1e-5)
    assert len(outcome.plots["trajectories"].draw().axes[0].lines) == 6


def test_a_scan_at_one_time_is_drawn_against_the_parameter(write):
    path = write("model: {states: {x: 0}, odes: {x: u - 2*x}}\nparameters: {u: 1}")
    figure = do("simulate", path, times="inf", scan={"u": [4, 1, 2]}).plots["trajectories"].draw()
    assert figure.axes[0].lines[0].get_xydata() == pytest.approx(np.array([[1, 0.5], [2, 1], [4, 2]]))
    figure.savefig(io.BytesIO(), format="svg")


def test_a_failure_in_a_scan_names_the_values(write):
    path = write("model: {states: {x: 1}, odes: {x: k*x^2}}\nparameters: {k: 0}")
    with pytest.raises(dynspec.SolveError, match="with k = 3: "):
        do("simulate", path, times=[1], scan={"k": [0.1, 3]})


def test_experiments_that_start_at_different_times(write):
    path = write(DECAY + "    experiments: {early: {start: -2}, late: {start: 1}}")
    table = do("simulate", path).tables["trajectories"]
    assert table.groupby("experiment")["time"].min().to_dict() == {"early": -2, "late": 1}


def draws(write, noise, **options):
    path = write(DECAY + f'    observables: {{y: {{formula: x, noise: "{noise}"}}}}')
    return do("simulate", path, synthetic=True, **{"times": [0], "replicates": 20_000} | options)


def test_synthetic_lognormal_noise(write):
    values = draws(write, "lognormal(0.5)").tables["synthetic_data"]["value"]
    assert values.mean() == pytest.approx(113.3, rel=0.015)
    assert np.log(values).std() == pytest.approx(0.5, rel=0.02)


@pytest.mark.parametrize(
    ("noise", "variance"),
    [
        ("normal(0.1*y)", 100),
        ("laplace(3)", 18),
        ("student(2, 10)", 5),
        ("poisson", 100),
        ("negative_binomial(20)", 600),
        ("gamma(4)", 25),
    ],
)
def test_synthetic_noise_has_its_mean_and_variance(write, noise, variance):
    values = draws(write, noise).tables["synthetic_data"]["value"]
    assert values.mean() == pytest.approx(100, abs=4 * math.sqrt(variance / len(values)))
    assert values.var() == pytest.approx(variance, rel=0.06)


def test_values_whose_noise_is_undefined_are_left_out_with_a_doubt(write):
    outcome = draws(write, "normal(time)", times=[0, 1], replicates=3)
    assert outcome.tables["synthetic_data"]["time"].tolist() == [1, 1, 1]
    assert "3 synthetic values of y are left out" in outcome.doubts[0]
    with pytest.raises(dynspec.RunError, match="no synthetic value"):
        draws(write, "lognormal(1)", parameters={"x0": -1}, replicates=1)


def test_synthetic_data_are_seeded_labelled_and_load_back(write, tmp_path):
    write("experiment,time,y,sd,gain\na,1,0,0.01,1\na,2,0,0.02,g\nb,1,0,0.03,2*g\n", "design.csv")
    path = write("""
        model: {states: {x: x0}, odes: {x: -k*x}}
        parameters: {k: {bounds: [0.01, 10]}, x0: 100, g: 3}
        observables: {y: {formula: gain*x, per_row: [gain]}}
        experiments: {a: {}, b: {set: {x0: 10}}}
        data: design.csv
        tasks: [simulate: {synthetic: true, replicates: 2, parameters: {k: 0.7}, variables: [x]}]
    """)
    runs = [dynspec.run(path, tmp_path / f"run{n}", seed=seed) for n, seed in enumerate([1, 1, 2])]
    first, same, other = (run["simulate"].tables["synthetic_data"] for run in runs)
    assert first.equals(same) and not first["value"].equals(other["value"])
    assert set(first["replicate"]) == {"synthetic 1", "synthetic 2"}
    exact = np.tile([100 * math.exp(-0.7), 300 * math.exp(-1.4), 60 * math.exp(-0.7)], 2)
    assert (abs(first["value"] - exact) < 4 * first["sd"]).all()
    (table,) = runs[0].path.glob("**/synthetic_data.csv")
    found = do("fit", path, {"data": str(table)}, starts=2).fields
    assert found["parameters"]["k"] == pytest.approx(0.7, abs=1e-3)


def test_every_mistake_in_the_options_is_located(write):
    path = write(
        DECAY
        + """    tasks:
      - simulate:
          times: [-1, 2]
          variables: [xx]
          scan: {kk: [1, 2]}
          experiments: [default, nope]
          synthetic: true
      - fit
    """
    )
    with pytest.raises(dynspec.SpecError) as caught:
        load_with_tasks(path)
    assert [each.location.line for each in caught.value.mistakes] == [5, 6, 7, 8, 9, 9, 10, 10]
    assert "Did you mean 'k'?" in str(caught.value)


def test_a_scan_past_the_limit_is_refused_at_once(write):
    path = write(DECAY + '    tasks: [simulate: {scan: {k: "0:1:100000", x0: "0:1:100000"}}]')
    with pytest.raises(dynspec.SpecError, match="the limit is 50,000,000"):
        load_with_tasks(path)


def test_a_task_may_add_an_experiment(write):
    path = write("model: {states: {x: 1}, odes: {x: -k * x}}\nparameters: {k: 1}")
    dosed = {"set": {"k": "2"}, "schedule": [{"at": 1, "add": {"x": "1"}}]}
    table = do("simulate", path, times=[2], experiments={"default": None, "dosed": dosed}).tables[
        "trajectories"
    ]
    assert list(table["experiment"]) == ["default", "dosed"]
    assert list(table["x"]) == pytest.approx([np.exp(-2), np.exp(-4) + np.exp(-2)], rel=1e-5)
