"""The `learn_network` task."""

import numpy as np
import pandas

from dynspec.engines.native import Floats
from dynspec.methods.base import Context, Outcome
from dynspec.methods.network import findings
from dynspec.methods.network.figures import network_plots
from dynspec.methods.network.graphs import MOST_EXACT_NODES
from dynspec.methods.network.learning import learn
from dynspec.methods.network.options import LearnNetworkOptions
from dynspec.methods.network.priors import ABSENT
from dynspec.methods.network.writing import SPEC, spec_files
from dynspec.problem import RunError
from dynspec.problem.network import Node
from dynspec.problem.wiring import rewired

_LEAST_LISTED = 0.01
_UNCONVERGED = 0.5  # by which chains differ on the probability of an edge


def run(options: LearnNetworkOptions, context: Context) -> Outcome:
    problem = context.problem
    assert problem.model.network is not None
    names, learned = list(problem.model.network.nodes), learn(problem, options, context.executor)
    if (learned.disagreement or 0) > _UNCONVERGED:
        raise RunError(
            f"the chains did not converge: they differ by {learned.disagreement:.2f} on the probability of an edge. "
            f"Rule out edges, or keep to {MOST_EXACT_NODES} nodes, for which the sum is exact."
        )
    signs = likeliest_signs(learned.edges)
    nodes = {name: _node(names, signs[:, j], learned.sites[j]) for j, name in enumerate(names)}
    whole, table = rewired(problem, nodes), _table(names, learned.edges, signs)
    assert whole.model.network is not None
    answer = [
        f"The network has {np.count_nonzero(signs)} edges among {len(names)} nodes: {(signs > 0).sum()} activate "
        f"and {(signs < 0).sum()} inhibit. It was learned from {learned.cells:,} cells, and is written to {SPEC}."
    ]
    if any(each.signs for each in problem.model.network.nodes.values()):
        answer.append(
            "The edges in the spec's model played no part; list those that are certain under 'required'."
        )
    return Outcome(
        fields={
            "edges": table[["from", "to", "sign", "probability"]].to_dict("records"),
            "cells": learned.cells,
            "exact": learned.disagreement is None,
        },
        answer=answer,
        doubts=list(findings.doubts(problem, options, learned)),
        tables={"edges": table},
        plots=network_plots(whole.model.network, learned.edges),
        choices=findings.choices(problem, learned),
        problem=whole,
        files=spec_files(whole),
    )


def likeliest_signs(edges: Floats) -> np.ndarray:
    """[source, target]. Two nodes are joined if that is likelier than not, unless it would close a loop."""
    present, count = 1 - edges[..., ABSENT], len(edges)
    signs, reaches = np.zeros((count, count), np.int64), np.eye(count, dtype=bool)
    joined = np.argwhere((present + present.T > 0.5) & (present >= present.T))
    for source, target in sorted(joined.tolist(), key=lambda pair: -present[*pair]):
        if not reaches[target, source]:
            signs[source, target] = 1 if edges[source, target, 1] >= edges[source, target, -1] else -1
            reaches |= np.outer(reaches[:, source], reaches[target])
    return signs


def _node(names: list[str], signs: np.ndarray, sites: int) -> Node:
    activators, inhibitors = (tuple(names[i] for i in np.flatnonzero(signs == sign)) for sign in (1, -1))
    return Node(activators, inhibitors, sites if signs.any() else None)


def _table(names: list[str], edges: Floats, signs: np.ndarray) -> pandas.DataFrame:
    rows = [
        (
            names[i],
            names[j],
            sign,
            edges[i, j, sign].round(4),
            (1 - edges[j, i, ABSENT]).round(4),
            signs[i, j] == sign,
        )
        for sign in (1, -1)
        for i, j in np.argwhere(edges[..., sign] >= _LEAST_LISTED)
    ]
    table = pandas.DataFrame(rows, columns=["from", "to", "sign", "probability", "reversed", "in_network"])
    return table.sort_values("probability", ascending=False, kind="stable", ignore_index=True)
