"""The batched forward model, on ODEs."""

import pickle

import numpy as np
import pytest

import dynspec
from dynspec.methods.forward.model import ForwardModel
from dynspec.methods.forward.predictions import unmeasured

CONVERSION = """
    model:
      states: {A: 1, B: 0}
      reactions: {swap: {equation: A <-> B, mass_action: [k1, k2]}}
    parameters: {k1: {bounds: [0, 1]}, k2: {bounds: [0, 1]}, sd: {bounds: [0.01, 1]}}
    observables:
      b: {formula: B, noise: "normal(sd * B + 0.1)"}
      ratio: {formula: sqrt(k1 - k2) * time}
"""
TIMES = np.array([3.0, 1.0, 20.0, 1.0])


def forward(path, observable):
    return ForwardModel(dynspec.load(path).symbolic, unmeasured([("default", observable, (), TIMES)]))


def test_each_particle_has_its_closed_form_and_noise(write):
    model = pickle.loads(pickle.dumps(forward(write(CONVERSION), "b")))
    values = np.random.default_rng(0).uniform(0.01, 1, (20_000, 3))  # more than one chunk
    k1, k2, sd = values.T[..., None]
    exact = k1 / (k1 + k2) * -np.expm1(-(k1 + k2) * TIMES)
    simulated = model(values, np.random.default_rng(0))
    assert not simulated.failed.any() and not simulated.cause
    np.testing.assert_allclose(simulated.parts, np.stack([exact, sd * exact + 0.1, exact**0], -1), rtol=1e-5)
    assert model(values[:0], np.random.default_rng(0)).parts.shape == (0, 4, 3)


def test_a_failed_solve_costs_only_its_particle(write):
    path = write("""
        model: {states: {x: 1}, odes: {x: k * x^2}}
        parameters: {k: {bounds: [-1, 1]}}
        observables: {y: {formula: x, noise: normal(1)}}
    """)
    simulated = forward(path, "y")(np.array([[-1], [0.5], [0.01], [1.0]]), np.random.default_rng(0))
    assert simulated.failed.tolist() == [False, True, False, True]
    assert "failed at time 2:" in simulated.cause
    assert np.isnan(simulated.parts[[1, 3]]).all()
    assert simulated.parts[2, :, 0] == pytest.approx(1 / (1 - 0.01 * TIMES))


def test_an_undefined_observable_fails_its_particle(write):
    values = np.array([[0.5, 0.25, 1], [0.1, 0.2, 1]])
    simulated = forward(write(CONVERSION), "ratio")(values, np.random.default_rng(0))
    assert simulated.failed.tolist() == [False, True]
    assert "'ratio' is nan at time 3" in simulated.cause
    assert simulated.parts[0, :, 0] == pytest.approx(TIMES / 2)
