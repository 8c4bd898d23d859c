"""What the options say of edges before the data are seen."""

import graphlib
import re
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from dynspec.methods.base import Flaws
from dynspec.methods.shared.flaws import one_of

if TYPE_CHECKING:
    from dynspec.methods.network.options import LearnNetworkOptions

ABSENT, ACTIVATES, INHIBITS = 0, 1, -1  # as indices too
_EDGE = re.compile(r"\s*(\w+|\*)\s*(->|\sactivates\s|\sinhibits\s)\s*(\w+|\*)\s*")
_SIGNS = {"->": [ACTIVATES, INHIBITS], "activates": [ACTIVATES], "inhibits": [INHIBITS]}


def _meaning(text: str, nodes: list[str]) -> tuple[list[int], list[int], list[int]]:
    """Sources, targets and signs."""
    found = _EDGE.fullmatch(text)
    assert found is not None
    sources, targets = (
        [*range(len(nodes))] if each == "*" else [nodes.index(each)] for each in found.group(1, 3)
    )
    return sources, targets, _SIGNS[found[2].strip()]


def edge_priors(options: "LearnNetworkOptions", nodes: list[str]) -> NDArray[np.float64]:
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


def edge_flaws(options: "LearnNetworkOptions", nodes: list[str]) -> Flaws:
    yield from (unreadable := list(_unreadable(options, nodes)))
    if not unreadable:
        yield from _contradictions(options, nodes)


def _unreadable(options: "LearnNetworkOptions", nodes: list[str]) -> Flaws:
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


def _contradictions(options: "LearnNetworkOptions", nodes: list[str]) -> Flaws:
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
