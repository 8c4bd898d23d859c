"""Score each node's sets of regulators on some of the cells, and then those that matter on all of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dynspec.engines.native import Floats, Ints
from dynspec.methods.base import Executor, UnitResult, draw_seed
from dynspec.methods.network import graphs
from dynspec.methods.network.evidence import Fits, Scorer
from dynspec.methods.network.graphs import Choices
from dynspec.methods.network.options import LearnNetworkOptions
from dynspec.methods.network.priors import ABSENT, edge_priors
from dynspec.methods.network.sample import Sample, sample_of
from dynspec.methods.network.screening import Screen
from dynspec.problem import Problem

CHAINS = 4
_FIRST_CELLS = 4  # for each effective one
# A set goes on to all cells if it is this probable once the scores are divided by the doubt.
_DOUBT, _KEPT_PROBABILITY, _MOST_KEPT = 3.0, 1e-3, 40
_NEGLIGIBLE = 12.0  # by which a set may score below one of its subsets


@dataclass(frozen=True)
class Learned:
    edges: Floats  # see `graphs.edge_probabilities`
    sites: list[int]
    roots: list[int]
    crowded: list[float]  # per node: the probability that it has as many regulators as it may
    cells: int
    first_cells: int
    effective: float
    fits: int
    disagreement: float | None  # between chains, on an edge's probability; None if the sum is exact


@dataclass(frozen=True)
class _Work:
    sample: Sample
    priors: Floats
    sites: Sequence[tuple[int, ...]]
    most: int
    earlier: Sequence[UnitResult] = ()


def learn(problem: Problem, options: LearnNetworkOptions, executor: Executor) -> Learned:
    assert problem.model.network is not None
    nodes, sample = problem.model.network.nodes, sample_of(problem, options.effective_cells)
    some = sample.thinned(_FIRST_CELLS * options.effective_cells, np.random.default_rng(draw_seed(executor)))
    sites = [(each.sites,) if each.sites else (1, 2) for each in nodes.values()]
    work = _Work(some, edge_priors(options, list(nodes)), sites, options.max_regulators)
    scored = executor.map("nodes", _score_node, work, range(len(nodes)))
    fits = sum(each["fits"] for each in scored)
    if some is not sample:
        doubted = [replace(each, scores=each.scores / _DOUBT) for each in map(_choices, scored)]
        chances = _probabilities(doubted, executor, "first graphs")[0]
        kept = [_likeliest(*pair) for pair in zip(scored, chances, strict=True)]
        scored = executor.map(
            "all cells", _rescore_node, replace(work, sample=sample, earlier=kept), range(len(nodes))
        )
    choices = [_choices(each) for each in scored]
    chances, disagreement = _probabilities(choices, executor, "graphs")
    pairs = list(zip(choices, chances, strict=True))
    return Learned(
        edges=graphs.edge_probabilities(choices, chances),
        sites=[round(float(each @ node.sites)) for node, each in pairs],
        roots=[each["roots"] for each in scored],
        crowded=[float(each @ (np.abs(node.signs).sum(1) == work.most)) for node, each in pairs],
        cells=len(sample),
        first_cells=len(some),
        effective=sample.effective,
        fits=fits,
        disagreement=disagreement,
    )


def _choices(scored: UnitResult) -> Choices:
    return Choices(np.array(scored["signs"]), np.array(scored["sites"]), np.array(scored["scores"]))


def _selected(scored: UnitResult, rows: Ints) -> UnitResult:
    return scored | {
        key: [scored[key][row] for row in rows] for key in ("signs", "sites", "scores", "points")
    }


def _likeliest(scored: UnitResult, chances: Floats) -> UnitResult:
    """With its best smallest set, so that some graph is always left."""
    likeliest = np.argsort(-chances, kind="stable")[:_MOST_KEPT]
    smallest = np.lexsort([-np.array(scored["scores"]), np.abs(scored["signs"]).sum(1)])[0]
    return _selected(scored, np.union1d(likeliest[chances[likeliest] > _KEPT_PROBABILITY], smallest))


def _probabilities(nodes: list[Choices], executor: Executor, stage: str) -> tuple[list[Floats], float | None]:
    if len(nodes) <= graphs.MOST_EXACT_NODES:
        return graphs.exact_probabilities(nodes), None
    chains = [[*map(np.array, each["chances"])] for each in executor.map(stage, _chain, nodes, range(CHAINS))]
    edges = [graphs.edge_probabilities(nodes, each) for each in chains]
    return [np.mean(each, axis=0) for each in zip(*chains, strict=True)], float(np.ptp(edges, axis=0).max())


def _chain(nodes: list[Choices], _: int, generator: np.random.Generator) -> UnitResult:
    return {"chances": [each.tolist() for each in graphs.sampled_probabilities(nodes, generator)]}


def _score_node(work: _Work, node: int, _: np.random.Generator) -> UnitResult:
    priors, sites = work.priors[:, node], work.sites[node]
    if not len(work.sample.groups(node)):  # it is clamped in every cell, where nothing regulates it
        signs = np.where(priors[:, ABSENT] == 0, np.where(priors[:, 1] > 0, 1, -1), 0).tolist()
        return {"signs": [signs], "sites": [sites[0]], "scores": [0.0], "points": [[]], "roots": 1, "fits": 0}
    screen = Screen(work.sample, node, priors)
    batches = [
        (
            Fits(
                np.tile(sets, (len(sites), 1)), np.tile(signs, (len(sites), 1)), np.repeat(sites, len(sets))
            ),
            None,
        )
        for sets, signs in screen.sets(work.most)
    ]
    scored = _scored(Scorer(work.sample, node, screen.roots, screen.candidates), batches, priors)
    scored |= {"roots": screen.roots, "fits": len(scored["scores"])}
    return _selected(scored, _undominated(_choices(scored)))


def _undominated(choices: Choices) -> Ints:
    """Wherever a set is allowed, so are its subsets."""
    members = (choices.signs[:, choices.signs.any(0)] != 0).astype(np.int64)
    masks = members @ (1 << np.arange(members.shape[1]))
    best = np.array([choices.scores[masks & ~mask == 0].max() for mask in masks])
    return np.flatnonzero(choices.scores > best - _NEGLIGIBLE)


def _rescore_node(work: _Work, node: int, _: np.random.Generator) -> UnitResult:
    earlier = work.earlier[node]
    if not earlier["fits"]:
        return earlier
    choices, batches = _choices(earlier), []
    sizes = np.abs(choices.signs).sum(1)
    for size in np.unique(sizes):
        rows = np.flatnonzero(sizes == size)
        sets = choices.signs[rows].nonzero()[1].reshape(len(rows), size)
        fits = Fits(sets, np.take_along_axis(choices.signs[rows], sets, 1), choices.sites[rows])
        batches.append((fits, np.array([earlier["points"][row] for row in rows])))
    scorer = Scorer(work.sample, node, earlier["roots"], np.flatnonzero(choices.signs.any(0)))
    return earlier | _scored(scorer, batches, work.priors[:, node])


def _scored(scorer: Scorer, batches: Sequence[tuple[Fits, Floats | None]], priors: Floats) -> UnitResult:
    found: UnitResult = {"signs": [], "sites": [], "scores": [], "points": []}
    for fits, start in batches:
        evidence, points = scorer.evidence(fits, start)
        signs = np.zeros((len(evidence), len(priors)), np.int64)
        np.put_along_axis(signs, fits.regulators, fits.signs, 1)
        scores = evidence + np.log(priors[np.arange(len(priors)), signs]).sum(1)
        for key, values in zip(found, (signs, fits.sites, scores, points), strict=True):
            found[key] += values.tolist()
    return found
