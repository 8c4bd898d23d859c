"""`abc` against stock pyABC on one core, both with their storage, and its memory for a million simulations.

Both run ABC-SMC on the conversion reaction with the same population, kernels and rules. pyABC is given the
model's closed form, which is faster than any solver, while dynspec solves the ODE and writes checkpoints.
"""

import argparse
import logging
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyabc
from scipy.special import ndtr

import dynspec
from conformance import abc_problems as problems
from conformance.abc_running import infer
from dynspec.methods.posterior.draws import Draws

NAMES, SD, GENERATIONS = ["forward", "backward"], 0.02, 7
# A process's peak starts from that of its parent, so a small one stands in between.
WATCHER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def stock(case, method, population, database, seed=0):
    """Its draws and its number of simulations. Like dynspec, it works on the priors' normal scores."""
    times, observed = case.data["time"].to_numpy(), case.data["y"].to_numpy()

    def model(scores):
        y = problems.converted(0.4 * ndtr(scores["forward"]), 0.4 * ndtr(scores["backward"]), times)
        return {"y": y if method == "exact" else y + SD * np.random.randn(len(y))}

    if method == "exact":
        kernel = pyabc.IndependentNormalKernel(var=np.full(len(times), SD**2))
        parts = {
            "distance_function": kernel,
            "eps": pyabc.Temperature(),
            "acceptor": pyabc.StochasticAcceptor(),
        }
    else:
        parts = {"distance_function": pyabc.AdaptivePNormDistance(p=1, scale_function=pyabc.distance.pcmad)}
        parts["acceptor"] = pyabc.UniformAcceptor(use_complete_history=True)
    logging.getLogger("ABC").setLevel(logging.ERROR)
    np.random.seed(seed)
    prior = pyabc.Distribution(**{name: pyabc.RV("norm", 0, 1) for name in NAMES})
    smc = pyabc.ABCSMC(model, prior, population_size=population, sampler=pyabc.SingleCoreSampler(), **parts)
    smc.new(f"sqlite:///{database}", {"y": observed})
    history = smc.run() if method == "exact" else smc.run(max_nr_populations=GENERATIONS)
    scores, weights = history.get_distribution()
    return Draws(
        NAMES, 0.4 * ndtr(scores[NAMES].to_numpy())[None], weights[None]
    ), history.total_nr_simulations


def ours(case, method, population, folder):
    limit = {} if method == "exact" else {"max_generations": GENERATIONS}
    found = infer(case.spec, 0, folder, method=method, population=population, wide_share=0, **limit)
    (folder / "history.db").write_bytes(found.files["history.db"])
    return found.draws, found.fields["simulations"]


def disagreement(one, other):
    """The largest gap between their marginal distribution functions, in units of its Monte Carlo scale."""
    gaps = []
    for first, second in zip(one.pooled.T, other.pooled.T, strict=True):
        order = np.argsort(np.concatenate([first, second]))
        gaps.append(np.abs(np.cumsum(np.concatenate([one.shares, -other.shares])[order])).max())
    return max(gaps), max(gaps) / np.sqrt(one.shares @ one.shares + other.shares @ other.shares)


def timed(function, *arguments):
    began = time.process_time()
    return *function(*arguments), time.process_time() - began


def peak_memory(case, simulations, out):
    """Of a whole command, in MB; and the simulations that it ran."""
    command = [sys.executable, "-m", "dynspec", "run", case.spec, "--out", out, "--workers", "1", "--set"]
    command.append(f"tasks=[abc: {{learn: linear, max_simulations: {simulations}}}]")
    peak = int(
        subprocess.run([sys.executable, "-c", WATCHER, *command], capture_output=True, check=True).stdout
    )
    return peak / (1e6 if sys.platform == "darwin" else 976.5625), dynspec.open(out)["abc"]["simulations"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--short", action="store_true", help="300 particles, and a tenth of the million")
    is_short = parser.parse_args().short
    population, agree = 300 if is_short else 1000, True
    print(f"{population:,} particles; CPU time.\n")
    columns = [
        "Method",
        "pyABC: simulations",
        "s",
        "dynspec: simulations",
        "s",
        "Ratio of simulations per second",
    ]
    print(f"| {' | '.join(columns)} | Largest gap between the posteriors |\n|---" + "|---:" * 6 + "|")
    with tempfile.TemporaryDirectory() as name:
        folder, case = Path(name), problems.conversion(name)
        infer(case.spec, population=20)  # loads the solver
        for method in ("exact", "distance"):
            theirs, their_count, their_time = timed(stock, case, method, population, folder / f"{method}.db")
            draws, count, seconds = timed(ours, case, method, population, folder / method)
            gap, scaled = disagreement(draws, theirs)
            agree &= scaled < 2.3
            ratio = count / seconds / (their_count / their_time)
            cells = (
                f"{their_count:,} | {their_time:.1f} | {count:,} | {seconds:.2f} | {ratio:.0f} | {gap:.3f}"
            )
            print(f"| {method} | {cells}{'' if scaled < 2.3 else ' (they DIFFER)'} |", flush=True)
        budget = 100_000 if is_short else 1_010_000
        megabytes, count = peak_memory(problems.four_parameters(name), budget, folder / "run")
    print(
        f"\nA whole run of {count:,} simulations, with a regression and figures, peaks at {megabytes:.0f} MB."
    )
    return int(not agree)


if __name__ == "__main__":
    sys.exit(main())
