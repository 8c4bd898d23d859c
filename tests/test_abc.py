"""The `abc` task against known posteriors, and what it does when things go wrong."""

import math
import time

import numpy as np
import pyabc
import pytest
from running import numbers
from scipy import stats

import dynspec
from benchmarks.abc import disagreement, stock
from conformance import abc_problems as problems
from conformance.abc_running import infer
from dynspec.problem import RunError

CONSTANT = "model: {states: {x: 0}, odes: {x: 0}}\ndata: data.csv\n"


@pytest.fixture
def constant(write):
    """A spec in which y measures a formula of the parameters."""

    def make(parameters, formula, noise, values):
        write("time,y\n" + "".join(f"{t},{value}\n" for t, value in enumerate(values)), "data.csv")
        observable = f'{{formula: "{formula}"' + (f', noise: "{noise}"}}' if noise else "}")
        return write(f"{CONSTANT}parameters: {parameters}\nobservables: {{y: {observable}}}\n")

    return make


def assert_exact(case, found):
    assert found.fields["method"] == "exact" and found.fields["temperature"] == 1
    assert case.gap(found.draws) * math.sqrt(found.state.last.particles.ess) < 2.3


@pytest.mark.parametrize("options", [{}, {"family": "laplace"}, {"estimate_sd": True}], ids=str)
def test_conversion_matches_quadrature(tmp_path, options):
    case = problems.conversion(tmp_path, **options)
    found = infer(case.spec, population=200)
    assert_exact(case, found)
    assert "estimate_sd" in options or found.fields["simulations"] < 0.2 * 36_431
    assert found.state.last.particles.ess > 60


def test_a_jump_process_matches_its_exact_posterior(tmp_path):
    case = problems.mrna(tmp_path, seed=2)
    assert_exact(case, infer(case.spec, population=400))


def test_stock_pyabc_agrees(tmp_path):
    case = problems.conversion(tmp_path)
    theirs, _ = stock(case, "exact", 40, tmp_path / "stock.db")
    assert disagreement(infer(case.spec, population=300).draws, theirs)[1] < 2.3


@pytest.mark.parametrize("method", ["exact", "distance"])
def test_every_generation_is_the_prior_if_the_parameters_are_ignored(constant, method):
    spec = constant(
        '{a: {prior: "uniform(2, 5)"}, b: {prior: "lognormal(1, 0.5)"}}', "x + 0*a*b", "normal(1)", [0]
    )
    found = infer(spec, method=method, population=2500, max_generations=3).state
    for generation in range(len(found.generations)):
        draws = found.draws(0, generation)
        assert draws.shares @ draws.pooled[:, 0] == pytest.approx(3.5, abs=0.06)
        assert draws.shares @ (draws.pooled[:, 1] < math.e) == pytest.approx(0.5, abs=0.035)
    assert method == "exact" or len(found.generations) == 3


@pytest.mark.parametrize(
    ("parameter", "noise", "value", "mean", "sd"),
    [
        ('{prior: "normal(0, 1)"}', "normal(1)", 2, 1, math.sqrt(0.5)),
        ("{bounds: [1, 100], scale: log10}", "normal(1e5)", 0, 50.5, 28.58),
        ('{prior: "normal(0, 1)", bounds: [0, 10]}', "normal(1e5)", 0, 0.797885, 0.6028),
        ('{prior: "gamma(2, 1)"}', "poisson", 7, 4.5, 1.5),
        ('{prior: "normal(0, 1)"}', "normal(1)", "<0", -1 / math.sqrt(math.pi), math.sqrt(1 - 1 / math.pi)),
    ],
    ids=["prior counted once", "no Jacobian", "truncation", "counts", "censored"],
)
def test_closed_forms(constant, parameter, noise, value, mean, sd):
    found = infer(constant(f"{{a: {parameter}}}", "a", noise, [value])).fields["posterior"]["a"]
    assert found["mean"] == pytest.approx(mean, abs=3.5 * sd / math.sqrt(found["ess"]))
    assert found["sd"] == pytest.approx(sd, rel=0.1)


def test_outliers_mislead_only_the_usual_distance(tmp_path):
    spec, budget = (
        problems.replicates_with_outliers(tmp_path).spec,
        {"population": 200, "max_simulations": 20_000},
    )
    robust, usual = infer(spec, method="distance", **budget), infer(spec, norm=2, scale="mad", **budget)
    assert robust.fields["posterior"]["theta"]["mean"] == pytest.approx(6, abs=0.15)
    assert usual.fields["posterior"]["theta"]["mean"] < 5.3
    assert robust.tables["predictive_check"]["far"].tolist() == [True] * 2 + [False] * 8
    assert "may be outliers: y = 0 at 0, y = 0 at 1" in robust.answer[-1]
    assert "laplace" in infer(spec, population=100).doubts[-1]


@pytest.mark.parametrize("learn", ["linear", {"model": "neural"}, {"use": "summaries"}], ids=str)
def test_learning_finds_which_data_inform_which_parameter(tmp_path, learn):
    found = infer(
        problems.four_parameters(tmp_path).spec, population=300, max_simulations=90_000, learn=learn
    )
    table = found.tables["compared"]
    shares = table.groupby(table["compared"].str[:2]).sum(numeric_only=True).filter(like="informs")
    assert shares.idxmax().tolist() == ["y1", "y2", "y3", "y4"]
    t1, t4, weights = *found.draws.pooled[:, [0, 3]].T, found.draws.shares
    assert weights @ t1**2 < 0.25**2
    assert min(weights @ (np.abs(t4 - mode) < 0.2) for mode in (-0.7, 0.7)) > 0.3
    assert found.plots["information"].draw().axes


def test_written_summaries_are_compared_in_place_of_the_data(constant):
    values = np.random.default_rng(0).normal(3, 2, 40)
    spec = constant("{a: {bounds: [-10, 10]}, s: {bounds: [0.1, 10]}}", "a", "normal(s)", values)
    found = infer(
        spec, population=300, max_simulations=30_000, summaries={"level": "mean(y)", "spread": "sd(y)"}
    )
    assert found.tables["compared"]["measured"].tolist() == pytest.approx([values.mean(), values.std(ddof=1)])
    level = found.fields["posterior"]["a"]
    assert level["mean"] == pytest.approx(values.mean(), abs=0.08)
    assert level["sd"] == pytest.approx(values.std(ddof=1) / math.sqrt(36), rel=0.25)


@pytest.mark.parametrize(
    "options", [{}, {"max_simulations": 40_000, "learn": "linear"}], ids=["exact", "distance"]
)
def test_variants_get_their_posterior_probabilities(constant, options):
    spec = constant('{a: {prior: "normal(0, 2)"}}', "a", "normal(1)", [2])
    variants = {"free": None, "zero": {"fix": {"a": 0}}, "far": {"fix": {"a": 30}}}
    found = infer(spec, variants=variants, **options)
    free, zero = stats.norm.pdf(2, scale=[math.sqrt(5), 1])
    result = found.fields["variants"]
    assert result["free"]["probability"] == pytest.approx(
        free / (free + zero), abs=3.5 * result["free"]["standard_error"]
    )
    assert result["free"]["standard_error"] < 0.025 and result["far"]["probability"] == 0
    assert found.fields["best"] == "free" and result["zero"]["posterior"] == {}
    assert found.fields["posterior"]["a"]["mean"] == pytest.approx(1.6, abs=0.15)
    assert all(plot.draw().axes for name, plot in found.plots.items() if name == "generations")


def test_without_declared_noise_distances_are_used_and_no_sd_is_estimated(constant):
    spec = constant("{a: {bounds: [0, 10]}}", "a", None, [3, 3.5, 4])
    found = infer(spec, population=50, max_generations=5)
    assert found.fields["method"] == "distance" and list(found.fields["posterior"]) == ["a"]
    assert "deterministic" in found.doubts[1]
    assert list(infer(spec, method="exact", population=50).fields["posterior"]) == ["a", "sd_y"]


def test_counts_can_be_matched_exactly(constant):
    found = infer(constant('{a: {prior: "gamma(2, 1)"}}', "a", "poisson", [1]), method="distance")
    assert (found.fields["stopped"], found.fields["threshold"]) == ("threshold", 0)
    assert found.fields["posterior"]["a"]["mean"] == pytest.approx(1.5, abs=0.12)


def test_changing_scales_do_not_let_ruled_out_regions_back_in(tmp_path):
    spec = problems.predation_with_outliers(tmp_path).spec
    found = infer(spec, method="distance", population=150, max_simulations=12_000)
    assert found.draws.shares @ np.log(found.draws.pooled[:, 0]) ** 2 < 0.7**2


def test_a_tempered_population_is_not_the_posterior(tmp_path):
    found = infer(problems.conversion(tmp_path).spec, population=200, max_simulations=1500)
    assert found.fields["posterior"] is None and found.fields["temperature"] > 1
    assert 1300 < found.fields["simulations"] <= 1500 and found.fields["stopped"] == "max_simulations"
    assert "no posterior" in found.answer[0] and "temperature" in found.draws.doubt
    assert "posterior" not in found.tables and "not the posterior" in found.plots["marginals"].caption


def test_the_limit_on_time_holds_inside_a_batch(tmp_path, monkeypatch):
    from dynspec.methods.forward.model import ForwardModel

    clock, simulate = [0.0], ForwardModel.__call__

    def slowly(model, values, generator):
        clock[0] += 0.1 * len(values)
        return simulate(model, values, generator)

    monkeypatch.setattr(ForwardModel, "__call__", slowly)
    monkeypatch.setattr(time, "time", lambda: clock[0])
    found = infer(
        problems.conversion(tmp_path).spec, method="distance", population=20, max_seconds=25, batch=100
    )
    assert found.fields["stopped"] == "max_seconds" and 24 < clock[0] < 25.2
    assert found.fields["simulations"] == round(clock[0] / 0.1)


def test_failures_cost_their_particles_and_are_counted(constant):
    found = infer(constant("{a: {bounds: [-1, 1]}}", "sqrt(a)", "normal(10)", [0]), population=200)
    assert found.draws.pooled.min() > 0
    assert 0.3 < found.fields["failed"] / found.fields["simulations"] < 0.55
    assert "the observable 'y' is nan" in found.doubts[0]


@pytest.mark.parametrize(
    ("formula", "noise", "message"),
    [
        ("sqrt(-a)", "normal(1)", r"all \d+ simulations of the calibration failed.*'y' is nan"),
        ("-a", "poisson", "the noise of 'y' is undefined at time 0"),
        ("x * a", "poisson", "Only 0 of them could have given the data"),
    ],
)
def test_a_hopeless_run_stops_with_its_cause(constant, formula, noise, message):
    with pytest.raises(RunError, match=message):
        infer(constant("{a: {bounds: [1, 2]}}", formula, noise, [3]), population=50, max_simulations=2000)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "exact", "learn": "linear"}, "'learn' has no effect"),
        ({"max_simulations": 500}, "too few for 1,000 particles"),
        ({"variants": {"only": None}}, "at least two variants"),
        ({"summaries": {"s": "mean(z)"}}, "unknown name 'z'"),
        ({"summaries": {"s": "y + mean(y)"}}, "not a formula of statistics"),
        ({"summaries": {"s": "at(y, 7)"}}, "no finite value for the summary s"),
        ({"summaries": {"s": "mean(y - mean(y))"}}, "a statistic within a statistic"),
        ({"summaries": {"s": "quantile(y, 90)"}}, "between 0 and 1"),
    ],
)
def test_mistakes(constant, options, message):
    with pytest.raises(dynspec.SpecError, match=message):
        infer(constant("{a: {bounds: [1, 2]}}", "a", "normal(1)", [1, 2]), **options)


def test_an_improper_prior_is_refused(constant):
    with pytest.raises(dynspec.SpecError, match="the prior of 'a' is improper"):
        infer(constant("{a: {bounds: [0, .inf]}}", "a", "normal(1)", [1]))


def test_a_larger_budget_goes_on_from_the_checkpoints(tmp_path, monkeypatch):
    from dynspec.methods.abc import sampler

    spec, options = problems.four_parameters(tmp_path).spec, {"population": 60, "learn": "linear"}
    fresh, done, run_batch = infer(spec, max_simulations=8000, **options), [], sampler.run_batch
    monkeypatch.setattr(sampler, "run_batch", lambda *arguments: done.append(1) or run_batch(*arguments))
    counts = []
    for budget in (3000, 8000, 8000):  # the regression is trained at another generation in the first
        resumed = infer(spec, 0, tmp_path / "checkpoints", max_simulations=budget, **options)
        counts.append(len(done))
    assert resumed.fields == fresh.fields and counts[0] < counts[1] == counts[2]


def test_a_run_folder_is_the_same_on_any_workers_and_opens_in_stock_pyabc(tmp_path, monkeypatch):
    monkeypatch.setattr("dynspec.runs.writer.figure_files", lambda plot: {"png": b""})
    spec, overrides = problems.conversion(tmp_path).spec, {"tasks": "[abc: {population: 100}]"}
    run = dynspec.run(spec, tmp_path / "one", overrides=overrides, workers=1)
    distributed = pytest.importorskip("distributed")
    local = {"processes": False, "host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster:
        other = dynspec.run(spec, tmp_path / "two", overrides=overrides, scheduler=cluster.scheduler_address)
    assert numbers(other) == numbers(run)

    history, (entry,) = pyabc.History(f"sqlite:///{run.path}/tasks/abc/history.db", create=False), run.tasks
    values, weights = history.get_distribution()
    assert weights @ values["forward"] == pytest.approx(entry["posterior"]["forward"]["mean"])
    assert history.n_populations == entry["generations"]
    assert history.total_nr_simulations == entry["simulations"] - 100  # the predictive check's
    assert history.get_all_populations()["epsilon"].iloc[-1] == 1
    particle, times = history.get_population().particles[0], np.linspace(0, 30, 10)
    assert particle.sum_stat["data"] == pytest.approx(
        problems.converted(**particle.parameter, times=times), abs=1e-4
    )
    expected = stats.norm.logpdf(history.observed_sum_stat()["data"], particle.sum_stat["data"], 0.02).sum()
    assert particle.distance == pytest.approx(expected)
