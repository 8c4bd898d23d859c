"""Synthetic problems that appear nowhere else. Each is written to a folder as spec.yaml, at a scale of 1 or 10."""

import numpy as np
import pandas
import yaml

import dynspec
from benchmarks.random_networks import random_study, write_study

SPEC = "spec.yaml"


def _write(folder, spec):
    (folder / SPEC).write_text(yaml.safe_dump(spec, sort_keys=False))
    return dynspec.load(folder / SPEC)


def _around(values, reach=10):
    return {name: {"value": each, "bounds": [each / reach, each * reach]} for name, each in values.items()}


def _with_data(folder, spec, frame, sd):
    """`frame` has a column for each observable of the spec."""
    names = list(spec.get("observables") or spec["model"]["odes"])
    frame[names] += np.random.default_rng(12).normal(0, sd, frame[names].shape)
    frame.to_csv(folder / "data.csv", index=False)
    _write(folder, spec | {"data": "data.csv"})


def _measured(folder, spec, times, sd):
    _with_data(folder, spec, _write(folder, spec).simulate(times, list(spec["observables"])), sd)


def web(folder, scale):
    """30 metabolites at scale 1, in a chain of saturating steps with random shortcuts."""
    count, generator = 30 * scale, np.random.default_rng(1)
    reactions, values = {"feed": {"equation": "-> m0", "rate": "supply"}}, {"supply": 0.5}
    for i in range(count):
        following, other = (i + 1) % count, (i + generator.integers(2, 9)) % count
        reactions[f"step{i}"] = {"equation": f"m{i} -> m{following}", "rate": f"v{i} * m{i} / (1 + m{i})"}
        reactions[f"leak{i}"] = {"equation": f"m{i} + m{other} -> m{other}", "mass_action": f"k{i}"}
        values |= {f"v{i}": generator.uniform(0.5, 2), f"k{i}": generator.uniform(0.02, 0.2)}
    spec = {
        "model": {
            "states": {f"m{i}": generator.uniform(0.5, 2) for i in range(count)},
            "reactions": reactions,
        },
        "parameters": _around(values),
        "observables": {f"y{i}": {"formula": f"m{i}", "noise": "normal(0.02)"} for i in range(0, count, 5)},
    }
    _measured(folder, spec, "1:20:20", 0.02)


def web_as_sbml(folder, scale):
    web(folder, scale)
    dynspec.load(folder / SPEC).export("sbml", folder / "web.xml")


def doses(folder, scale):
    """A receptor that is taken up and recycled: 7 parameters, and 4 doses of 36 values each at scale 1."""
    values = {"bind": 0.8, "part": 0.3, "uptake": 0.25, "back": 0.1, "make": 0.9, "fade": 0.4, "sd": 0.03}
    reactions = {
        "binding": {"equation": "free <-> bound", "mass_action": ["bind * dose", "part"]},
        "entry": {"equation": "bound -> inside", "mass_action": "uptake"},
        "recycling": {"equation": "inside -> free", "mass_action": "back"},
        "signalling": {"equation": "-> signal", "rate": "make * bound"},
        "fading": {"equation": "signal ->", "mass_action": "fade"},
    }
    levels = np.geomspace(0.1, 10, 4 * scale).tolist()
    spec = {
        "model": {"states": {"free": 1, "bound": 0, "inside": 0, "signal": 0}, "reactions": reactions},
        "parameters": _around(values) | {"dose": 0},
        "observables": {
            f"{n}_seen": {"formula": n, "noise": "normal(sd)"} for n in ("bound", "inside", "signal")
        },
        "experiments": {f"dose{i}": {"set": {"dose": level}} for i, level in enumerate(levels)},
    }
    _measured(folder, spec, "1:23:12", 0.03)


def few_doses(folder, _):
    doses(folder, 1)


def finished_fit(folder, scale):
    """The run folder `fit`."""
    doses(folder, scale)
    dynspec.run(folder / SPEC, folder / "fit", workers=1)


def dimers(folder, _):
    """A jump process of a few hundred molecules."""
    reactions = {
        "making": {"equation": "-> A", "mass_action": "make"},
        "pairing": {"equation": "2 A <-> B", "mass_action": ["pair", 0.2]},
        "loss": {"equation": "B ->", "mass_action": "lose"},
    }
    spec = {
        "model": {"dynamics": "jump", "states": {"A": 0, "B": 0}, "reactions": reactions},
        "parameters": _around({"make": 20.0, "pair": 0.01, "lose": 0.15}, 4),
        "observables": {f"{name}_seen": {"formula": name, "noise": "normal(3)"} for name in "AB"},
    }
    _measured(folder, spec, "2:20:10", 3)


def rivals(folder, scale):
    """Two competitors whose interactions are unknown: 4 experiments of 31 times each at scale 1."""
    starts = np.random.default_rng(2).uniform(0.1, 2.5, (4 * scale, 2)).tolist()
    truth = {
        "model": {
            "states": {"x": "x0", "y": "y0"},
            "odes": {"x": "x - 0.5*x^2 - 0.3*x*y", "y": "0.7*y - 0.4*y^2 - 0.2*x*y"},
        },
        "parameters": {"x0": 1, "y0": 1},
        "experiments": {f"e{i}": {"set": {"x0": x, "y0": y}} for i, (x, y) in enumerate(starts)},
    }
    spec = {"model": {"odes": {"x": "x + unknown", "y": "0.7*y + unknown"}}}
    _with_data(folder, spec, _write(folder, truth).simulate("0:6:31"), 0.01)


def pulses(folder, scale):
    """A pulse in each of 5 cells at scale 1, whose height and decay vary."""
    generator, times = np.random.default_rng(3), np.linspace(0, 12, 25)
    heights, decays = generator.lognormal([0.7, -1.2], 0.25, (5 * scale, 2)).T[:, :, None]
    traces = heights * (np.exp(-decays * times) - np.exp(-times)) / (1 - decays)
    traces += generator.normal(0, 0.05, traces.shape)
    table = pandas.DataFrame({"time": times} | {f"cell{i}": each for i, each in enumerate(traces)})
    table.to_csv(folder / "data.csv", index=False)
    priors = {"height": "lognormal(0.5, 1)", "decay": "lognormal(-1, 1)", "sd": "halfnormal(0.2)"}
    spec = {
        "model": {"states": {"u": 1, "r": 0}, "odes": {"u": "-u", "r": "height * u - decay * r"}},
        "parameters": {name: {"prior": prior} for name, prior in priors.items()},
        "observables": {"reporter": {"formula": "r", "noise": "normal(sd)"}},
        "data": {"file": "data.csv", "traces": {"crop": [0, 12]}},
    }
    _write(folder, spec)


def maturing(folder, scale):
    """10,000 cells at scale 1, each in one of three states along a pseudotime."""
    generator, count = np.random.default_rng(4), 10_000 * scale
    times, changes = generator.uniform(0, 1, count), generator.exponential(0.3, (2, count)).cumsum(axis=0)
    states = np.array(["stem", "young", "mature"])[(times > changes).sum(axis=0)]
    pandas.DataFrame({"state": states, "pseudotime": times}).to_csv(folder / "data.csv", index=False)
    spec = {
        "model": {
            "states": {"stem": 1, "young": 0, "mature": 0},
            "odes": {"stem": "-k * stem", "young": "k * (stem - young)", "mature": "k * young"},
        },
        "parameters": _around({"k": 3.0}),
        "data": {"file": "data.csv", "cells": True},
    }
    _write(folder, spec)


def line(folder, scale):
    """A noisy oscillator with diffusion, on a ring of 200 cells at scale 1."""
    model = {
        "space": {"shape": [200 * scale], "spacing": 1, "boundary": "periodic"},
        "states": {"p": 0, "q": 0},
        "odes": {"p": "gain * p - p^3 - turn * q + D * laplace(p)", "q": "turn * p - damp * q"},
        "noise": {"p": "g", "q": "g"},
    }
    values = {"gain": 0.8, "turn": 0.6, "damp": 0.3, "D": 0.5, "g": 0.1}
    spec = {"model": model, "parameters": _around(values, 4)}
    _write(folder, spec)
    return spec


def filmed_line(folder, scale):
    """1,000 frames of it."""
    spec = line(folder, scale)
    np.save(folder / "movie.npy", dynspec.load(folder / SPEC).movie("0:99.9:1000", seed=5))
    _write(folder, spec | {"data": {"file": "movie.npy", "dt": 0.1}})


def cytometry(folder, scale):
    """Seven nodes, in 3,000 cells at scale 1."""
    write_study(random_study(7, 1212, cells=3000 * scale), folder)


def pathway(folder, scale):
    """Four nodes whose edges are given, in 300 cells at scale 1."""
    study = random_study(4, 1213, cells=300 * scale)
    spec, names = yaml.safe_load(write_study(study, folder).read_text()), np.array(study.names)
    spec["model"]["network"] = {
        name: {"activators": names[signs > 0].tolist(), "inhibitors": names[signs < 0].tolist()}
        for name, signs in zip(study.names, study.signs.T, strict=True)
    }
    _write(folder, spec)


def nothing(folder, scale):
    pass
