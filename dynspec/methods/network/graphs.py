"""From the scores of each node's sets of regulators to their probabilities, over all graphs without loops.

Every order of the nodes is equally likely beforehand, and a node's regulators come before it.
"""

import graphlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from dynspec.engines.native import Floats, Ints

MOST_EXACT_NODES = 18
_SWEEPS, _HOTTEST = 120, 300.0
_IMPOSSIBLE = -1e9


@dataclass(frozen=True, eq=False)
class Choices:
    """The sets of regulators that one node may have."""

    signs: Ints  # [set, node]; 0 for a node that is not in it
    sites: Ints
    scores: Floats


def exact_probabilities(nodes: Sequence[Choices]) -> list[Floats]:
    """By dynamic programming over subsets (Koivisto, UAI 2006)."""
    count = len(nodes)
    masks = [(each.signs != 0) @ (1 << np.arange(count)) for each in nodes]
    within = np.full((count, 1 << count), -np.inf)  # [node, subset]: the sum over its sets within that
    for sums, mask, each in zip(within, masks, nodes, strict=True):
        np.logaddexp.at(sums, mask, each.scores - each.scores.max())
        _accumulate(sums, count)
    subsets = np.arange(1 << count)
    everything, sizes = subsets[-1], np.bitwise_count(subsets)
    first, last = np.full(
        (2, 1 << count), -np.inf
    )  # the sums over the orders of a subset that comes first, or last
    first[0] = last[0] = 0.0
    for size in range(1, count + 1):
        layer = subsets[sizes == size]
        for node in range(count):
            held = layer[layer >> node & 1 == 1]
            rest = held ^ (1 << node)
            first[held] = np.logaddexp(first[held], first[rest] + within[node, rest])
            last[held] = np.logaddexp(last[held], last[rest] + within[node, everything ^ held])
    found = []
    for node, (mask, each) in enumerate(zip(masks, nodes, strict=True)):
        before = subsets[subsets >> node & 1 == 0]
        around = np.full(1 << count, -np.inf)  # by the complement of the nodes before it
        around[everything ^ before] = first[before] + last[everything ^ before ^ (1 << node)]
        _accumulate(around, count)
        found.append(softmax(each.scores + around[everything ^ mask]))
    return found


def _accumulate(sums: Floats, count: int) -> None:
    """Each entry becomes the sum over its subsets, in logarithms."""
    for bit in range(count):
        halves = sums.reshape(-1, 2, 1 << bit)
        np.logaddexp(halves[:, 1], halves[:, 0], out=halves[:, 1])


def sampled_probabilities(nodes: Sequence[Choices], generator: np.random.Generator) -> list[Floats]:
    """One chain over orders (Friedman and Koller, Mach. Learn. 50:95, 2003), which anneals for its first half.

    A move takes a node out, and draws its new place from all that there are.
    """
    count, sizes = len(nodes), [len(each.scores) for each in nodes]
    owner, starts = np.repeat(np.arange(count), sizes), np.cumsum([0, *sizes[:-1]])
    members = np.concatenate([each.signs != 0 for each in nodes])
    scores = np.concatenate([each.scores - each.scores.max() for each in nodes])
    # Each set's regulators, filled up with a node that always comes first.
    listed = np.sort(np.where(members, np.arange(count), count), axis=1)[
        :, : max(members.sum(1).max(), 1)
    ].T.copy()
    required = {node: np.flatnonzero((each.signs != 0).all(0)).tolist() for node, each in enumerate(nodes)}
    order = list(graphlib.TopologicalSorter(required).static_order())
    place, visits = np.full(count + 1, -1), np.zeros(len(scores))

    def sums(allowed: NDArray[np.bool_]) -> Floats:
        kept = np.where(allowed, scores, _IMPOSSIBLE)
        best = np.maximum.reduceat(kept, starts)
        return best + np.log(np.add.reduceat(np.exp((kept - best[owner]).clip(-50)), starts))

    for sweep, temperature in enumerate([*np.geomspace(_HOTTEST, 1, _SWEEPS), *np.ones(_SWEEPS)]):
        for node in generator.permutation(count).tolist():
            order.remove(node)
            place[order], place[node] = np.arange(count - 1), -1
            latest = place[listed].max(0)
            allowed, own = latest < place[owner], np.full(count, _IMPOSSIBLE)
            np.logaddexp.at(own, latest[owner == node] + 1, nodes[node].scores - nodes[node].scores.max())
            losses = (sums(allowed & ~members[:, node]) - sums(allowed))[order]
            weights = np.logaddexp.accumulate(own) + np.cumsum([0.0, *losses])
            order.insert(int(np.argmax(weights / temperature + generator.gumbel(size=count))), node)
        if sweep >= _SWEEPS:
            place[order] = np.arange(count)
            allowed = place[listed].max(0) < place[owner]
            visits += np.exp(np.where(allowed, scores - sums(allowed)[owner], -np.inf))
    return np.split(visits / _SWEEPS, starts[1:])


def edge_probabilities(nodes: Sequence[Choices], probabilities: Sequence[Floats]) -> Floats:
    """[source, target, (absent, activates, inhibits)]"""
    pairs = list(zip(nodes, probabilities, strict=True))
    return np.array([[each @ (node.signs == sign) for node, each in pairs] for sign in (0, 1, -1)]).T.clip(
        0, 1
    )
