"""Known equations come back from synthetic movies, and the real movies of cortical waves are matched.

    python -m conformance.fields [averages] [search] [waves] [cortex] [--optimiser nelder-mead] [--keep FOLDER]

The synthetic movies are the example specs' with the paper's scheme: Euler-Maruyama steps of 0.01, for 400 s.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import yaml

import dynspec
from conformance import corpora, has_corpora
from dynspec.methods.fields.camera import Camera
from dynspec.methods.fields.features import average, errors, observed_features, period, reach, total_error
from dynspec.methods.fields.options import WEIGHTS
from dynspec.methods.fields.viewing import look_at

SPECS = Path(__file__).parent.parent / "specs"
PAPER = {"model.space.method": "euler", "model.space.step": 0.01}
# Frame interval, movies, and the largest relative error
AVERAGES = {
    "fitzhugh_nagumo": (0.1, 10, 0.05),
    "fitzhugh_nagumo_2d": (0.1, 1, 0.05),
    "front_refractory": (0.05, 25, 0.1),
    "front_refractory_2d": (0.05, 1, 0.1),
}
TERMS = {"u": {"u", "u^2", "u^3", "v", "laplace(u)"}, "v": {"u", "v", "laplace(v)"}}
WRONG = {
    "a1": 0.5,
    "a2": 1.3,
    "a3": 0.7,
    "a4": 0.6,
    "Du": 3,
    "b1": 2,
    "b2": 0.5,
    "Dv": 0.4,
    "g": 0.7,
}  # factors
CORTEX = """
model:
  space: {boundary: no-flux}
  states: {u: 0.8 * step(y - 13), v: 0.2 * step(x - 13)}  # a broken wave, which curls up
  odes:
    u: rate * (u*(u - a)*(1 - u) - v) + Du*laplace(u)
    v: b1*u - b2*v + Dv*laplace(v)
  noise: {u: g}
parameters:
  rate: {value: 1.5, bounds: [0.2, 3]}  # these values keep a spiral turning
  a: {value: 0.02, bounds: [-0.5, 0.2]}
  Du: {value: 0.1, bounds: [0.005, 0.3]}
  b1: {value: 0.01, bounds: [2e-3, 0.1]}
  b2: {value: 0.025, bounds: [1e-3, 0.1]}
  Dv: {value: 0.005, bounds: [1e-3, 0.3]}
  g: {value: 0.01, bounds: [1e-3, 0.015]}  # too little to make patterns by itself
tasks: [waves]
"""


def _movies(folder, name, interval, seeds, variables=None):
    problem, data = dynspec.load(SPECS / f"{name}.yaml", PAPER), []
    for seed in seeds:
        data.append({"file": str(folder / f"{name}-{interval}-{seed}.npy"), "dt": interval})
        data[-1] |= {"channels": variables} if variables else {}
        if not Path(data[-1]["file"]).exists():
            movie = problem.movie(np.linspace(0, 400, round(400 / interval) + 1), variables, seed=seed)
            np.save(data[-1]["file"], movie.astype(np.float32))
    return data


def _run(folder, name, spec, overrides=None, workers=1):
    (path := folder / f"{name}.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))
    began = time.monotonic()
    run = dynspec.run(path, folder / name, overrides=overrides, overwrite=True, workers=workers)
    return run[run.result.tasks[-1].name], time.monotonic() - began


def _truth(name):
    return {n: each.value for n, each in dynspec.load(SPECS / f"{name}.yaml").symbolic.estimated.items()}


def averages(folder, _):
    print("| Model | Movies | Method | Seconds | Largest error | Beyond the target |\n" + "|---" * 6 + "|")
    passed = True
    for name, (interval, count, allowed) in AVERAGES.items():
        truth, data = _truth(name), _movies(folder, name, interval, range(count))
        start = {n: {"value": value * 2.0 ** (-1) ** i} for i, (n, value) in enumerate(truth.items())}
        for label, correct, scheme in (
            ("paper's", False, {}),
            ("default", True, {}),
            ("known steps", True, PAPER),
        ):
            task = {"kramers_moyal": {"correct": correct, "reconstructions": 0}}
            spec = {
                "extends": str(SPECS / f"{name}.yaml"),
                "parameters": start,
                "data": data,
                "tasks": [task],
            }
            found, seconds = _run(folder, name, spec, scheme)
            off = {n: found.parameters[n] / value - 1 for n, value in truth.items()}
            beyond = [n for n in off if abs(off[n]) > allowed]
            within = max((n for n in off if n not in beyond), key=lambda n: abs(off[n]))
            listed = ", ".join(
                f"{n} {off[n]:+.0%} ± {found.standard_errors[n] / truth[n]:.0%}" for n in beyond
            )
            print(
                f"| {name} | {count} | {label} | {seconds:.0f} | {within} {off[within]:+.1%} | {listed} |",
                flush=True,
            )
            passed &= label != "default" or not beyond
    return passed


def search(folder, _):
    passed = True
    for name in ("fitzhugh_nagumo", "fitzhugh_nagumo_2d"):
        interval, count, _ = AVERAGES[name]
        model = {"space": {}, "odes": {"u": "unknown", "v": "unknown"}}
        spec = {"model": model, "data": _movies(folder, name, interval, range(count))}
        found, seconds = _run(folder, f"{name}-search", spec)
        print(f"{name}, {seconds:.0f} s:", *found.answer[:2], flush=True)
        passed &= {state: set(terms) for state, terms in found.terms.items()} == TERMS
    return passed


def waves(folder, optimiser):
    """Judged on twenty fresh simulations of each of the true, the wrong and the fitted model."""
    name, truth = "fitzhugh_nagumo_2d", _truth("fitzhugh_nagumo_2d")
    wrong = {n: value * WRONG[n] for n, value in truth.items()}
    spec = {"extends": str(SPECS / f"{name}.yaml"), "parameters": {n: {"value": v} for n, v in wrong.items()}}
    spec |= {
        "data": _movies(folder, name, 4, range(10), ["u"]),
        "tasks": [{"waves": {"optimiser": optimiser}}],
    }
    found, seconds = _run(folder, "waves", spec, workers=2)
    recording = look_at(dynspec.load(folder / "waves.yaml").symbolic.movies)
    target, camera = (
        average(observed_features(recording)),
        Camera(dynspec.load(SPECS / f"{name}.yaml").symbolic, recording.viewing),
    )
    spread, start, end = (
        np.mean(
            [
                total_error(errors(camera.features(values, [], np.random.default_rng(seed)), target), WEIGHTS)
                for seed in range(1000, 1020)
            ]
        )
        for values in (truth, wrong, found.parameters)
    )
    print(
        f"{optimiser}: error {start:.3f} to {end:.3f} in {seconds:.0f} s and {found.simulations:,} simulations; "
        f"true replicates {spread:.3f}"
    )
    return end <= 2 * spread and seconds <= 600


def cortex(folder, optimiser):
    """One model for all six movies."""
    if not has_corpora("cortex", "cortical-waves"):
        return True
    files = sorted((corpora() / "cortical-waves").glob("*.tif"))
    # The model cannot match the graded pulses, so with the usual weights it gives up the spatial scale for them.
    weights = {"spatial_autocorrelation": 20, "temporal_autocorrelation": 8, "drift": 0.2, "diffusion": 0.2}
    task = {
        "optimiser": optimiser,
        "stages": [{"max_simulations": 400}],
        "weights": weights,
        "max_seconds": 3600,
    }
    data = [{"file": str(file), "channels": {"u": 1}} for file in files]
    found, seconds = _run(
        folder, "cortex", yaml.safe_load(CORTEX) | {"data": data, "tasks": [{"waves": task}]}, None, 2
    )
    print(*found.answer, *found.doubts, f"{found.parameters}, in {seconds:.0f} s", sep="\n")
    print("\n| Movie | Period, s | Model's error | Length, µm | Model's error |\n" + "|---" * 5 + "|")
    model, passed = found.reconstruction["model"], True
    for movie in dynspec.load(folder / "cortex.yaml").symbolic.movies:
        (own,) = observed_features(look_at([movie]))
        time_scale = period(own["temporal_autocorrelation"][0]) * movie.interval
        length = reach(own["spatial_autocorrelation"][0]) * movie.space.spacing
        gaps = (model["period"] or np.nan) / time_scale - 1, (model["length"] or np.nan) / length - 1
        print(f"| {movie.name} | {time_scale:.1f} | {gaps[0]:+.0%} | {length:.2f} | {gaps[1]:+.0%} |")
        passed &= all(abs(gap) <= 0.2 for gap in gaps)
    return passed


def main():
    checks = {check.__name__: check for check in (averages, search, waves, cortex)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", default=list(checks))
    parser.add_argument("--optimiser", default="cma-es")
    parser.add_argument("--keep", type=Path, help="a folder for the movies and the runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        folder.mkdir(exist_ok=True)
        return not all([checks[name](folder, options.optimiser) for name in options.checks])  # noqa: C419


if __name__ == "__main__":
    sys.exit(main())
