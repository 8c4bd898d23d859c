"""The reasons to doubt a learned network, and the choices that were made on the way."""

import itertools
from collections.abc import Iterator

import numpy as np

from dynspec.engines.native import Floats
from dynspec.methods.network.graphs import MOST_EXACT_NODES
from dynspec.methods.network.learning import CHAINS, Learned
from dynspec.methods.network.options import LearnNetworkOptions
from dynspec.methods.network.priors import ABSENT
from dynspec.problem import Problem
from dynspec.problem.errors import listing
from dynspec.problem.network import Snapshots

_UNDIRECTED = 0.1  # the less likely direction has at least this probability
_SCALES = ("none", "square root", "fourth root", "eighth root")
_ROUGH = 0.2  # by which chains differ on the probability of an edge


def doubts(problem: Problem, options: LearnNetworkOptions, learned: Learned) -> Iterator[str]:
    cells, present = problem.snapshots, 1 - learned.edges[..., ABSENT]
    assert cells is not None
    names = cells.nodes
    is_open = (np.minimum(present, present.T) >= _UNDIRECTED) & (present + present.T > 0.5)
    if pairs := [f"{names[i]} and {names[j]}" for i, j in np.argwhere(np.triu(is_open))]:
        yield f"The data do not settle the direction between {listing(pairs, 6)}. Block or clamp one of each pair."
    if crowded := [name for name, each in zip(names, learned.crowded, strict=True) if each > 0.5]:
        yield f"{listing(crowded)} may have more than {options.max_regulators} regulators: raise 'max_regulators'."
    yield from _doubts_about(cells)
    if (learned.disagreement or 0) > _ROUGH:
        yield f"The probabilities are rough: the chains differ by up to {learned.disagreement:.2f} on one."


def _doubts_about(cells: Snapshots) -> Iterator[str]:
    is_missing = np.isnan(cells.values)
    if (is_left_out := is_missing.any(axis=1)).any():
        lacking = listing(itertools.compress(cells.nodes, is_missing.sum(axis=0)), 6)
        kept = set(np.unique(cells.experiment[~is_left_out]).tolist())
        lost = [name for index, name in enumerate(cells.experiments) if index not in kept]
        yield (
            f"{is_left_out.sum():,} of {len(cells):,} cells were left out, for lack of a value of {lacking}."
            + f" No cell is left of {listing(lost, 6)}." * bool(lost)
        )
    if faint := [*itertools.compress(cells.nodes, _share_below_limit(cells) > 0.5)]:
        yield (
            f"Most values of {listing(faint, 6)} are below the detection limit, so edges there may be missed "
            "or bypassed. Check that the intensities are not transformed, or state a 'detection_limit'."
        )


def _share_below_limit(cells: Snapshots) -> Floats:
    """Per node, among the cells that have its value."""
    return (cells.values < cells.limits).sum(axis=0) / (~np.isnan(cells.values)).sum(axis=0)


def choices(problem: Problem, learned: Learned) -> dict[str, str]:
    cells = problem.snapshots
    assert cells is not None
    scales = {
        name: [n for n, each in zip(cells.nodes, learned.roots, strict=True) if each == roots]
        for roots, name in enumerate(_SCALES)
    }
    found = {
        "graphs": f"an exact sum (there are at most {MOST_EXACT_NODES} nodes)"
        if learned.disagreement is None
        else f"sampled by {CHAINS} chains (there are over {MOST_EXACT_NODES} nodes)",
        "regulatory functions": f"{learned.fits:,}, fitted to {learned.first_cells:,} cells"
        + " (and the likeliest again to all)" * (learned.first_cells < learned.cells),
        "weight of the cells": f"that of {learned.effective:,.0f} (see 'effective_cells')",
        "transformations": "; ".join(
            f"{name} for {listing(nodes)}" for name, nodes in scales.items() if nodes
        )
        + " (by the spread of each node's residuals)",
    }
    below = _share_below_limit(cells)
    limited = [
        f"{n} {limit:.3g} ({share:.1%} below)"
        for n, limit, share in zip(cells.nodes, cells.limits, below, strict=True)
        if limit
    ]
    return found | ({"detection limits": listing(limited, 50)} if limited else {})
