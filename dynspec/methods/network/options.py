"""What a spec may say about `learn_network`."""

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from dynspec.methods.base import Flaws
from dynspec.methods.network.priors import edge_flaws
from dynspec.methods.shared.options import Names, Options, Probability
from dynspec.problem import Problem
from dynspec.problem.errors import listing
from dynspec.problem.network import Snapshots

FEWEST_CELLS = 20
_LEAST_MEAN = 0.02  # sds


class LearnNetworkOptions(Options):
    """Learn which nodes activate and inhibit which, with a probability for each edge."""

    required: Names = Field(default_factory=list)
    """Edges that are certain: "Raf activates Mek", "Erk inhibits Raf", or "Raf -> Mek" for either sign."""
    forbidden: Names = Field(default_factory=list)
    """Edges that are ruled out. `*` stands for any node, as in "* -> Raf"."""
    prior: dict[str, Probability] = Field(default_factory=dict)
    """Edge: its probability before the data are seen."""
    edge_prior: Probability = 0.02
    """That of every other edge."""
    max_regulators: int = Field(default=4, ge=1, le=6)
    """The most regulators of one node."""
    effective_cells: int = Field(default=500, ge=FEWEST_CELLS)
    """However many cells there are, they weigh no more than this many, since no model is exactly right."""


def usable_cells(problem: Problem) -> NDArray[np.bool_]:
    """Those with a value of every node, unless they are held out."""
    cells = problem.snapshots
    assert cells is not None
    usable = np.isnan(cells.values).sum(axis=1) == 0
    if "split" in cells.labels:
        usable &= [each.lower() in ("", "train") for each in cells.labels["split"]]
    return usable


def flaws(options: LearnNetworkOptions, problem: Problem) -> Flaws:
    network, cells = problem.model.network, problem.snapshots
    if network is None or cells is None:
        remedy = "List the nodes under 'model.network', and name a table of cells or FCS files under 'data'."
        yield (), "'learn_network' needs a network's nodes, and single cells", remedy
        return
    nodes = list(network.nodes)
    if hidden := [name for name in nodes if name not in cells.nodes]:
        yield (), f"edges cannot be learned for {listing(hidden)}, without values", "Remove such nodes."
    elif len(nodes) < 2:
        yield (), "one node has no edges to learn", "Add others."
    elif (count := usable_cells(problem).sum()) < FEWEST_CELLS:
        message = f"{count} cells have a value of every node, and 'learn_network' needs {FEWEST_CELLS}"
        yield (), message, "Add cells, or remove the nodes that few of them have."
    elif centred := _centred(cells):
        remedy = (
            "Give intensities that are not centred or standardised. Remove a node that shows only background."
        )
        yield (), f"the values of {listing(centred)} average 0 or less, so they are no abundances", remedy
    yield from edge_flaws(options, nodes)


def _centred(cells: Snapshots) -> list[str]:
    """Censoring would keep only their upper tails, and edges would pass such nodes by."""
    means, sds = np.nanmean(cells.values, axis=0), np.nanstd(cells.values, axis=0)
    return [name for name, mean, sd in zip(cells.nodes, means, sds, strict=True) if mean < _LEAST_MEAN * sd]
