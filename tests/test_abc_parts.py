"""The batch parts of `abc` against stock pyABC's, and against SciPy."""

from types import SimpleNamespace

import numpy as np
import pandas
import pyabc
import pytest
from scipy import stats

import dynspec
from dynspec.methods.abc.acceptance import Metric, Tempered
from dynspec.methods.abc.distance import scale_weights
from dynspec.methods.abc.learning import Regression
from dynspec.methods.abc.models import Models, Outputs
from dynspec.methods.abc.noise import NoiseModel
from dynspec.methods.abc.particles import Particles
from dynspec.methods.abc.proposal import Kernel, Proposal, Standard
from dynspec.methods.abc.sampler import Perturbation
from dynspec.methods.abc.summaries import Summary
from dynspec.methods.abc.tempering import PredictedAcceptance
from dynspec.methods.forward.model import ForwardModel
from dynspec.problem.noise import families


@pytest.fixture
def generator():
    return np.random.default_rng(0)


def test_the_kernel_is_pyabcs_transition(generator):
    points = pandas.DataFrame(
        generator.normal(size=(200, 3)) @ generator.normal(size=(3, 3)), columns=[*"abc"]
    )
    weights = generator.choice([1.0, 3.0], 200)
    ours, theirs = Perturbation(3, wide_share=0), pyabc.MultivariateNormalTransition()
    for transition in (ours, theirs):
        transition.fit(points, weights / weights.sum())
    assert ours.pdf(1.3 * points) == pytest.approx(theirs.pdf(1.3 * points), rel=1e-5)
    assert ours.pdf(point := ours.rvs_single()) == pytest.approx(theirs.pdf(point), rel=1e-5)


@pytest.mark.parametrize("dimension", [1, 3, 12])
def test_weights_turn_proposals_into_the_prior(generator, dimension):
    points = generator.normal(0.2, 0.9, (2500 if dimension == 1 else 300, dimension))
    proposal = Proposal(
        np.array([0.8, 0.2]), [Kernel(points, generator.random(len(points)), 0.3), Standard(0)]
    )
    which, drawn = proposal.draw(10_000, generator)
    weights = np.exp(proposal.log_ratio(which, drawn))
    for values, expected in ((which == 1, 0.5), (which == 0, 0.5), (drawn[:, 0], 0), (drawn[:, 0] ** 2, 0.5)):
        error = (weights * values).std() / 100
        assert (weights * values).mean() == pytest.approx(expected, abs=4 * error) and error < 0.04


def test_acceptance_is_pyabcs(generator):
    acceptor, kernel = pyabc.StochasticAcceptor(), pyabc.FunctionKernel(lambda x, **_: x, "SCALE_LOG")
    acceptor.pdf_norms[0] = -3.0
    np.random.seed(0)
    for log_likelihood in (-np.inf, -6.0, -3.5, -1.0):
        theirs = [acceptor(kernel, lambda t: 2.5, log_likelihood, {}, 0, {}) for _ in range(3000)]
        outputs = Outputs(np.empty(0), np.full(3000, log_likelihood), np.zeros(3000, bool), "")
        _, accepted, log_factors = Tempered(2.5, -3.0)(outputs, generator)
        assert accepted.mean() == pytest.approx(np.mean([each.accept for each in theirs]), abs=0.04)
        assert np.exp(log_factors[accepted]) == pytest.approx(theirs[0].weight)


def test_the_predicted_temperature_is_pyabcs(generator):
    points, scores = generator.normal(size=(300, 1)), -generator.exponential(50, 300)
    kernel, zeros = Kernel(0.5 * points, np.ones(300), 0.3), np.zeros(300)
    recorded = Particles.of(zeros, zeros, scores, zeros, points=points, data=points[:, :0])
    sampler = SimpleNamespace(recorded=recorded, proposal=lambda: Proposal(np.ones(1), [kernel]))
    densities = {
        "transition_pd_prev": stats.norm.pdf(points[:, 0]),
        "transition_pd": np.exp(kernel.log_density(points)),
    }
    theirs = pyabc.AcceptanceRateScheme()(
        1, None, lambda: {"distance": scores, **densities}, 9, 0.0, "SCALE_LOG", 99, 1
    )
    assert PredictedAcceptance(sampler)(pdf_norm=0.0) == pytest.approx(theirs) and theirs > 5


@pytest.mark.parametrize(("scale", "norm"), [("mad", 2), ("cmad", 1), ("pcmad", 1)])
def test_the_distance_is_pyabcs(generator, scale, norm):
    data, observed = generator.normal(size=(100, 4)) * [1, 10, 0.1, 5], np.array([0, 3, 9, -1.0])
    sample = pyabc.Sample()
    sample.accepted_particles = [pyabc.Particle(0, {}, 1, {"y": row}, 0) for row in data]
    theirs = pyabc.AdaptivePNormDistance(p=norm, scale_function=getattr(pyabc.distance, scale))
    theirs.initialize(0, lambda: sample, {"y": observed}, 0)
    expected = [theirs({"y": row}, {"y": observed}, 0) for row in data]
    for unit in (1.0, 1e-12):  # pyABC itself would ignore data this small
        metric = Metric(unit * observed, scale_weights(scale, unit * data, unit * observed), norm)
        assert metric(unit * data) == pytest.approx(expected)


def test_data_on_which_most_simulations_agree_still_count():
    data = np.column_stack([np.arange(10) == 0, np.zeros(10), 5 + 1e-15 * np.arange(10)])
    assert scale_weights("mad", data, np.array([0, 0, 7]), np.full(3, 4.0)) == pytest.approx([10, 4, 0.5])


def test_a_networks_slopes_are_pyabcs_finite_differences(generator):
    layers = [
        (generator.normal(size=shape), generator.normal(size=shape[1])) for shape in ((5, 3), (5, 8), (8, 3))
    ]
    network, point = Regression(np.zeros(5), np.ones(5), layers), generator.normal(size=5)
    expected = pyabc.distance.util.fd_nabla1_multi_delta(point, network, [1e-6])
    assert network.slopes(point) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("family", families().values(), ids=lambda family: family.name)
def test_the_likelihood_is_that_of_a_fit(write, generator, family):
    write("time,y\n1,4\n2,<3\n3,>2\n4,1\n", "data.csv")
    noise = family.name + (f"({', '.join(['s', '4'][: len(family.arguments)])})" if family.arguments else "")
    problem = dynspec.load(
        write(f"""
        model: {{states: {{x: 6}}, odes: {{x: -0.3 * x}}}}
        parameters: {{s: {{bounds: [0.1, 9], value: 0.7}}}}
        observables: {{y: {{formula: x, noise: "{noise}"}}}}
        data: data.csv
        """)
    )
    symbolic, objective = problem.symbolic, problem.objective()
    parts, model = (
        ForwardModel(symbolic)(np.array([[0.7]]), generator).parts,
        NoiseModel(symbolic, symbolic.measurements),
    )
    densities = model.log_densities(parts)[0]
    assert -densities.sum() == pytest.approx(objective.value(objective.nominal), rel=1e-5)
    drawn = model.draw(parts.repeat(4000, axis=0), generator)
    assert drawn[:, 1].min() == 3 and drawn[:, 2].max() == 2
    if family.support != "count":
        assert (drawn[:, 1:3] == [3, 2]).mean(axis=0) == pytest.approx(np.exp(densities[1:3]), abs=0.03)


TWO_CELLS = "time,cell,x,y\n0,a,1,2\n1,a,3,2\n3,a,2,\n3,b,8,1\n0,b,4,1\n1,b,0,1\n"
TWO_STATES = (
    "model: {states: {x: 1, y: 1}, odes: {x: -k * x, y: 0}}\nparameters: {k: {bounds: [1, 2]}}\ndata: "
)


@pytest.mark.parametrize(
    ("formula", "per", "expected"),
    [
        ("var(x) / mean(x)", "experiment", [8 / 3]),
        ("mean(x * y)", "experiment", [4]),
        ("mean(x > 2) + max(min(x), 1)", "experiment", [1.5]),
        ("mean(x)", "time", [2.5, 1.5, 5]),
        ("time_of_max(x)", "trajectory", [1, 3]),
        ("auc(x)", "experiment", [(7 + 10) / 2]),
        ("last(x) - first(x) + at(y, 1)", "experiment", [4]),
        ("autocorrelation(x, 1)", "experiment", [(0 + 0 - 3 - 15) / 40]),
        ("quantile(x, 0.5) + median(x) + sum(y * time)", "experiment", [11]),
    ],
)
def test_summaries(write, formula, per, expected):
    write(TWO_CELLS, "data.csv")
    data = dynspec.load(write(TWO_STATES + "data.csv")).symbolic.measurements
    summary = Summary("s", formula, per, data)
    assert summary(np.array([data.value, 2 * data.value + 1]))[0] == pytest.approx(expected)
    assert len(set(summary.labels)) == len(expected)


def test_a_variant_may_have_its_data_in_another_order(write):
    header, *lines = TWO_CELLS.splitlines()
    problems = {}
    for name, rows in (("one", lines), ("other", lines[::-1])):
        write("\n".join([header, *rows]), f"{name}.csv")
        problems[name] = dynspec.load(write(f"{TWO_STATES}{name}.csv", f"{name}.yaml")).symbolic
    data = problems["one"].measurements
    for model in Models(problems, {}, data).each:
        assert (model.rows.observable == data.observable).all() and (model.rows.time == data.time).all()
