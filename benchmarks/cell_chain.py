"""The calcium model with all parameters free: CPU time and ESS per cell along a chain, and CmdStan beside it.

    python -m benchmarks.cell_chain [--cells 20] [--stan-draws 500] [--out runs/cell-chain-benchmark]

Run it again to resume, or to add cells. Each synthetic cell has one try of 4 × (500 + 500) draws, and passes its
posterior on as in the thesis. All its time counts: set-up, search for modes, warm-up and analysis.

CmdStan is found through $CMDSTAN, which an environment with conda-forge's `cmdstan` sets. It samples the last cell
under the same prior, at the same relative tolerance, with the faster of its two solvers. It runs one chain with a
dense metric, from a draw of the posterior, in two ways:
- The same job: a warm-up as long as its draws, from the previous cell's covariance, to the same acceptance rate.
- With no warm-up: it is handed this posterior's covariance, aims at its usual 0.8, and only its draws are timed.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas

from conformance.cell_populations import SPECS
from conformance.cell_running import ACCEPTANCE, HEADER, row, run_calcium, smallest_ess
from dynspec.methods.cell_chain.options import CellChainOptions
from dynspec.methods.cell_chain.population import problem_of, screen
from dynspec.methods.cell_chain.transfer import LearnedPosterior
from dynspec.methods.posterior import mixing
from dynspec.methods.sample.posterior import LogDensity, Posterior

STAN_ORDER = "L Katp KoffPLC Vplc Kip3sq KoffIP3 a dinh Ke d1 d5 epr eta2 eta3 c0 k3sq sigma".split()  # noqa: SIM905
STEP_TUNING = 19  # draws; with fewer than 20, Stan keeps the metric that it was given


class Stan:
    def __init__(self, folder, cell, problem):
        self.folder, self.program = folder, folder / "calcium"
        if not self.program.exists():
            shutil.copy(Path(__file__).with_name("calcium.stan"), folder)
            subprocess.run(
                ["make", "-sC", os.environ["CMDSTAN"], "STANCFLAGS=--O1", self.program], check=True
            )
        rows = screen(problem, CellChainOptions()).data[cell.name]
        own = Posterior(problem_of(problem, rows, {"Ca": "Ca"}))
        self.ours = LogDensity(LearnedPosterior(own, cell.prior, np.array(own.names) != "sigma"))
        self.order = order = [own.names.index(name) for name in STAN_ORDER]
        self.name = cell.name
        self.data = {
            "N": len(rows) - 1,
            "times": rows.time[1:],
            "measured": rows.value[1:],
            "first": rows.value[0],
            "centre": cell.prior.mean[order[:-1]],
            "spread": np.sqrt(cell.prior.variance[order[:-1]]),
            "rtol": problem.solver.rtol,
            "atol": problem.solver.rtol / 10,
        }
        self.first = self._json("first", {"z": np.log(cell.array("draws")[-1, order])})

    def _json(self, name, content):
        path = self.folder / f"{name}.json"
        path.write_text(json.dumps(content, default=np.ndarray.tolist))
        return path

    def sample(self, stiff, covariance, warmup, draws, acceptance=0.8, depth=10):
        """The draws, and the CPU time of warm-up and draws: Stan's own clock, times its share of a core."""
        output = self.folder / f"{self.name}-{stiff}-{warmup}-{draws}-{acceptance}.csv"
        if not (timing := output.with_suffix(".seconds")).exists():
            command = (
                f"sample num_warmup={warmup} num_samples={draws} adapt engaged={int(warmup > 0)} "
                f"delta={acceptance} algorithm=hmc engine=nuts max_depth={depth} metric=dense_e stepsize=0.02"
            ).split()
            metric = self._json("metric", {"inv_metric": covariance[np.ix_(self.order, self.order)]})
            data = self._json("data", self.data | {"stiff": stiff})
            files = [f"metric_file={metric}", "data", f"file={data}", f"init={self.first}"]
            files += ["random", "seed=1", "output", f"file={output}", "sig_figs=12"]
            before = os.times()
            subprocess.run([self.program, *command, *files], check=True, capture_output=True)
            after = os.times()
            share = (after.children_user - before.children_user) / (after.elapsed - before.elapsed)
            phases = re.findall(r"([\d.]+) seconds \((?:Warm-up|Sampling)", output.read_text())
            timing.write_text(json.dumps([share * float(seconds) for seconds in phases]))
        return pandas.read_csv(output, comment="#"), *json.loads(timing.read_text())

    def smallest_ess(self, table):
        z = table.filter(regex=r"^z\.").to_numpy()
        mismatch = np.std([self.ours(each[np.argsort(self.order)]) for each in z] - table["lp__"])
        assert mismatch < 0.1, f"the two log densities differ by more than a constant: sd {mismatch}"
        return mixing.bulk_ess(z[None]).min()


def _compare(folder, before, cell, problem, draws):
    stan, record = Stan(folder, cell, problem), cell.record
    trials = [stan.sample(stiff, cell.covariance, 0, 4, depth=4) for stiff in (0, 1)]
    stiff = int(np.argmin([seconds / table["n_leapfrog__"].sum() for table, _, seconds in trials]))
    ours = smallest_ess(cell) / record["seconds"]
    print(f"\nOn {cell.name}, with CmdStan's {('rk45', 'bdf')[stiff]}:\n")
    print("| Sampler | Draws | CPU s | ms per gradient | Divergences | Smallest ESS | Per CPU s | Ratio |")
    print("|---" * 8 + "|")
    print(
        f"| dynspec | 2000 | {record['seconds']:.1f} | {1e3 * record['seconds'] / record['evaluations']:.3f} "
        f"| {record['divergences']} | {smallest_ess(cell):.0f} | {ours:.3f} | |"
    )
    for label, covariance, warmup, acceptance in [
        ("the same job", before.covariance, draws, ACCEPTANCE),
        ("with no warm-up", cell.covariance, STEP_TUNING, 0.8),
    ]:
        table, warming, drawing = stan.sample(stiff, covariance, warmup, draws, acceptance)
        ess, seconds = stan.smallest_ess(table), drawing + warming * (warmup != STEP_TUNING)
        print(
            f"| CmdStan, {label} | {draws} | {seconds:.1f} | {1e3 * drawing / table['n_leapfrog__'].sum():.3f} "
            f"| {table['divergent__'].sum()} | {ess:.0f}{' (too few to trust)' * int(ess < 20)} "
            f"| {ess / seconds:.3f} | {ours * seconds / ess:.1f}x |",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=20)
    parser.add_argument("--stan-draws", type=int, default=500, help="0 leaves CmdStan out")
    parser.add_argument("--out", type=Path, default=Path("runs/cell-chain-benchmark"))
    arguments = parser.parse_args()
    options = {
        "expression": str(SPECS / "calcium_genes.csv"),
        "responders": 0.55,
        "tries": 1,
        "accept": "thesis",
    }
    chain, problem = run_calcium(arguments.out.resolve(), options | {"max_cells": arguments.cells})
    print(HEADER, *map(row, chain.cells), sep="\n")
    seconds, ess = np.median([(cell.record["seconds"], smallest_ess(cell)) for cell in chain.cells], axis=0)
    print(f"\nMedians: {seconds:.1f} CPU s a cell, and a smallest ESS of {ess:.0f}.", flush=True)
    learned = [cell for cell in chain.accepted[1:] if not cell.record["surprising"]]
    if arguments.stan_draws and learned and "CMDSTAN" in os.environ:
        before = chain.accepted[chain.accepted.index(learned[-1]) - 1]
        _compare(arguments.out.resolve(), before, learned[-1], problem, arguments.stan_draws)
    elif arguments.stan_draws:
        print("CmdStan was not run: it needs $CMDSTAN, and a cell with a learned prior.")


if __name__ == "__main__":
    main()
