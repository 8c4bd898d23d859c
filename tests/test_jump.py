"""Exact jump processes, against closed forms and the master equation."""

from dataclasses import replace

import numpy as np
import pytest
import symengine as se
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, linalg, stats

import dynspec
from dynspec.engines import choice
from dynspec.engines.kernel import kernel
from dynspec.engines.stochastic.intervals import UNTIL, Intervals
from dynspec.engines.symbolic import CLOCK, Lowering
from dynspec.formats.formula import Scope, parse
from dynspec.methods.forward.model import ForwardModel
from dynspec.methods.forward.predictions import unmeasured
from dynspec.methods.forward.trajectories import Trajectories
from dynspec.problem.expressions import symbol

UNLIKELY = 1e-4  # a p-value; every test is seeded


@pytest.fixture(params=["lockstep", "tree"])
def method(request, monkeypatch):
    if request.param == "tree":
        monkeypatch.setattr(choice, "LOCKSTEP_REACTIONS", 0)


@pytest.fixture
def model(write):
    def load(states, reactions, events=None, **more):
        listed = {f"r{i}": {"equation": e, "rate": rate} for i, (e, rate) in enumerate(reactions)}
        own = {"dynamics": "jump", "states": states, "reactions": listed, "events": events or {}}
        return dynspec.load(write(yaml.dump({"model": own | more.pop("model", {}), **more})))

    return load


def sample(problem, times, variable="X", count=20_000, **options):
    frame = problem.simulate(times, [variable], trajectories=count, **options)
    return frame[variable].to_numpy().reshape(count, -1)


def assert_follows(counts, probabilities):
    """Pearson's test, with the rare counts pooled."""
    assert (counts == counts.round()).all()
    seen = np.bincount(counts.astype(int), minlength=len(probabilities))[: len(probabilities)]
    expected = len(counts) * np.asarray(probabilities)
    is_common = expected > 10
    seen, expected = (
        np.append(each[is_common], len(counts) - each[is_common].sum()) for each in (seen, expected)
    )
    assert stats.chi2.sf(((seen - expected) ** 2 / np.maximum(expected, 1)).sum(), len(seen) - 1) > UNLIKELY


def assert_poisson(counts, mean):
    assert_follows(counts, stats.poisson.pmf(np.arange(int(3 * mean) + 20), mean))


def test_immigration_and_death_is_poisson_and_remembers_its_past(model, method):
    found = sample(model({"X": 0}, [("-> X", 10), ("X ->", "0.5 * X")]), [6, 0, 1, 6, 5])
    for column, time in ((0, 6), (2, 1)):
        assert_poisson(found[:, column], 20 * -np.expm1(-time / 2))
    assert not found[:, 1].any() and (found[:, 0] == found[:, 3]).all()
    assert np.cov(found[:, 0], found[:, 4])[0, 1] == pytest.approx(
        20 * -np.expm1(-2.5) * np.exp(-0.5), rel=0.05
    )


def test_linear_birth_and_death_has_kendalls_distribution(model, method):
    found = sample(model({"X": 1}, [("X -> 2 X", "X"), ("X ->", "0.6 * X")]), [3])
    grown = np.exp(0.4 * 3)
    extinct, ratio = np.array([0.6, 1]) * (grown - 1) / (grown - 0.6)
    assert_follows(found[:, 0], [extinct, *((1 - extinct) * (1 - ratio) * ratio ** np.arange(200))])


def test_a_nonlinear_network_solves_its_master_equation(model, method):
    channels = [  # every kind of factor: linear forms, powers, and general formulas of one count and of two
        ("-> X", (1, 0), "0.4 * (12 - X)", lambda x, y: 0.4 * (12 - x)),
        ("2 X -> Y", (-2, 1), "0.05 * X * (X - 1) * (Y < 5)", lambda x, y: 0.05 * x * (x - 1) * (y < 5)),
        ("3 X -> 2 X", (-1, 0), "X^2 * (X - 1) * (X - 2) / 500", lambda x, y: x**2 * (x - 1) * (x - 2) / 500),
        ("Y ->", (0, -1), "Y^1.5 / (1 + X)", lambda x, y: y**1.5 / (1 + x)),
    ]
    generator = np.zeros((13, 6, 13, 6))
    for x, y in np.ndindex(13, 6):
        for _, (dx, dy), _, rate in channels:
            if rate(x, y):
                generator[x, y, x + dx, y + dy] += rate(x, y)
                generator[x, y, x, y] -= rate(x, y)
    problem = model({"X": 0, "Y": 0}, [(equation, rate) for equation, _, rate, _ in channels])
    assert_follows(sample(problem, [4], "6 * X + Y")[:, 0], linalg.expm(4 * generator.reshape(78, 78))[0])


@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(seed=st.integers(0, 10**6))
def test_both_methods_give_the_same_paths_of_random_networks(tmp_path_factory, seed):
    random, names, reactions = np.random.default_rng(seed), list("ABCDEF"), {}
    for index in range(random.integers(1, 40)):
        used, made = (" + ".join(random.choice(names, size)) for size in random.integers(1, 3, 1).repeat(2))
        rate = f"{random.uniform():.3f}" + random.choice(["", "/ (1 + A)", "* sqrt(B + C)"])
        reactions[f"r{index}"] = {"equation": f"{used} -> {made}", "mass_action": rate}
    path = tmp_path_factory.mktemp("network") / "spec.yaml"
    own = {"dynamics": "jump", "states": dict.fromkeys(names, 5), "reactions": reactions}
    path.write_text(
        yaml.dump({"model": own, "experiments": {"a": {"schedule": [{"at": 1, "add": {"A": 3}}]}}})
    )
    lockstep = dynspec.load(path).simulate([0.5, 1, 2], trajectories=21)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(choice, "LOCKSTEP_REACTIONS", 0)
        assert dynspec.load(path).simulate([0.5, 1, 2], trajectories=21).equals(lockstep)
    assert lockstep[names].sum(axis=1).tolist() == [30, 33, 33] * 21


def test_schedules_doses_and_pulses_act_at_their_instants(model, method):
    schedule = [{"at": 1, "set": {"k": 0}, "duration": 2}, {"at": 4, "add": {"X": 100}}]
    pulse = "k + 1e7 * (time >= 2) * (time < 2.000001)"
    problem = model(
        {"X": 0}, [("-> X", pulse)], parameters={"k": 5}, experiments={"a": {"schedule": schedule}}
    )
    found = sample(problem, [1, 1.9, 3, 4])
    assert (found[:, 0] == found[:, 1]).all()
    assert_poisson(found[:, 2], 15)
    assert_poisson(found[:, 3] - 100, 20)


@pytest.mark.parametrize(
    ("rate", "function"),
    [
        ("time", lambda t: t),
        ("3 * (1 + sin(5 * time))", lambda t: 3 * (1 + np.sin(5 * t))),
        ("900 * exp(-((time - 4) / 0.005)^2)", lambda t: 900 * np.exp(-(((t - 4) / 0.005) ** 2))),
        ("4 * (cos(time^2) > 0.5)", lambda t: 4 * (np.cos(t**2) > 0.5)),
        ("mod(time, 2) + abs(cos(time))", lambda t: t % 2 + np.abs(np.cos(t))),
        ("9 * time^2 / (4 + time^2)", lambda t: 9 * t**2 / (4 + t**2)),
    ],
)
def test_rates_that_follow_time_are_exact(model, rate, function):
    times = np.linspace(0, 6, 600_001)
    mean = integrate.trapezoid(function(times) * np.exp(0.2 * (times - 6)), times)
    assert_poisson(sample(model({"X": 0}, [("-> X", rate), ("X ->", "X / 5")]), [6], count=5000)[:, 0], mean)


def test_an_interpolated_input_is_exact(model, write):
    write("time,u\n0,0\n1,0.3\n4,0\n5,0\n", "u.csv")
    problem = model({"X": 30}, [("X ->", "u * X")], model={"inputs": {"u": "u.csv"}})
    assert_follows(sample(problem, [9])[:, 0], stats.binom.pmf(np.arange(31), 30, np.exp(-0.6)))


@pytest.mark.parametrize(
    "text",
    [
        "sin(3*time) * cos(time) - tanh(time)",
        "(time - 2)^2 + (time - 3)^3 + 1 / (time + 1)",
        "max(sin(time), cos(time), 0.2) * 2^(-time)",
        "abs(time^2 - 9)^1.5 + cosh(time - 1) + erf(time) + log(1 + time)",
        "log(0.5 + abs(sin(time))) + asin(sin(time) * cos(time)) + 1 / (2 + cos(time))^2",
    ],
)
def test_bounds_hold_and_close_in(text):
    node = Lowering({})(parse(text, Scope(set(), {}), what="it"))
    bounds, exact = kernel([CLOCK, UNTIL], Intervals()(node)), kernel([CLOCK], [se.S(node)])
    random = np.random.default_rng(0)
    start, width = random.uniform(0, 6, 5000), 10 ** random.uniform(-9, 1, 5000)
    low, high = bounds(np.column_stack([start, start + width])).T
    value = exact((start + width * random.uniform(size=5000))[:, None])[:, 0]
    assert (low - 1e-10 <= value).all() and (value <= high + 1e-10).all()
    assert (high - low)[width < 1e-6].max() < 1e-3


def test_an_event_on_a_count_fires_at_the_very_jump(model):
    events = {
        "note": {"when": "X == 5", "set": {"reached": "time"}},
        "later": {"when": "X >= 5", "delay": 0.25, "values_from": "firing", "set": {"delayed": "time"}},
    }
    problem = model({"X": 0, "reached": 0, "delayed": 0}, [("-> X", 2)], events)
    found = problem.simulate([30], trajectories=5000)
    assert stats.kstest(found["reached"], stats.gamma(5, scale=0.5).cdf).pvalue > UNLIKELY
    np.testing.assert_allclose(found["delayed"] - found["reached"], 0.25)


@pytest.mark.parametrize(
    ("when", "then"), [("time > 1 + X", lambda x: 1 + x), ("time^2 > 1 + X", lambda x: (1 + x) ** 0.5)]
)
def test_a_condition_on_both_time_and_a_count(model, when, then):
    events = {"e": {"when": when, "set": {"at": "time", "count": "X", "k": 0}}}
    found = model({"X": 0, "at": 0, "count": 0, "k": 0.5}, [("-> X", "k")], events).simulate(
        [99], trajectories=3000
    )
    np.testing.assert_allclose(found["at"], then(found["count"]), rtol=1e-12)
    assert stats.binomtest(int((found["X"] == 0).sum()), 3000, np.exp(-0.5)).pvalue > UNLIKELY


def test_assigned_counts_are_rounded(model, method):
    problem = model(
        {"X": "n"},
        [("X ->", "0 * X")],
        {"e": {"when": "time >= 1", "set": {"X": "X / 3"}}},
        parameters={"n": 8},
    )
    assert problem.simulate([0, 2], parameters={"n": 10.6})["X"].tolist() == [11, 4]


def test_results_do_not_depend_on_batches_or_on_output_times(model, method):
    problem = model(
        {"X": 3},
        [("X -> 2 X", "k * X"), ("X ->", "X^2 / (5 + X)")],
        parameters={"k": {"bounds": [0, 3]}},
        observables={"y": {"formula": "X", "noise": "poisson"}},
        experiments={"a": {}, "b": {}},
        solver={"max_steps": 500},
    )
    rows = unmeasured([(name, "y", (), np.array([1.0, 4.0])) for name in "ab"])
    forward, values = ForwardModel(problem.symbolic, rows), np.random.default_rng(1).uniform(0, 3, (200, 1))
    whole, generator = forward(values, np.random.default_rng(0)), np.random.default_rng(0)
    parts = [forward(part, generator).parts for part in np.split(values, [1, 1, 4, 21])]
    np.testing.assert_array_equal(np.concatenate(parts), whole.parts)
    assert 20 < whole.failed.sum() < 180 and "budget of 500 firings" in whole.cause
    assert (whole.parts[:, :2, 0] != whole.parts[:, 2:, 0])[~whole.failed].any()
    options = {"count": 50, "seed": 3, "experiment": "a", "parameters": {"k": 1}}
    assert (sample(problem, "0:2:9", **options)[:, 4] == sample(problem, [1], **options)[:, 0]).all()


@pytest.mark.parametrize(
    ("reaction", "events", "message"),
    [
        (("X ->", 1), None, "the count 'X' became -1. The rate of reaction 'r0' must be 0"),
        (("-> X", "4.5 - X"), None, "the rate of reaction 'r0' is -0.5 at X = 5"),
        (("X ->", "1 / (X - 1)"), None, "the rate of reaction 'r0' is inf at X = 1"),
        (("X ->", "sqrt(X - 1.5)"), None, "the rate of reaction 'r0' is nan at X = 1"),
        (("-> X", "9 * cos(time)"), None, "the rate of reaction 'r0' is -"),
        (("X -> 2 X", "X^2"), None, "budget of 10,000 firings, and the rate of reaction 'r0'"),
        (("-> X", 1), {"e": {"when": "time > 1", "set": {"X": -4}}}, "at time 1: the count 'X' became -4"),
        (("-> X", 1), {"e": {"when": "X > 4", "delay": -1, "set": {"X": 0}}}, "a negative delay"),
    ],
)
def test_failures_are_named(model, method, reaction, events, message):
    with pytest.raises(
        dynspec.SolveError, match="a trajectory of experiment 'default' failed at time"
    ) as error:
        model({"X": 3}, [reaction], events, solver={"max_steps": 10_000}).simulate([100])
    assert message in str(error.value)


def test_a_parameter_may_be_a_coefficient_if_it_is_whole(model):
    problem = model({"X": 0}, [("-> X", 3)], parameters={"burst": 1}).symbolic
    bursts = replace(problem.model.reactions[0], products={"X": symbol("burst")})
    solver = Trajectories(replace(problem, model=replace(problem.model, reactions=(bursts,))))
    assert_poisson(solver.frame([2], ["X"], {"burst": 7}, trajectories=5000)["X"].to_numpy() / 7, 6)
    with pytest.raises(dynspec.SolveError, match=r"reaction 'r0' changes the count 'X' by 0\.5"):
        solver.frame([2], ["X"], {"burst": 0.5})


def test_an_ode_of_zero_changes_nothing(model):
    assert_poisson(sample(model({"X": 0}, [("-> X", 3)], model={"odes": {"X": 0}}), [2])[:, 0], 6)
