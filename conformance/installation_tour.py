"""One small use of every base dependency. conformance.installation runs this file in a fresh environment."""

import contextlib
import importlib
import io
import json
import pkgutil
import sys
import traceback
from pathlib import Path

import numpy as np
import pandas
import tifffile

import dynspec
from dynspec.cli import main


def command(*arguments):
    said = io.StringIO()
    with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
        status = main(arguments)
    assert status == 0, said.getvalue()


def run(template, tasks, **overrides):
    return dynspec.run(f"{template}/{template}.yaml", overrides={"tasks": tasks, **overrides}, workers=1)


def every_module_imports():
    for module in pkgutil.walk_packages(dynspec.__path__, "dynspec."):
        try:
            importlib.import_module(module.name)
        except ModuleNotFoundError as error:
            assert error.name in ("amici", "scanpy"), module.name


def every_template_is_valid():
    templates = sorted(Path(dynspec.__file__).with_name("specs").glob("*.yaml"))
    assert len(templates) >= 20
    for template in templates:
        command("new", template.stem, "--out", template.stem)
        spec = Path(template.stem, template.name)
        command("validate", str(spec))
        schema = spec.read_text("utf-8").splitlines()[0].partition("$schema=")[2]
        assert "model" in json.loads((spec.parent / schema).read_bytes())["properties"]


def best_nllh():
    return dynspec.open("first run")["fit"].nllh


def draws_open_in_arviz():
    task = dynspec.open("first run")["sample"]
    assert np.isclose(float(task.to_arviz().posterior["beta"].mean()), task.posterior["beta"]["mean"])


def other_optimisers_agree():
    for optimiser in ("fides", "cma-es", "scatter-search"):
        fit = run("influenza", f"[fit: {{starts: 3, optimiser: {optimiser}}}]")["fit"]
        assert abs(fit.nllh - best_nllh()) < 1e-3, optimiser


def an_archive_reproduces_on_two_workers():
    command("pack", str(run("influenza", "[fit: {starts: 4}]").path), "--out", "fit.omex")
    command("reproduce", "fit.omex", "--workers", "2")


def other_formats_give_the_same_likelihood():
    table = pandas.read_csv("influenza/influenza.csv")
    table.to_excel("influenza/counts.xlsx", index=False)
    table.to_parquet("influenza/counts.parquet")
    expected = dynspec.load("influenza/influenza.yaml").evaluate()["nllh"]
    for data in ("counts.xlsx", "counts.parquet"):
        changed = dynspec.load("influenza/influenza.yaml", {"data": str(Path("influenza", data).resolve())})
        assert changed.evaluate()["nllh"] == expected
    command("export", "transfection/transfection.yaml", "--to", "petab", "--out", "petab")
    ours, theirs = map(dynspec.load, ("transfection/transfection.yaml", *Path("petab").glob("*.yaml")))
    assert np.isclose(ours.evaluate()["nllh"], theirs.evaluate()["nllh"])


def abc_finds_the_rate():
    tasks = "[abc: {method: distance, learn: linear, population: 100, max_simulations: 4000}]"
    assert 1 < run("influenza", tasks)["abc"].posterior["beta"]["q50"] < 3


def pysindy_gives_candidates():
    assert run("lotka_volterra", "[discover: {method: differences, refine: false}]")["discover"].candidates


def a_movie_is_read_and_animated():
    tifffile.imwrite("movie.tif", np.ones((16, 100, 100), np.float32), imagej=True, metadata={"axes": "TYX"})
    data = {"file": str(Path("movie.tif").resolve()), "dt": 1, "channels": {"u": 1}}
    task = run("fitzhugh_nagumo_2d", '[simulate: {times: "0:2:3"}]', data=data)["simulate"]
    assert task.files["animation.gif"].read_bytes().startswith(b"GIF")


STEPS = (
    every_module_imports,
    every_template_is_valid,
    draws_open_in_arviz,
    other_optimisers_agree,
    an_archive_reproduces_on_two_workers,
    other_formats_give_the_same_likelihood,
    abc_finds_the_rate,
    pysindy_gives_candidates,
    a_movie_is_read_and_animated,
)

if __name__ == "__main__":
    failures = 0
    for step in STEPS:
        try:
            step()
        except Exception:
            failures += 1
            print(f"{step.__name__}: {traceback.format_exc(limit=-4)}", file=sys.stderr)
    sys.exit(failures)
