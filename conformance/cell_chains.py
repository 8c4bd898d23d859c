"""Chains of synthetic cells of a small model: coverage, planted genes and clusters, and memory.

    python -m conformance.cell_chains [--cells 1000] [--seed 1]

The cells are ordered by expression, which visits one type after the other: the hard case for a learned prior.
The spec's priors are several times wider than the population, and not centred on it.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas
import psutil

import dynspec
from conformance.cell_populations import small
from conformance.cell_running import Listener
from dynspec.methods.cell_chain import analysis, genes, variation

NAMES = ["rate", "level", "start", "idle"]
OPTIONS = {
    "expression": "genes.csv",
    "chains": 2,
    "warmup": 60,
    "draws": 150,
    "min_ess": 40,
    "max_rhat": 1.1,
    "starts": 0,
}
SHUFFLES = 100
MOST_GROWTH = 0.05  # of the memory, over the last four fifths of the cells


class _Watch(Listener):
    def __init__(self):
        self.stage, self.memory = "", []

    def stage_started(self, stage, total, done):
        self.stage = stage

    def unit_finished(self):
        if self.stage == "cells":
            self.memory.append(psutil.Process().memory_info().rss / 2**20)


def _run(folder, count, seed, clustered=True, **options):
    folder.mkdir(parents=True, exist_ok=True)
    truth, watch, spec = small(folder, count, seed, clustered), _Watch(), folder / "spec.yaml"
    spec.write_text(f"{spec.read_text()}tasks: [cell_chain: {OPTIONS | options}]\n")
    dynspec.run(spec, out=folder / "run", workers=1, resume=True, reporter=watch)
    return truth.loc[[cell.name for cell in watch.outcome.state.accepted]], watch.outcome, watch.memory


def _coverage(label, truth, outcome):
    cells = outcome.state.accepted
    low, high = (np.array([cell.marginals(field) for cell in cells]) for field in ("q05", "q95"))
    shares = ((low <= truth[NAMES]) & (truth[NAMES] <= high)).mean()
    print(
        f"| {label} | {len(cells)} of {len(outcome.state.cells)} | "
        + " | ".join(f"{s:.1%}" for s in shares)
        + " |",
        flush=True,
    )
    return shares


def _findings_after_shuffling(folder, outcome):
    """How many shuffles of the cells' expression give any link, and any marker."""
    chain, generator = outcome.state, np.random.default_rng(0)
    names = [cell.name for cell in chain.accepted]
    counts = pandas.read_csv(folder / "genes.csv", index_col=0).loc[names]
    expression = np.log1p(counts.div(counts.sum(axis=1), axis=0).to_numpy() * counts.sum(axis=1).median())
    values = variation.comparable_means(chain, analysis.LINK_WIDTH).values
    labels = np.array([outcome.fields["cells"][name]["cluster"] for name in names])
    links = markers = 0
    for _ in range(SHUFFLES):
        shuffled = generator.permutation(expression)
        links += genes.links(shuffled, counts.columns, values, chain.names, 0)["significant"].any()
        markers += len(genes.markers(shuffled, counts.columns, labels)) > 0
    return links, markers


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1, help="of the populations")
    parser.add_argument("--keep", type=Path, help="a folder to keep the runs in, and to resume from")
    arguments = parser.parse_args()
    count, seed = arguments.cells, arguments.seed
    print("| Coverage of 90% intervals | Cells | " + " | ".join(NAMES) + " |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as name:
        folder = arguments.keep or Path(name)
        truth, outcome, memory = _run(folder / "two", count, seed)
        shares = _coverage("default, two types", truth, outcome)
        *plain, _ = _run(folder / "one", count // 10, seed + 1, clustered=False)
        _coverage("default, one type", *plain)
        _coverage(
            "the thesis's rule", *_run(folder / "thesis", count // 20, seed, transfer="thesis", tries=1)[:2]
        )
        links, markers = _findings_after_shuffling(folder / "two", outcome)
    memory = memory if len(memory) == count else [np.nan] * count  # a resumed run cannot tell
    fields, early, slack = outcome.fields, memory[count // 5], 0.02 + 2 * np.sqrt(0.09 / count)
    pairs = {(link["gene"], link["parameter"]) for link in fields["links"]}
    table = pandas.crosstab(
        truth["type"].to_numpy(), np.array([fields["cells"][cell]["cluster"] for cell in truth.index])
    )
    agreement = table.max().sum() / len(truth)
    planted = sorted({f"TYPE_{kind}{i}" for i in range(1, 6)} for kind in "AB")
    found = [set(each[:5]) for each in fields["markers"].values()]
    checks = {
        f"each coverage of the default is within {slack:.1%} of 90%": (abs(shares - 0.9) < slack).all(),
        "the planted link is found": ("LINKED", "rate") in pairs,
        "no gene goes with a parameter that is independent of all": not {p for _, p in pairs}
        & {"idle", "start"},
        f"{fields['clusters']} clusters are found, which match the types in {agreement:.1%} of cells": (
            fields["clusters"] == 2 and agreement > 0.95
        ),
        "their clearest markers are the planted ones": all(each in found for each in planted),
        "a population of one type has no clusters": plain[1].fields["clusters"] == 1,
        f"of {SHUFFLES} shuffles, {links} give a link and {markers} a marker, at a level of 5%": max(
            links, markers
        )
        <= 10,
        f"memory goes from {early:.0f} MiB at cell {count // 5} to {max(memory):.0f} MiB at most": (
            max(memory) < (1 + MOST_GROWTH) * early
        ),
    }
    print("", *(f"{'ok' if holds else 'FAILED'}: {claim}" for claim, holds in checks.items()), sep="\n")
    print(f"\n{time.process_time():.0f} CPU s")
    return not all(checks.values())


if __name__ == "__main__":
    sys.exit(main())
