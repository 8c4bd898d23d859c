"""The AMICI engine, on real builds. Most models hold many small cases side by side."""

import math
import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.linalg

import dynspec
from dynspec.cli import main
from dynspec.engines.cache import cache_folder

pytest.importorskip("amici")

# Only what `go` multiplies keeps moving for ever.
SMOOTH = """
dynspec: 1
model:
  states: {E: 2, y: 0, NO: 0, pulse: 0, ramp: 0, B: p, fed: 0, x: 0, A: 4, C: 0, logistic: 0.1,
           nano: 1e-9, bound: 0, late: 0, saw: 0, drug: 0, slow: 0, kink: 0, tally: 0}
  odes:
    E: -E / 4
    y: lambda - h * y
    NO: w - NO
    pulse: piecewise(100, time >= 5 and time < 5.01, 0)
    ramp: go
    fed: go * 2 * B
    x: p - u * x
    logistic: logistic * (1 - logistic)
    late: go * piecewise(k1, time > onset, 0)
    saw: go * (time - 2 * floor(go * time / 2))
    drug: -k2 * drug
    slow: 1e-7 * (h - slow)
    kink: go * max(ramp - 1, 0)
  reactions:
    swap: {equation: A <-> C, mass_action: [k1, k2]}
    binding: {equation: 2 nano -> bound, rate: 1e9 * k1 * nano^2}
  events:
    timer: {when: time >= onset, set: {tally: tally + h * time}}
parameters:
  lambda: 2
  w: 2
  go: 1
  u: 2
  h: {value: 1, bounds: [0.1, 10], scale: linear}
  p: {value: 1, bounds: [0.1, 10], scale: linear}
  n: {value: 2, bounds: [0.1, 10], scale: linear}
  k1: {value: 1, bounds: [0.1, 10], scale: linear}
  k2: {value: 3, bounds: [0.1, 10], scale: linear}
  onset: {value: 1.5, bounds: [0.1, 10], scale: linear}
observables:
  hill: {formula: ramp^n / (1 + ramp^n), noise: normal(1)}
  fed_: {formula: fed, noise: normal(1)}
  x_: {formula: x, noise: normal(1)}
  A_: {formula: A, noise: normal(1)}
  late_: {formula: late, noise: normal(1)}
  drug_: {formula: drug, noise: normal(1)}
  slow_: {formula: slow, noise: normal(1)}
  tally_: {formula: tally, noise: normal(1)}
  nano_: {formula: 1e9 * nano, noise: normal(1)}
experiments:
  plain:
  shifted: {equilibrate: {u: 1, go: 0}}
  resting: {set: {go: 0}}
  other_total: {set: {go: 0, A: 3, C: 1}}
  dosed:
    schedule:
      - {at: 1, every: 1, count: 2, add: {drug: p}, measured: after}
      - {at: 2.5, set: {k2: h}}
"""

SWITCHING = """
dynspec: 1
model:
  states: {x: 1, z: 0, rise: 0, gated: 0, count: 0, fired: 0}
  odes:
    x: -k * x
    z: piecewise(a, x < level, 0)
    rise: k
    gated: piecewise(1, rise > 0, 0)
  events:
    refill: {when: x < 0.25 and time < 100, set: {x: x + dose, count: count + 1}}
    opening: {when: x > 0.9, set: {fired: fired + a}}
parameters:
  k: {value: 1, bounds: [0.1, 10]}
  a: {value: 2, bounds: [0.1, 10]}
  level: {value: 0.5, bounds: [0.1, 10]}
  dose: {value: 0.6, bounds: [0.1, 10]}
observables:
  x_: {formula: x, noise: lognormal(0.5)}
  z_: {formula: z + fired, noise: "student(1, 4)"}
experiments:
  plain:
  kicked: {schedule: [{at: 0.05, set: {a: 3}}, {at: 0.5, set: {x: 0.1}}]}
"""


def with_data(write, spec, *rows):
    write(
        "\n".join(["experiment,observable,time,value", *(",".join(map(str, row)) for row in rows)]),
        "data.csv",
    )
    return write(spec + "data: data.csv\n")


def on_amici(path):
    return dynspec.load(path, {"solver.engine": "amici"})


def test_trajectories_have_their_closed_forms(write):
    frame = on_amici(write(SMOOTH)).simulate([1, 1.5, 4, 50], experiment="plain").set_index("time")
    known = {
        ("E", 4): 2 / math.e,
        ("y", 1): 1.264241,
        ("NO", 1): 1.264241,
        ("pulse", 50): 1,
        ("late", 4): 2.5,
        ("saw", 50): 50,
        ("kink", 4): 4.5,
        ("tally", 1): 0,
        ("tally", 1.5): 1.5,
        ("nano", 50): 1e-9 / 101,
    }
    assert {key: frame.loc[key[1], key[0]] for key in known} == pytest.approx(known, rel=1e-5, abs=0)


def test_steady_states_are_those_that_are_reached(write):
    for experiment in ("resting", "other_total"):
        row = on_amici(write(SMOOTH)).simulate([math.inf], ["A", "logistic", "slow"], experiment=experiment)
        assert row.iloc[0, 1:].tolist() == pytest.approx([3, 1, 1], rel=1e-6)


def test_troughs_are_taken_before_their_doses(write):
    spec = SMOOTH.replace("at: 1, every: 1, count: 2, add: {drug: p}, measured: after", TROUGHS)
    frame = on_amici(write(spec)).simulate([0, 1, 2], ["E"], experiment="dosed")
    left = math.exp(-1 / 4)
    assert frame["E"].tolist() == pytest.approx([2, 3 * left, (3 * left + 1) * left], rel=1e-5)


TROUGHS = "at: [0, 1, 2], add: {E: 1}, measured: before"
DOSED = (math.exp(-4.5) + math.exp(-1.5)) * math.exp(-0.5)


@pytest.mark.parametrize("kind", ["forward", "adjoint"])
@pytest.mark.parametrize(
    ("experiment", "observable", "time", "value", "slopes"),
    [
        ("plain", "hill", 0, 0, {}),
        ("plain", "hill", 2, 0.8, {"n": 0.110904}),
        ("plain", "fed_", 3, 6, {"p": 6}),
        ("plain", "late_", 4, 2.5, {"k1": 2.5, "onset": -1}),
        ("plain", "tally_", 4, 1.5, {"h": 1.5, "onset": 1}),
        ("plain", "nano_", 1, 1 / 3, {"k1": -2 / 9}),
        ("shifted", "x_", 0.5, 0.683940, {"p": 0.683940}),
        ("shifted", "slow_", 1, 1, {"h": 1}),
        ("resting", "A_", "inf", 3, {"k1": -0.75, "k2": 0.25}),
        ("other_total", "A_", "inf", 3, {"k1": -0.75, "k2": 0.25}),
        (
            "dosed",
            "drug_",
            3,
            DOSED,
            {"p": DOSED, "h": -DOSED / 2, "k2": -1.5 * math.exp(-5) - math.exp(-2) / 2},
        ),
    ],
)
def test_derivatives_have_their_closed_forms(write, kind, experiment, observable, time, value, slopes):
    """With the measurement 1 below the model, the gradient of the likelihood is that of the observable."""
    path = with_data(write, SMOOTH, (experiment, observable, time, value - 1))
    objective = dynspec.load(path).objective("amici", gradient=kind)
    found = objective.evaluate(objective.nominal, gradient=True)
    assert found.simulated[0] == pytest.approx(value, rel=2e-5)
    assert found.gradient == pytest.approx([slopes.get(name, 0) for name in objective.names], abs=3e-5)


def test_a_loop_of_two_states_rebounds(write):
    spec = """
        model: {states: {I: 1e6, V: 1e8}, odes: {I: b*V - I, V: 1000*I - 10*V}}
        parameters: {b: 0}
        experiments: {a: {schedule: [{at: 35, set: {b: 0.03}}]}}
        """
    treated, free_again = np.array([[-1, 0], [1000, -10]]), np.array([[-1, 0.03], [1000, -10]])
    expected = scipy.linalg.expm(20 * free_again) @ scipy.linalg.expm(35 * treated) @ [1e6, 1e8]
    assert on_amici(write(spec)).simulate([55]).V[0] == pytest.approx(expected[1], rel=1e-4)


def test_a_failed_solve_names_experiment_and_state(write):
    with pytest.raises(dynspec.RunError, match=r"experiment 'plain'.*state 'y'"):
        on_amici(write(SMOOTH)).simulate([100], parameters={"h": -100}, experiment="plain")


def test_states_cross_thresholds(write):
    frame = on_amici(write(SWITCHING)).simulate([0, 1, 2], experiment="plain")
    assert frame["fired"].tolist() == [2, 2, 2]
    assert frame["count"].tolist() == [0, 0, 1]
    assert frame["gated"].tolist() == pytest.approx([0, 1, 2])  # it starts on its threshold
    assert frame["x"][2] == pytest.approx(0.85 * math.exp(math.log(4) - 2), rel=1e-6)
    assert frame["z"][1] == pytest.approx(2 * (1 - math.log(2)), rel=1e-6)


@pytest.mark.parametrize("kind", ["forward", "adjoint"])
def test_gradients_pass_events(write, capsys, kind):
    rows = [(e, o, t, 0.4) for e in ("plain", "kicked") for o in ("x_", "z_") for t in (0.3, 1, 2, 3.3)]
    path = with_data(write, SWITCHING, *rows)
    assert main(["check", str(path), "--engine", "amici", "--set", f"solver.gradient={kind}"]) == 0
    assert capsys.readouterr().out.count("passed") == 4


def test_the_fisher_information_is_the_jit_engines(write):
    problem = dynspec.load(with_data(write, SWITCHING, ("plain", "x_", 2, 0.4), ("kicked", "z_", 3, 4)))
    ours, theirs = (problem.objective(engine) for engine in ("jit", "amici"))
    expected = ours.evaluate(ours.nominal, fisher=True).fisher
    np.testing.assert_allclose(
        theirs.evaluate(ours.nominal, fisher=True).fisher, expected, rtol=1e-4, atol=1e-6
    )


@pytest.mark.parametrize(
    ("model", "named"),
    [
        ("odes: {x: 1}, events: {bolus: {when: x > 2, delay: 1, set: {x: 0}}}", "delay the event 'bolus'"),
        ("odes: {x: floor(x)}", "floor"),
    ],
)
def test_what_amici_cannot_do_is_refused_by_name(write, model, named):
    with pytest.raises(dynspec.SpecError, match=named):
        on_amici(write(f"model: {{states: {{x: 1}}, {model}}}")).simulate([1])


def test_a_missing_extra_gives_its_install_command(write, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "amici", None)
    assert main(["simulate", str(write(SMOOTH)), "--times", "1", "--engine", "amici"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert 'Run: pip install "amici>=' in line


def test_two_bare_processes_share_the_build_of_an_edited_model(write, tmp_path, monkeypatch):
    times = ["--times", "4", "--variables", "E", "--experiment", "plain", "--engine", "amici"]
    assert on_amici(write(SMOOTH)).simulate([4], experiment="plain")["E"][0] == pytest.approx(2 / math.e)
    path, cache = write(SMOOTH.replace("-E / 4", "-E / 2")), tmp_path / "a cache"
    cache.mkdir()
    for solver in cache_folder().glob("solver-*"):
        (cache / solver.name).symlink_to(solver)
    monkeypatch.setenv("DYNSPEC_CACHE", str(cache))
    command = [sys.executable, "-c", "from dynspec.cli import main; exit(main())", "simulate", path, *times]
    options = {"env": os.environ | {"PATH": os.defpath}, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    processes = [subprocess.Popen(command, text=True, **options) for _ in range(2)]
    tables, logs = zip(*(process.communicate() for process in processes), strict=True)
    assert "".join(logs).count("AMICI has built") == 1, logs
    here = on_amici(path).simulate([4], experiment="plain")["E"][0]
    assert [here, *(float(table.split(",")[-1]) for table in tables)] == pytest.approx([2 / math.e**2] * 3)
    sources = [each.read_text() for each in cache.glob("amici/*/**/*") if each.suffix in (".cpp", ".h")]
    assert sources and not any("logistic" in source for source in sources)
