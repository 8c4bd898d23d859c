"""Each spec in specs/, copied by `dynspec new` and run once, and what its run has to find."""

import io
from contextlib import chdir, redirect_stderr, redirect_stdout

import numpy as np

import dynspec
from dynspec.cli import main

# For those that take more than a few seconds.
SHRUNK = {
    "calcium": {"tasks.cell_chain.max_cells": 4},
    "calcium_thesis": {
        f"tasks.cell_chain.{key}": value
        for key, value in {
            "max_cells": 1,
            "chains": 2,
            "warmup": 50,
            "draws": 50,
            "max_depth": 4,
            "starts": 1,
            "tries": 1,
            "accept": "thesis",
        }.items()
    },
    "front_refractory_2d": {"tasks.simulate.times": "0:80:21"},
    "spheroid": {"tasks.abc.population": 60, "tasks.abc.max_simulations": 1500},
}


def command(*arguments, status=0):
    """What `dynspec ARGUMENTS` prints. It starts no workers, which change no number."""
    alone = ["--workers", "1"] if arguments[0] in ("run", "reproduce") else []
    printed = io.StringIO()
    with redirect_stdout(printed), redirect_stderr(printed):
        ended = main([*arguments, *alone])
    assert ended == status, f"'dynspec {' '.join(arguments)}' ended with {ended}:\n{printed.getvalue()}"
    return printed.getvalue()


def _near(found, rtol, **truth):
    return all(abs(found[name] / value - 1) < rtol for name, value in truth.items())


def _covers(task, **truth):
    return all(task.posterior[name]["q05"] < x < task.posterior[name]["q95"] for name, x in truth.items())


def _terms(run):
    return {state: set(terms) for state, terms in run["discover"].terms.items()}


def _cells(run):
    return run["cell_chain"].cells.values()


def _has_waves(run):
    """The first field is excited somewhere, and at rest elsewhere."""
    field = np.load(run["simulate"].files["movie.npy"])[:, 0]
    return np.isfinite(field).all() and np.ptp(field, axis=1).max() > 0.7


def _induced_cells_make_more(run):
    means = run["simulate-2"].tables["bands"].set_index(["variable", "experiment"])["mean"]["mRNA"]
    return means["induced"] > 3 * means["control"]


def _distancing_spares_some(run):
    last = run["predict"].last
    return last["distancing"]["1 - S / N"]["median"] < last["default"]["1 - S / N"]["median"] - 0.1


# Where the data are synthetic, these are the values in the spec's opening comment.
FINDS = {
    "calcium": lambda run: np.mean([cell["converged"] for cell in _cells(run)]) >= 0.75,
    "calcium_thesis": lambda run: {len(cell["posterior"]) for cell in _cells(run)} == {17},
    "fitzhugh_nagumo": _has_waves,
    "fitzhugh_nagumo_2d": _has_waves,
    "forecast": _distancing_spares_some,
    "front_refractory": _has_waves,
    "front_refractory_2d": _has_waves,
    "gene_expression": _induced_cells_make_more,
    "influenza": lambda run: run["sample"].converged and _covers(run["sample"], **run["fit"].parameters),
    "lotka_volterra": lambda run: _terms(run) == {"prey": {"predator*prey"}, "predator": {"predator*prey"}},
    "lynx_hare": lambda run: _terms(run) == {"hare": {"hare", "hare*lynx"}, "lynx": {"lynx", "hare*lynx"}},
    "mapk": lambda run: (
        {(each["from"], each["to"]) for each in run["learn_network"].edges if each["probability"] > 0.5}
        == {("Ras", "Raf"), ("Akt", "Raf"), ("Raf", "Mek"), ("Mek", "Erk")}
    ),
    "metabolites": lambda run: run["select"].best == "excretion",
    "mrna": lambda run: _covers(run["abc"], birth=10, death=0.1) and run["abc-2"].best != "no_decay",
    "predation": lambda run: _covers(run["abc"], breeding=1, predation=0.005, death=0.6),
    "repressilator": lambda run: (
        _terms(run) == {"LacI": {"1/(CI^3 + 1)"}, "TetR": {"1/(LacI^3 + 1)"}, "CI": {"1/(TetR^3 + 1)"}}
    ),
    "signalling": lambda run: _near(run["fit"].parameters, 0.3, k_on=0.5, k_act=1.2, scale=250),
    "spheroid": lambda run: _covers(run["abc"], initial_radius=60),
    "transfection": lambda run: (
        [run["profile"].verdicts[name] for name in ("gain", "protein_decay", "brightness")]
        == ["identifiable", "one-sided", "flat"]
    ),
    "transition": lambda run: _terms(run)["E"] == {"E*I"},
}


class Examples:
    """Keeps each run, for the pages that begin with the same two commands."""

    def __init__(self, scratch, whole=False):
        self.scratch, self.whole, self.printed = scratch, whole, {}

    def run(self, name):
        """The run folder."""
        folder = self.scratch / name
        if name not in self.printed:
            shrunk = {} if self.whole else SHRUNK.get(name, {})
            settings = [each for key, value in shrunk.items() for each in ("--set", f"{key}={value}")]
            command("new", name, "--out", str(folder))
            with chdir(folder):
                self.printed[name] = command("run", f"{name}.yaml", "--allow-code", *settings)
        return folder / "runs" / name

    def check(self, name):
        run = dynspec.open(self.run(name))
        assert run.status == "complete" and run.report.is_file() and any(run.path.glob("tasks/*/*.svg"))
        assert FINDS[name](run), self.printed[name]
