"""Real calcium traces as a chain of cells, beside independent fits of the chain's last cells.

    python -m conformance.calcium_cells [--cells 50] [--independent 5] [--tries 3] [--out runs/calcium-cells]

Run it again to resume, or to add cells. The traces are Yao and Wollman's, with a frame every 3 s, none between 0
and 45 s, and no gene expression. They are smoothed over 20 s and thinned to every seventh frame, so that the
averages do not overlap. The priors are the thesis's, but for `PARAMETERS`. A cell that fails the checks is skipped.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas

from conformance import corpora
from conformance.cell_running import HEADER, row, run_calcium, smallest_ess
from dynspec.methods.cell_chain.courses import flat_error

MOST_ERROR = 0.5  # of the distance between a trace and its mean
PARAMETERS = {
    # Ca cannot exceed c0, and these traces rise tenfold: under normal(2, 1), the best fit to most is a flat line.
    "c0": {"prior": "lognormal(3.5, 1.5)", "value": 30},
    # Any of these four rates can carry the slow decay, each in a mode of its own. The bounds leave it to Katp.
    "Katp": {"bounds": [0, 0.05]},
    **{name: {"bounds": [0.05, "inf"]} for name in ("KoffPLC", "KoffIP3", "a")},
}


def _fit(folder, file, options):
    data = {
        "file": str(file),
        "columns": {"time_s": "time"},
        "traces": {"smooth": 20, "thin": 7, "crop": None},
    }
    chain, problem = run_calcium(folder, {"responders": 1.8} | options, data=data, parameters=PARAMETERS)
    rows = problem.measurements
    shares = [
        cell.record["error"] / flat_error(rows.select(rows.labels["cell"] == cell.name))
        for cell in chain.cells
    ]
    figures = [(cell.record["seconds"], smallest_ess(cell), cell.record["error"]) for cell in chain.cells]
    seconds, ess, error = np.nanmedian(figures, axis=0)
    print(HEADER, *map(row, chain.cells), sep="\n")
    print(
        f"\n{sum(cell.record['converged'] for cell in chain.cells)} of {len(chain.cells)} converged. Medians: "
        f"{seconds:.0f} CPU s, smallest ESS {ess:.0f}, error {error:.3g} "
        f"({np.nanmedian(shares):.0%} of a flat line's).\n",
        flush=True,
    )
    return chain, np.nanmedian(shares)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=50)
    parser.add_argument("--independent", type=int, default=5)
    parser.add_argument("--tries", type=int, default=3)
    parser.add_argument(
        "--draws", type=int, default=500, help="of each Markov chain, and as many for its warm-up"
    )
    parser.add_argument("--out", type=Path, default=Path("runs/calcium-cells"))
    arguments = parser.parse_args()
    file, out = corpora().resolve() / "calcium" / "traces.csv", arguments.out.resolve()
    if not file.exists():
        print(f"Skipped: there is no {file}.")
        return 0
    options = {"tries": arguments.tries, "draws": arguments.draws, "warmup": arguments.draws}
    print("As a chain, ordered by similarity of traces:\n")
    chain, share = _fit(out / "chain", file, options | {"order": "traces", "max_cells": arguments.cells})
    if names := [cell.name for cell in chain.cells[::-1][: arguments.independent]]:
        folder = out / f"independent-{names[0]}-{len(names)}"
        folder.mkdir(exist_ok=True)
        pandas.read_csv(file, usecols=["time_s", *names]).to_csv(folder / "traces.csv", index=False)
        print("Independently:\n")
        _fit(folder, folder / "traces.csv", options | {"order": "given", "transfer": "none"})
    return not share < MOST_ERROR


if __name__ == "__main__":
    sys.exit(main())
