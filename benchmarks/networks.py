"""`learn_network` beside PC and GES from causal-learn: synthetic networks, the Sachs data, and many cells."""

import argparse
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas
import yaml
from causallearn.search.ConstraintBased.PC import pc
from causallearn.search.ScoreBased.GES import ges

import conformance
import dynspec
from benchmarks.random_networks import KINDS, Study, accuracy, distance, random_study, signs_of, write_study
from dynspec.methods.base import Context
from dynspec.methods.network import task
from dynspec.methods.network.options import LearnNetworkOptions

PARTS = ("synthetic", "misfit", "sachs", "growth")
FIRST_SEED = 1000  # the defaults were chosen on lower ones
# The targets that Sachs et al. name. That of `ly`, PI3K, was not measured.
SACHS = {
    "cd3cd28": {},
    "cd3cd28_icam2": {},
    "aktinhib": {"block": "akt"},
    "g0076": {"block": "pkc"},
    "psitect": {"block": "pip2"},
    "u0126": {"block": "mek"},
    "ly": {},
    "pma": {"stimulate": "pkc"},
    "b2camp": {"stimulate": "pka"},
}


class InProcess:
    def map(self, stage, work, shared, units):
        return [work(shared, unit, np.random.default_rng(unit)) for unit in units]


def ours(spec):
    context = Context(dynspec.load(spec).symbolic, InProcess(), {})
    return signs_of(task.run(LearnNetworkOptions(), context).problem.model.network)


def timed(function, *arguments):
    started = time.process_time()
    return function(*arguments), time.process_time() - started


def peers(study):
    """They know no interventions, so they get the logarithms both pooled and centred in each experiment."""
    floor = np.quantile(np.abs(np.vstack([*study.cells.values()])), 0.01, axis=0)
    logarithms = [np.log(np.maximum(each, floor)) for each in study.cells.values()]
    inputs = {
        "pooled": np.vstack(logarithms),
        "centred": np.vstack([each - each.mean(0) for each in logarithms]),
    }
    methods = {"PC": lambda x: pc(x, show_progress=False).G.graph, "GES": lambda x: ges(x)["G"].graph}
    found = {
        f"{name}, {form}": timed(method, x) for name, method in methods.items() for form, x in inputs.items()
    }
    # -1 is a tail, and 1 a head.
    return {name: ((g == -1) | ((g == 1) & (g.T == 1)), seconds) for name, (g, seconds) in found.items()}


def compare(title, groups, scratch):
    print(f"\n| {title} | Networks | Signed F1 | Distance | PC | GES | Ratio | CPU s | PC's | GES's |")
    print("|---|" + "---:|" * 9)
    for label, studies in groups.items():
        rows = []
        for study in studies:
            signs, seconds = timed(ours, write_study(study, scratch))
            others = peers(study).values()
            distances = [distance(each, study.signs) for each in (signs, *(graph for graph, _ in others))]
            rows.append([accuracy(signs, study.signs)[2], seconds, *distances, *(each for _, each in others)])
        f1, seconds, own, *rest = np.mean(rows, axis=0)
        by_pc, by_ges = min(rest[0:2]), min(rest[2:4])
        print(
            f"| {label} | {len(rows)} | {f1:.2f} | {own:.1f} | {by_pc:.1f} | {by_ges:.1f} | "
            f"{own / min(by_pc, by_ges):.2f} | {seconds:.2f} | {min(rest[4:6]):.2f} | {min(rest[6:8]):.2f} |",
            flush=True,
        )


def sachs(scratch):
    if not conformance.has_corpora("the Sachs data", "sachs"):
        return
    folder = (conformance.corpora() / "sachs").resolve()
    table = pandas.read_csv(folder / "cells.csv")
    names, truth = list(table.columns[:-1]), np.zeros((11, 11), int)
    for source, target in re.findall(r"(\w+) --> (\w+)", (folder / "consensus.txt").read_text()):
        truth[names.index(source), names.index(target)] = 1
    spec = {"model": {"network": names}, "experiments": SACHS, "data": str(folder / "cells.csv")}
    (scratch / "sachs.yaml").write_text(yaml.safe_dump(spec))
    cells = {name: rows[names].to_numpy() for name, rows in table.groupby("condition")}
    found = {"dynspec": timed(ours, scratch / "sachs.yaml")} | peers(Study(names, truth, SACHS, cells))
    print(
        f"\n| Sachs, {truth.sum()} edges | Edges | Precision | Recall | Both, without direction | Distance | CPU s |"
    )
    print("|---|" + "---:|" * 6)
    for name, (graph, seconds) in found.items():
        graph = graph != 0
        pairs = np.triu(graph | graph.T)
        right = (truth * graph / (1 + graph.T)).sum()  # an undirected edge is half right
        loosely = "{:.2f}, {:.2f}".format(*accuracy(pairs, np.triu(truth | truth.T)))
        print(
            f"| {name} | {pairs.sum()} | {right / pairs.sum():.2f} | {right / truth.sum():.2f} | {loosely} | "
            f"{distance(graph, truth):.1f} | {seconds:.1f} |"
        )


def growth(sizes, scratch):
    print("\n| Cells, of 11 nodes | CPU s, from FCS files | µs per cell | Signed F1 |\n|---:|---:|---:|---:|")
    for cells in sizes:
        study = random_study(11, FIRST_SEED, cells=cells)
        signs, seconds = timed(ours, write_study(study, scratch))
        f1 = accuracy(signs, study.signs)[2]
        print(f"| {cells:,} | {seconds:.1f} | {seconds / cells * 1e6:.0f} | {f1:.2f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--quick", action="store_true", help="fewer networks and cells")
    arguments = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + (1 if arguments.quick else 5))
    print(
        "Means over networks of 3,000 synthetic cells. PC and GES get the better of pooled and centred logarithms."
    )
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        ours(write_study(random_study(3, 0), scratch))  # compiles, if need be
        if "synthetic" in arguments.only:
            compare("Nodes", {n: [random_study(n, seed) for seed in seeds] for n in (5, 8, 11, 15)}, scratch)
        if "misfit" in arguments.only:
            others = {
                label: [random_study(8, seed, kind) for seed in seeds]
                for kind, label in KINDS.items()
                if kind != "model"
            }
            compare("Cells of 8 nodes, from", others, scratch)
        if "sachs" in arguments.only:
            sachs(scratch)
        if "growth" in arguments.only:
            growth([10_000, 100_000] if arguments.quick else [10_000, 100_000, 300_000, 1_000_000], scratch)
    return 0


if __name__ == "__main__":
    sys.exit(main())
