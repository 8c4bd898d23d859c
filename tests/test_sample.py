"""Posteriors against closed forms and quadrature, and what is said of chains that have not converged."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import dynspec
from conformance import calibration
from dynspec.engines import kernel
from dynspec.methods.base import Serial
from dynspec.methods.posterior import mixing
from dynspec.methods.sample.convergence import assess
from dynspec.methods.sample.options import SampleOptions
from dynspec.methods.sample.posterior import LogDensity, Posterior
from dynspec.methods.sample.rounds import sample
from dynspec.methods.sample.whitening import Whitening
from dynspec.problem import Prior
from dynspec.problem.priors import PRIOR_FAMILIES
from tests.tasks import do

TIMES, MEASURED = np.array([0.5, 1, 2, 4]), np.array([1.7, 1.1, 0.9, 0.1])
DECAY = {"a": "{bounds: [0.5, 3]}", "k": '{prior: "lognormal(0, 1)"}'}


@pytest.fixture
def spec(write):
    """x' = -k x from a, where k and a are fixed at 0 and 1 unless they are among the parameters."""

    def make(parameters, formula, sd=1, rows=((1, 2),), more=""):
        write("time,y\n" + "".join(f"{time},{value}\n" for time, value in rows), "data.csv")
        listed = ", ".join(f"{name}: {text}" for name, text in ({"a": 1, "k": 0} | parameters).items())
        return write(f"""
            model: {{states: {{x: a}}, odes: {{x: -k * x}}}}
            parameters: {{{listed}}}
            observables: {{y: {{formula: "{formula}", noise: "normal({sd})"}}}}
            data: data.csv
            {more}
        """)

    return make


@pytest.fixture
def decay(spec):
    return spec(DECAY, "x", 0.3, zip(TIMES, MEASURED, strict=True))


def converged(path, **options):
    outcome = do("sample", path, **options)
    assert outcome.fields["converged"] and not outcome.draws.doubt
    return outcome


def assert_mean(values, expected):
    """To four standard errors. `values` are by chain and draw."""
    error = values.std() / math.sqrt(mixing.bulk_ess(values[..., None].astype(float))[0])
    assert abs(values.mean() - expected) < 4 * error


def assert_matches_quadrature(values):
    a, k = np.meshgrid(np.linspace(0.5, 3, 501), np.linspace(1e-4, 12, 2400))
    weights = stats.lognorm.pdf(k, 1)
    for time, measured in zip(TIMES, MEASURED, strict=True):
        weights *= np.exp(-(((a * np.exp(-k * time) - measured) / 0.3) ** 2) / 2)
    for moment in (lambda a, k: a, lambda a, k: k, lambda a, k: (a - 2) ** 2, lambda a, k: np.log(k) * a):
        assert_mean(moment(values[..., 0], values[..., 1]), np.average(moment(a, k), weights=weights))


@pytest.mark.parametrize("scale", ["linear", "log", "log10"])
def test_the_search_scale_does_not_change_a_posterior(spec, scale):
    outcome = converged(spec({"p": f"{{bounds: [1, 100], scale: {scale}}}"}, "p", 1e6))
    assert_mean(outcome.draws.values[..., 0], 50.5)
    assert "next to nothing about p" in outcome.doubts[0]


@pytest.mark.parametrize("sampler", ["nuts", "adaptive-metropolis"])
def test_the_prior_counts_once(spec, sampler):
    outcome = converged(spec({"p": '{prior: "normal(0, 1)"}'}, "p"), sampler=sampler)
    assert_mean(outcome.draws.values[..., 0], 1)
    assert_mean((outcome.draws.values[..., 0] - 1) ** 2, 0.5)
    exact = stats.norm(1, 0.5**0.5)
    expected = {"mean": 1, "sd": exact.std(), "q05": exact.ppf(0.05), "q50": 1, "q95": exact.ppf(0.95)}
    assert {name: outcome.fields["posterior"]["p"][name] for name in expected} == pytest.approx(
        expected, abs=0.15
    )
    assert not outcome.doubts


@pytest.mark.parametrize(("bounds", "sign"), [("[0, 10]", 1), ("[0, .inf]", 1), ("[-.inf, 0]", -1)])
def test_a_truncated_prior_has_no_draw_on_a_bound(spec, bounds, sign):
    values = converged(spec({"p": f'{{prior: "normal(0, 1)", bounds: {bounds}}}'}, "p", 1e6)).draws.values
    assert_mean(sign * values[..., 0], 0.797885)
    assert (sign * values).min() > 0


@pytest.mark.parametrize("sampler", ["auto", "adaptive-metropolis", "parallel-tempering"])
def test_a_posterior_matches_quadrature(decay, sampler):
    outcome = converged(decay, sampler=sampler, temperatures=2, draws=500, warmup=200, min_ess=200)
    assert_matches_quadrature(outcome.draws.values)


def test_amici_gives_the_same_posterior(decay):
    pytest.importorskip("amici")
    posterior = Posterior(dynspec.load(decay).solved_by("amici"))
    options = SampleOptions(chains=2, draws=150, warmup=50, max_rounds=1)
    found = sample(posterior, [np.array([2, 0.5])], options, Serial(np.random.default_rng(0)))
    assert_matches_quadrature(found.draws.values)


@pytest.mark.parametrize("of", ["linear", "log", "log10"])
def test_every_prior_has_its_density_and_gradient(spec, of):
    """The density of z, against the slope of SciPy's distribution function."""
    problem = dynspec.load(spec({"p": "{bounds: [1e-3, 30]}"}, "p")).symbolic
    whitening, objective = Whitening(np.array([-3.0]), np.array([[0.5]])), Posterior(problem).objective
    for name, family in PRIOR_FAMILIES.items():
        prior = Prior(name, (0.3, 1.4)[-len(family.arguments) :], of)
        function = LogDensity(Posterior(problem, {"p": prior}, objective), whitening)
        excess = []
        for y in (-1.0, 0.5, 2.0):
            (below, low), (above, high) = ((function([y + h]), function.values[0]) for h in (-1e-4, 1e-4))
            expected = math.log(prior.mass(low, high)) - ((low + high) / 2 - 2) ** 2 / 2
            excess.append(function([y]) - expected)
            assert function.gradient[0] == pytest.approx((above - below) / 2e-4, rel=1e-5), name
        assert np.ptp(excess) < 1e-5, name


def test_separate_modes_get_their_shares(spec):
    path = spec({"p": '{prior: "normal(0.5, 1)"}'}, "p^2", 0.05, [(1, 1)])
    outcome = converged(path, draws=500, warmup=100)
    assert outcome.fields["sampler"] == "adaptive-metropolis" and "2 modes" in outcome.doubts[0]
    assert_mean(outcome.draws.values[..., 0] > 0, 1 / (1 + math.exp(-1)))
    stuck = do("sample", path, sampler="nuts", draws=100, warmup=50, max_rounds=2)
    assert not stuck.fields["converged"] and "parallel-tempering" in stuck.doubts[0]


def test_jumps_between_modes_of_different_shapes_keep_their_shares(spec):
    """y = 1 at p = -1/3 and at p = 1, where it is a third as steep. Only on the right is q tied to p."""
    parameters = {"p": "{bounds: [-2, 2]}", "q": '{prior: "normal(0, 0.1)"}'}
    path = spec(parameters, "piecewise(p + q, p > 0, -3 * p)", 0.05, [(1, 1)])
    assert_mean(converged(path, sampler="am", warmup=100).draws.values[..., 0] > 0, 0.75)


def test_tempering_finds_a_mode_that_it_was_not_told_of(spec):
    posterior = Posterior(
        dynspec.load(spec({"p": '{prior: "normal(0.5, 1)"}'}, "p^2", 0.1, [(1, 1)])).symbolic
    )
    options = SampleOptions(
        sampler="parallel-tempering", chains=2, draws=600, warmup=200, temperatures=4, max_rounds=1
    )
    found = sample(posterior, [np.ones(1)], options, Serial(np.random.default_rng(0)))
    assert len(found.rounds[0].modes) == 1
    assert_mean(found.draws.values[..., 0] > 0, 1 / (1 + math.exp(-1)))


def test_short_chains_go_on_until_they_converge(decay):
    fields = converged(decay, draws=100, warmup=100).fields
    assert fields["rounds"] > 1 and fields["draws"] > 100
    assert all(
        m["rhat"] <= 1.01 and min(m["ess"], m["ess_tail"]) >= 400 for m in fields["posterior"].values()
    )
    assert do("sample", decay, draws=20, max_seconds=1e-9).fields["stopped"] == "max_seconds"


def test_divergences_are_met_with_smaller_steps(decay):
    outcome = converged(decay, acceptance=0.05)
    assert "diverged at 0.05" in outcome.choices["acceptance"]
    assert_matches_quadrature(outcome.draws.values)


def test_an_edge_where_the_model_fails_is_never_called_converged(spec):
    outcome = do("sample", spec({"p": '{prior: "normal(0, 1)"}'}, "sqrt(p)", 3), draws=100, warmup=50)
    assert outcome.fields["stopped"] == "divergences" and not outcome.fields["converged"]
    assert "diverged" in outcome.doubts[0] and "could not be solved" in outcome.doubts[1]
    assert outcome.fields["failed"] and outcome.draws.values.min() > 0


def test_each_criterion_decides_by_itself(decay):
    posterior = Posterior(dynspec.load(decay).symbolic)
    found = sample(posterior, [np.array([2, 0.5])], SampleOptions(), Serial(np.random.default_rng(0)))
    (first, *others), (mode,) = found.chains, found.rounds[0].modes

    def faults(chain=first, modes=(mode,), min_ess=1):
        return "; ".join(assess(posterior, [chain, *others], modes, min_ess, 1.01).faults)

    assert not faults()
    assert faults(replace(first, values=first.values * [1, 1.3])).startswith("the chains disagree about k (")
    assert faults(min_ess=1e5).startswith("there are too few effective draws")
    assert faults(replace(first, statistics={"diverging": np.arange(1000) < 10})).endswith("limit is 0.1%)")
    far = replace(mode, whitening=replace(mode.whitening, centre=mode.whitening.centre + 50), share=0.3)
    assert faults(modes=(mode, far)).startswith("no chain has visited 1 of the 2 modes")


def test_an_unconverged_run_says_so_everywhere_and_resumes(spec, tmp_path, capsys):
    from dynspec.cli import main

    tasks = "tasks: [sample: {draws: 150, warmup: 100, max_rounds: 1, min_ess: 800}]"
    path, out = spec({"p": '{prior: "normal(0, 1)"}'}, "p", more=tasks), tmp_path / "run"
    assert main(["run", str(path), "--out", str(out), "--workers", "1"]) == 0
    assert "NOT CONVERGED" in capsys.readouterr().out and "NOT CONVERGED" in (out / "report.html").read_text()
    (entry,) = json.loads((out / "result.json").read_text())["tasks"]
    assert entry["converged"] is False and "too few effective draws" in entry["faults"][-1]
    before = dynspec.open(out)["sample"].to_arviz().posterior
    assert "not converged" in before.attrs["doubt"]
    before = before["p"].values

    import arviz

    task = dynspec.run(path, out, overrides={"tasks.sample.max_rounds": 6}, resume=True, workers=1)["sample"]
    data = task.to_arviz()
    assert task.converged and (data.posterior["p"].values[:, :150] == before).all()
    assert task.posterior["p"]["rhat"] == pytest.approx(float(arviz.rhat(data)["p"]), abs=1e-6)
    assert task.posterior["p"]["ess"] == pytest.approx(float(arviz.ess(data)["p"]), rel=0.02)
    assert task.posterior["p"]["ess_tail"] == pytest.approx(
        float(arviz.ess(data, method="tail")["p"]), rel=0.02
    )
    assert data.sample_stats["diverging"].sum() == task.divergences


@pytest.mark.parametrize("sampler", ["nuts", "adaptive-metropolis"])
def test_a_seed_decides_the_draws(decay, sampler):
    options = {"sampler": sampler, "draws": 20, "warmup": 20, "max_rounds": 1}
    first, again, other = (do("sample", decay, seed=seed, **options).draws.values for seed in (1, 1, 2))
    assert (
        (first == again).all() and not np.isin(first, other).any() and not np.isin(first[0], first[1]).any()
    )


@pytest.mark.parametrize("parameter", ["{value: 1, estimate: true}", "{bounds: [0, .inf]}"])
def test_an_improper_prior_is_explained(spec, parameter):
    with pytest.raises(dynspec.SpecError, match=r"(?s)spec.yaml:5:.*prior of 'p' is improper.*finite bounds"):
        dynspec.run(spec({"p": parameter}, "p", more="tasks: [sample]"))


def test_held_out_rows_and_pinned_parameters_take_no_part(spec, write):
    path = spec({"p": '{prior: "normal(0, 1)"}', "q": "{bounds: [0, 1]}"}, "p + 0*q")
    write("time,y,split\n1,2,train\n2,50,test\n", "data.csv")
    assert_mean(converged(path).draws.values[..., 0], 1)
    problem = dynspec.load(path).symbolic
    pinned = replace(problem.parameters["q"], lower=0.5, upper=0.5)
    assert Posterior(replace(problem, parameters={**problem.parameters, "q": pinned})).names == ["p"]


def test_new_data_and_priors_compile_nothing(spec, monkeypatch):
    problem = dynspec.load(spec({"p": '{prior: "normal(0, 1)"}'}, "p")).symbolic
    executor, start = Serial(np.random.default_rng(0)), [np.zeros(1)]
    earlier = sample(Posterior(problem), start, SampleOptions(), executor)
    assert earlier.adaptation.root[0, 0] ** 2 == pytest.approx(0.5, rel=0.15)
    monkeypatch.setattr(kernel.se, "Lambdify", None)
    other = replace(problem, measurements=replace(problem.measurements, value=np.array([7.0])))
    posterior = Posterior(other, {"p": Prior("normal", (2.0, 0.5))})
    later = sample(posterior, start, SampleOptions(warmup=100), executor, earlier.adaptation)
    assert_mean(later.draws.values[..., 0], 3)
    assert_mean((later.draws.values[..., 0] - 3) ** 2, 0.2)


def test_simulation_based_calibration():
    shares, _ = calibration.ranks("decay", 40, SampleOptions(chains=2, draws=100, warmup=60, max_rounds=1))
    assert calibration.p_values(shares).min() > calibration.LEVEL / shares.shape[1]
    assert calibration.p_values(shares**2.5).min() < calibration.LEVEL / shares.shape[1]


@pytest.mark.parametrize(
    ("parameter", "mean"),
    [
        ("{bounds: [1, 100]}", 50.5),
        ("{bounds: [1, 100], scale: linear}", 50.5),
        ('{prior: "uniform(0, 2)", prior_of: log10}', 99 / math.log(100)),
        ('{prior: "uniform(0, 2)", prior_of: log10, scale: linear}', 99 / math.log(100)),
    ],
)
def test_pypesto_samplers_get_the_density_on_the_search_scale(spec, parameter, mean):
    loaded = dynspec.load(spec({"p": parameter}, "p", 1e6))
    problem = loaded.to_pypesto(jacobian=True)
    edges = np.linspace(problem.lb, problem.ub, 301)
    grid = (edges[1:] + edges[:-1]) / 2
    weights = np.exp([-problem.objective(x) for x in grid])
    assert np.average(loaded.objective().space.to_natural(grid)[:, 0], weights=weights) == pytest.approx(
        mean, rel=5e-3
    )
    (_, gradient, hessian), x = problem.objective(grid[99], (0, 1, 2)), grid[99]
    above, below = (problem.objective(x + h, (0, 1)) for h in (1e-4, -1e-4))
    assert gradient[0] == pytest.approx((above[0] - below[0]) / 2e-4, abs=1e-6)
    assert hessian[0, 0] == pytest.approx((above[1][0] - below[1][0]) / 2e-4, abs=1e-6)
