"""What a spec may say about `learn_network`."""

import graphlib
import re

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from dynspec.methods.base import Flaws
from dynspec.methods.shared.flaws import one_of
from dynspec.methods.shared.options import Names, Options, Probability
from dynspec.problem import Problem
from dynspec.problem.errors import listing
from dynspec.problem.network import Snapshots

FEWEST_CELLS = 20
_LEAST_MEAN = 0.02  # sds
ABSENT, ACTIVATES, INHIBITS = 0, 1, -1  # as indices too
_EDGE = re.compile(r"\s*(\w+|\*)\s*(->|\sactivates\s|\sinhibits\s)\s*(\w+|\*)\s*")
_SIGNS = {"->": [ACTIVATES, INHIBITS], "activates": [ACTIVATES], "inhibits": [INHIBITS]}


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


def _meaning(text: str, nodes: list[str]) -> tuple[list[int], list[int], list[int]]:
    """Sources, targets and signs."""
    found = _EDGE.fullmatch(text)
    assert found is not None
    sources, targets = (
        [*range(len(nodes))] if each == "*" else [nodes.index(each)] for each in found.group(1, 3)
    )
    return sources, targets, _SIGNS[found[2].strip()]


def edge_priors(options: LearnNetworkOptions, nodes: list[str]) -> NDArray[np.float64]:
    """Probabilities [source, target, (absent, activates, inhibits)]. All are 0 where the options contradict."""
    priors = np.empty((len(nodes), len(nodes), 3))
    priors[:] = [1 - options.edge_prior, options.edge_prior / 2, options.edge_prior / 2]
    for text, probability in options.prior.items():
        sources, targets, signs = _meaning(text, nodes)
        rest = [each for each in (ABSENT, ACTIVATES, INHIBITS) if each not in signs]
        others = priors[np.ix_(sources, targets, rest)]
        priors[np.ix_(sources, targets, rest)] = (1 - probability) * others / others.sum(2, keepdims=True)
        priors[np.ix_(sources, targets, signs)] = probability / len(signs)
    for text in options.required:
        sources, targets, signs = _meaning(text, nodes)
        priors[np.ix_(sources, targets, [each for each in (0, 1, -1) if each not in signs])] = 0
    for text in options.forbidden:
        priors[np.ix_(*_meaning(text, nodes))] = 0
    priors[np.diag_indices(len(nodes))] = [1, 0, 0]
    return priors / priors.sum(2, keepdims=True).clip(np.finfo(float).tiny)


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
    yield from (unreadable := list(_unreadable(options, nodes)))
    if not unreadable:
        yield from _contradictions(options, nodes)


def _centred(cells: Snapshots) -> list[str]:
    """Censoring would keep only their upper tails, and edges would pass such nodes by."""
    means, sds = np.nanmean(cells.values, axis=0), np.nanstd(cells.values, axis=0)
    return [name for name, mean, sd in zip(cells.nodes, means, sds, strict=True) if mean < _LEAST_MEAN * sd]


def _unreadable(options: LearnNetworkOptions, nodes: list[str]) -> Flaws:
    for key in ("required", "forbidden", "prior"):
        for index, text in enumerate(getattr(options, key)):
            keys = (key, text if key == "prior" else index)
            if not (found := _EDGE.fullmatch(text)):
                remedy = "Write 'A activates B', 'A inhibits B', or 'A -> B' for either sign."
                yield keys, f"cannot read the edge '{text}'", remedy
                continue
            for name in found.group(1, 3):
                if name not in nodes and (name != "*" or key == "required"):
                    yield (
                        keys,
                        f"unknown node '{name}'",
                        one_of(name, nodes),
                    )
            if found[1] == found[3] != "*":
                yield keys, f"'{found[1]}' cannot regulate itself", "Remove this edge."


def _contradictions(options: LearnNetworkOptions, nodes: list[str]) -> Flaws:
    priors = edge_priors(options, nodes)
    for source, target in np.argwhere(priors.sum(2) == 0):
        message = f"the edge from '{nodes[source]}' to '{nodes[target]}' is both required and ruled out"
        yield ("required",), message, "Keep one of the two."
    required = {
        name: [nodes[i] for i in np.flatnonzero(priors[:, j, ABSENT] == 0)] for j, name in enumerate(nodes)
    }
    for name in (name for name in nodes if len(required[name]) > options.max_regulators):
        yield (
            ("required",),
            f"'{name}' has {len(required[name])} required regulators",
            "Raise 'max_regulators'.",
        )
    try:
        graphlib.TopologicalSorter(required).prepare()
    except graphlib.CycleError as error:
        yield ("required",), f"these edges form a loop: {' -> '.join(error.args[1])}", "Remove one of them."
