"""The chemical Langevin equation, against moments that are known exactly."""

import numpy as np
import pytest

import dynspec
from dynspec.methods.forward.model import ForwardModel
from dynspec.methods.forward.predictions import unmeasured
from tests.tasks import do


def spec(states, reactions, rest=""):
    listed = ", ".join(f"r{i}: {{equation: {e}, rate: '{rate}'}}" for i, (e, rate) in enumerate(reactions))
    return f"model:\n  dynamics: langevin\n  states: {states}\n  reactions: {{{listed}}}\n{rest}"


def assert_moments(values, mean, variance):
    count = len(values)
    assert abs(values.mean() - mean) < 4 * np.sqrt(variance / count)
    assert abs(values.var() / variance - 1) < 4 * np.sqrt(2 / count)


def test_linear_rates_give_the_moments_of_the_jump_process(write):
    problem = dynspec.load(write(spec("{X: 1000}", [("X -> 2 X", "X"), ("X ->", "0.6 * X")])))
    grown = np.exp(0.8)
    assert_moments(problem.simulate([2], trajectories=20_000)["X"], 1000 * grown, 4000 * grown * (grown - 1))


def test_the_error_of_the_mean_follows_rtol(write):
    path = write(spec("{X: 1e18}", [("X ->", "X")]))
    for rtol in (1e-3, 1e-6):
        found = dynspec.load(path, {"solver.rtol": rtol}).simulate([1])["X"][0]
        assert 0.5 * rtol < abs(found / 1e18 * np.e - 1) < 1.5 * rtol


def test_a_fast_relaxation_with_little_flux_stays_stable(write):
    path = write(spec("{X: 1e6}", [("-> X", "100 * (1001000 - X)"), ("X ->", "0.1 * X")]))
    assert_moments(dynspec.load(path).simulate([0.1], trajectories=4000)["X"], 1e6, 1e5 / 100.1)


def test_odes_doses_and_a_narrow_pulse(write):
    rest = "  odes: {y: -y}\nexperiments: {a: {schedule: [{at: 1, add: {X: 50}}]}}"
    path = write(spec("{X: 100, y: 1e-9}", [("-> X", "1e5 * exp(-((time - 2) / 0.01)^2)")], rest))
    found, made = dynspec.load(path).simulate([3], trajectories=400), 1000 * np.sqrt(np.pi)
    assert_moments(found["X"], 150 + made, made)
    np.testing.assert_allclose(found["y"], 1e-9 * np.exp(-3), rtol=1e-3)


def test_a_threshold_is_met_at_the_first_passage_time(write):
    rest = "  events: {e: {when: X >= 1400 and at == 0, set: {at: time}}}"
    path = write(spec("{X: 1000, at: 0}", [("-> X", 100)], rest))
    assert_moments(dynspec.load(path).simulate([6], trajectories=10_000)["at"], 4, 0.04)  # inverse Gaussian


def test_small_counts_stay_positive_and_conserved_and_are_doubted(write, caplog):
    path = write(spec("{A: 3, B: 0}", [("2 A -> B", "A * (A - 1)"), ("B -> 2 A", "B")]))
    found = dynspec.load(path).simulate("0:2:5", trajectories=100)
    assert (found[["A", "B"]] >= 0).all(axis=None) and "'dynamics: jump' is exact" in caplog.text
    np.testing.assert_allclose(found["A"] + 2 * found["B"], 3)
    assert "held at 0" in do("simulate", path, times=[2], trajectories=100).doubts[0]
    problem = dynspec.load(path, {"observables.y": "A"}).symbolic
    forward = ForwardModel(problem, unmeasured([("default", "y", (), np.array([2.0]))]))
    assert forward(np.empty((20, 0)), np.random.default_rng(0)).clipped > 10


@pytest.mark.parametrize(
    ("rate", "message"),
    [("X^2", "budget of 1,000 steps"), ("-X", "is -30 at X = 30"), ("log(X - 31)", "is nan")],
)
def test_failures_are_named(write, rate, message):
    with pytest.raises(dynspec.SolveError, match=message):
        dynspec.load(write(spec("{X: 30}", [("-> X", rate)], "solver: {max_steps: 1000}"))).simulate([9])
