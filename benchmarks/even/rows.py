"""What is timed. Each row runs in the folder of its problem."""

import json
from collections.abc import Callable
from dataclasses import dataclass

import dynspec
from benchmarks.even import problems
from benchmarks.even.problems import SPEC


@dataclass(frozen=True)
class Row:
    name: str
    problem: Callable  # of a folder and a scale
    grows: str  # what there is ten times as much of; empty if nothing can grow
    command: Callable[[int], list[str]]  # of the scale
    python: Callable[[int], object] | None = None  # the same through the API, if that offers it


def command(name, problem, grows, words, python=None):
    call = python and (lambda _: python(dynspec.load(SPEC)))
    return Row(name, problem, grows, lambda _: words.split(), call)


def task(name, problem, grows, options=lambda _: {}):
    """`name` is the task's kind, and perhaps a hyphen and a further word."""

    def tasks(scale):
        return [{name.partition("-")[0]: options(scale)}]

    def words(scale):
        return ["run", SPEC, "--out", "out", "--workers", "1", "--set", f"tasks={json.dumps(tasks(scale))}"]

    def call(scale):
        return dynspec.run(SPEC, "out", overrides={"tasks": tasks(scale)}, workers=1)

    return Row(f"run-{name}", problem, grows, words, call)


def export(to):
    words = f"export {SPEC} --to {to} --out out/"
    return command(f"export-{to}", problems.web, "states", words, lambda problem: problem.export(to, "out/"))


def abc(scale):
    return {"method": "distance", "population": 300 * scale, "max_simulations": 9000 * scale}


SHORT_CHAINS = {"chains": 2, "warmup": 150, "draws": 250}
ROWS = [
    command("help", problems.nothing, "", "--help"),
    command("new", problems.nothing, "", "new --out out"),
    command("schema", problems.nothing, "", "schema"),
    command("validate", problems.web, "states", f"validate {SPEC}", lambda problem: problem),
    command(
        "simulate", problems.web, "states", f"simulate {SPEC}", lambda problem: problem.simulate("0:20:201")
    ),
    Row(
        "simulate-sbml",
        problems.web_as_sbml,
        "states",
        lambda _: ["simulate", "web.xml", "--times", "0:20:201"],
        lambda _: dynspec.load("web.xml").simulate("0:20:201"),
    ),
    command(
        "evaluate",
        problems.web,
        "states",
        f"evaluate {SPEC} --gradient",
        lambda problem: problem.evaluate(gradient=True),
    ),
    command("check", problems.doses, "experiments", f"check {SPEC}"),
    *map(export, ("petab", "latex")),
    command("report", problems.finished_fit, "experiments", "report fit"),
    command("pack", problems.finished_fit, "experiments", "pack fit --out out/fit.omex"),
    command("reproduce", problems.finished_fit, "experiments", "reproduce fit --out out --workers 1"),
    task("simulate", problems.web, "states"),
    task("simulate-jump", problems.dimers, "trajectories", lambda scale: {"trajectories": 1000 * scale}),
    task("simulate-field", problems.line, "grid cells", lambda _: {"times": "0:100:501"}),
    task("fit", problems.doses, "experiments"),
    task("profile", problems.doses, "experiments"),
    task("select", problems.doses, "experiments", lambda _: {"terms": ["recycling", "fading", "entry"]}),
    task("sample", problems.doses, "experiments", lambda _: SHORT_CHAINS | {"max_rounds": 1}),
    task("predict", problems.doses, "experiments", lambda _: {"source": "approximation"}),
    task("predict-network", problems.pathway, "cells"),
    task(
        "abc",
        problems.few_doses,
        "particles",
        abc,
    ),
    task(
        "abc-jump",
        problems.dimers,
        "particles",
        abc,
    ),
    task("discover", problems.rivals, "experiments"),
    task("discover-hybrid", problems.rivals, "experiments", lambda _: {"method": "hybrid"}),
    task("cells", problems.maturing, "cells"),
    task("cell_chain", problems.pulses, "cells", lambda _: SHORT_CHAINS | {"min_ess": 50}),
    task("kramers_moyal", problems.filmed_line, "grid cells"),
    task(
        "waves",
        problems.filmed_line,
        "grid cells",
        lambda _: {"stages": [{"starts": 1, "max_simulations": 50}]},
    ),
    task("learn_network", problems.cytometry, "cells"),
]
