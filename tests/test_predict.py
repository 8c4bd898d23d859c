"""`predict` against closed forms."""

import numpy as np
import pytest
from prepared_tasks import doubts, perform, refusal
from running import numbers
from scipy import stats

import dynspec
from dynspec.methods.base import Outcome
from dynspec.methods.posterior.draws import Draws

TIMES, VALUES, SD, Z = np.arange(5.0), np.array([1.2, 1.9, 3.3, 3.8, 5.1]), 0.5, 1.959964
LINE = """
    model: {states: {x: a}, odes: {x: b}}
    parameters: {a: {prior: "normal(0, 2)"}, b: {prior: "normal(0, 2)"}}
    observables: {y: {formula: x, noise: normal(0.5)}}
    data: data.csv
    """
DECAY = """
    model: {states: {x: 10}, odes: {x: -k * x}}
    parameters: {k: {bounds: [0.5, 1.5]}}
    """


@pytest.fixture
def line(write):
    write(
        "time,y\n" + "".join(f"{time},{value}\n" for time, value in zip(TIMES, VALUES, strict=True)),
        "data.csv",
    )
    return write(LINE)


def posterior_of_line():
    design = np.column_stack([np.ones(5), TIMES])
    covariance = np.linalg.inv(design.T @ design / SD**2 + np.eye(2) / 4)
    return covariance @ design.T @ VALUES / SD**2, covariance


def assert_bands_of_line(table, tolerance):
    """The tolerance is in sds."""
    (centre, covariance), design = posterior_of_line(), np.column_stack([np.ones(len(table)), table["time"]])
    mean, sd = design @ centre, np.sqrt(np.einsum("ti,ij,tj->t", design, covariance, design))
    whole = np.hypot(sd, SD)
    for column, spread, z in [
        ("median", sd, 0), ("mean", sd, 0), ("low", sd, -Z), ("high", sd, Z),
        ("measured_low", whole, -Z), ("measured_high", whole, Z),
    ]:  # fmt: skip
        assert np.abs((table[column] - mean) / spread - z).max() < tolerance, column
    assert np.allclose(table["sd"], sd, rtol=tolerance / 2)


def after(kind, *draws, **more):
    return {kind: Outcome({}, [], draws=Draws(*draws, **more))}


def test_bands_from_chains(line):
    values = np.random.default_rng(0).multivariate_normal(*posterior_of_line(), (4, 10_000))
    outcome = perform(
        "predict", line, earlier=after("sample", ["a", "b"], values), times=[0, 2, 10], draws=40_000
    )
    assert_bands_of_line(outcome.tables["predictions"], 0.05)
    assert not outcome.doubts and not outcome.others


def test_bands_from_weighted_draws_in_another_order(line):
    centre, covariance = posterior_of_line()
    wide = stats.multivariate_normal(centre + 0.1, 4 * covariance)
    values = wide.rvs(80_000, np.random.default_rng(0))
    weights = stats.multivariate_normal(centre, covariance).pdf(values) / wide.pdf(values)
    earlier = after("abc", ["b", "a"], values[None, :, ::-1], weights[None])
    assert_bands_of_line(
        perform("predict", line, earlier=earlier, draws=20_000, times=[0, 9]).tables["predictions"], 0.06
    )


def test_after_a_fit_whose_starts_all_agree_the_posterior_is_sampled(line, tmp_path):
    overrides = {"tasks": "[{fit: {starts: 5}}, {predict: {times: [0, 2, 10], draws: 4000}}]"}
    run = dynspec.run(line, tmp_path / "run", overrides=overrides, workers=1)
    assert run.tasks[0]["converged"] == 5 and run.tasks[1]["source"] == "sample"
    assert "No 'sample' came before, so one was run" in run.tasks[1]["answer"][-1]
    assert_bands_of_line(run["predict"].tables["predictions"], 0.2)
    again = dynspec.run(line, tmp_path / "run", overrides=overrides, workers=1, resume=True)
    assert numbers(again) == numbers(run)


def test_the_approximation_is_calibrated(line):
    outcome = perform("predict", line, source="approximation", times=[0, 2, 10], draws=8000)
    assert outcome.fields["source"] == "approximation"
    assert_bands_of_line(outcome.tables["predictions"], 0.15)


def test_what_the_data_leave_open_stays_open(line):
    changes = {"parameters.c": "{bounds: [1, 100]}", "model.states.z": "c"}
    last = perform("predict", line, changes, source="approximation", variables=["z"]).fields["last"]
    assert last["default"]["z"]["band"] == pytest.approx((3.475, 97.525), abs=1.5)


def test_without_data_the_prior_is_used_for_any_formula(write):
    outcome = perform("predict", write(DECAY), variables=["log(x / 10)"], times=[2], level=0.8)
    assert outcome.fields["source"] == "prior"
    assert outcome.fields["last"]["default"]["log(x / 10)"]["band"] == pytest.approx((-2.8, -1.2), abs=2e-3)
    with pytest.raises(dynspec.SpecError, match="prior of 'k' is improper"):
        perform("predict", write(DECAY), {"parameters.k.bounds": "[0, inf]"})


@pytest.mark.parametrize(
    ("noise", "law"),
    [
        ("lognormal(0.5)", stats.lognorm(0.5, scale=10)),
        ("poisson", stats.poisson(10)),
        ("normal(0.1 * y)", stats.norm(10, 1)),
        ("negative_binomial(4)", stats.nbinom(4, 4 / 14)),
    ],
)
def test_new_measurements_follow_the_noise(write, noise, law):
    path = write(f"model: {{define: {{x: 10 * t}}}}\nobservables: {{y: {{formula: x, noise: '{noise}'}}}}")
    outcome = perform("predict", path, times=[0, 1], draws=100_000, level=0.9)
    table = outcome.tables["predictions"][["low", "high", "measured_low", "measured_high"]]
    assert table.to_numpy() == pytest.approx(np.array([[0] * 4, [10, 10, *law.interval(0.9)]]), rel=0.01)
    assert not outcome.doubts


def test_a_stochastic_model_mixes_its_own_spread_with_that_of_the_parameters(write):
    # Poisson arrivals at a gamma-distributed rate are negative binomial.
    path = write("""
        model: {dynamics: jump, states: {n: 0}, reactions: {birth: {equation: -> n, rate: k}}}
        parameters: {k: {prior: "gamma(5, 1)"}}
        """)
    (row,) = perform("predict", path, times=[4], draws=20_000).tables["predictions"].itertuples()
    law = stats.nbinom(5, 1 / 5)
    assert (row.mean, row.sd) == pytest.approx((law.mean(), law.std()), rel=0.02)
    assert (row.low, row.high) == pytest.approx(law.interval(0.95), abs=1)


def test_a_simulator_of_ones_own_is_run_in_batches(write, tmp_path):
    write("def simulate(k, times):\n    assert k < 1.4\n    return {'x': k * times}", "own.py")
    write("time,x\n1,1\n2,2\n", "data.csv")
    path = write("""
        model: {python: {file: own.py, outputs: {x: time}}}
        parameters: {k: {bounds: [0.5, 1.5]}}
        data: data.csv
        tasks: [{predict: {source: prior, draws: 110}}]
        """)
    (task,) = dynspec.run(path, tmp_path / "run", allow_code=True, workers=1).tasks
    last = task["last"]["default"]["x"]
    assert task["failed"] == 11 and last["measured"] is None
    assert (last["time"], last["median"]) == pytest.approx((2, 1.9))


def test_failed_simulations_are_counted(write):
    # x = 1 / (1 - k t) explodes before time 1 for the quarter of the draws with k above 1.
    path = write("model: {states: {x: 1}, odes: {x: k * x^2}}\nparameters: {k: {bounds: [0.25, 1.25]}}")
    outcome = perform("predict", path, times=[1], draws=200)
    assert outcome.fields["failed"] == 50 and outcome.tables["predictions"]["draws"][0] == 150
    assert "50 in 'default'" in doubts(outcome) and "may be far off" in doubts(outcome)
    with pytest.raises(dynspec.RunError, match="all 200 simulations failed"):
        perform("predict", path, times=[5], draws=200)


def test_an_undefined_value_costs_only_its_own_point(write):
    outcome = perform("predict", write(DECAY), variables=["1 / (10 - x)", "x"], times=[0, 1], draws=100)
    assert list(outcome.tables["predictions"]["draws"]) == [0, 100, 100, 100]
    assert "1 / (10 - x) in 'default' (up to 100 draws, at time 0)" in doubts(outcome)


def test_unconverged_draws_taint_the_bands(line):
    earlier = after("sample", ["a", "b"], np.random.default_rng(0).random((1, 30, 2)), doubt="R-hat is 2")
    found = doubts(perform("predict", line, earlier=earlier, draws=100))
    assert "cannot be trusted" in found and "count as only 30" in found


def test_an_ensemble_from_a_table(write, tmp_path):
    write("k;Weight\n0,5;1\n1;8\n1,5;1\n", "members.csv")
    outcome = perform("predict", write(DECAY), ensemble="members.csv", variables=["k"], times=[0])
    (row,) = outcome.tables["predictions"].itertuples()
    assert (row.low, row.median, row.high, row.sd**2) == pytest.approx((0.5, 1, 1.5, 0.05))
    write("k\n" + "1.0000001\n1.0000002\n" * 50, "members.csv")
    assert "all but equal" in doubts(perform("predict", write(DECAY), ensemble="members.csv"))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("a\n1", "no column for b"),
        ("a,b,nllh\n1,1,5", "'nllh' is not a parameter"),
        ("a,b\n1,1\n2,", "members.csv:3: 'b' needs a finite number"),
        ("a,b,weight\n1,1,-3", "a weight is negative"),
        ("a,b", "no members"),
        ("a,b\n-7,1", "outside its range"),
    ],
)
def test_mistakes_in_an_ensemble(line, write, table, message):
    write(table, "members.csv")
    assert message in refusal("predict", line, {"parameters.a.bounds": "[0, 9]"}, ensemble="members.csv")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variables": ["xx"]}, "Did you mean 'x'"),
        ({"experiments": ["defualt"]}, "Did you mean 'default'"),
        ({"experiments": {"default": {"set": {"a": 1}}}}, "'default' already"),
        ({"experiments": {"new": {"set": {"q": 1}}}}, "unknown name 'q'"),
        ({"experiments": {"new": {"start": 3}}, "times": [1]}, "before experiment 'new' starts"),
        ({"level": 0.9999}, "leave none outside"),
        ({"times": "0:1:100000"}, "Ask for fewer"),
    ],
)
def test_mistakes(line, options, message):
    assert message in refusal("predict", line, **options)


def test_a_posterior_that_cannot_be_sampled_is_explained(line):
    assert "'a' is improper" in refusal("predict", line, {"parameters.a": "{value: 1, estimate: true}"})


def test_an_undeclared_sd_is_no_improper_prior(write):
    outcome = perform("predict", write(DECAY), {"observables.y": "x"}, times=[1])
    assert outcome.fields["source"] == "prior"


@pytest.mark.parametrize(("count", "is_doubted"), [(2, True), (10**6, False)])
def test_langevin_trajectories_that_were_held_at_0_are_doubted(write, count, is_doubted):
    path = write(f"""
        model: {{dynamics: langevin, states: {{A: {count}}}, reactions: {{r: {{equation: A ->, rate: A}}}}}}
        """)
    outcome = perform("predict", path, variables=["A", "2 * A"], times=[3], draws=100)
    assert ("of 100 trajectories a count or a rate had to be held at 0" in doubts(outcome)) == is_doubted


def test_without_noise_there_are_no_columns_of_measurements(write):
    path = write("model: {states: {x: 1}, odes: {x: -k * x}}\nparameters: {k: {bounds: [1, 2]}}")
    tables = perform("predict", path, draws=100).tables
    assert list(tables["last"]) == ["experiment", "variable", "time", "median", "low", "high"]
    assert not tables["predictions"].isna().any().any()
