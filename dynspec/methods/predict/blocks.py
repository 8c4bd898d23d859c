"""A network's posterior falls into independent blocks, as each node is fitted to its regulators' measured values."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from dynspec.problem import Parameter, Problem
from dynspec.problem.expressions import names_in


def blocks(problem: Problem) -> list[Problem]:
    """Each has the measurements of some nodes, and estimates only what they depend on. Other models are one block."""
    if problem.model.network is None:
        return [problem]
    free = {name for name, each in problem.estimated.items() if each.lower < each.upper}
    groups: list[tuple[set[str], list[str]]] = []
    for node, used in _dependencies(problem).items():
        names, nodes = used & free, [node]
        for other in [each for each in groups if each[0] & names]:
            groups.remove(other)
            names, nodes = names | other[0], [*nodes, *other[1]]
        groups += [(names, nodes)] if names else []
    if len(groups) < 2:
        return [problem]
    groups[0][0].update(free.difference(*(names for names, _ in groups)))  # these keep their priors
    return [_restricted(problem, names, nodes) for names, nodes in groups]


def _dependencies(problem: Problem) -> dict[str, set[str]]:
    """Of each node that has measurements, through definitions and whatever any experiment sets."""
    sources = defaultdict[str, set[str]](set)
    changes = (period.changes for each in problem.experiments.values() for period in each.periods)
    for formulas in (problem.model.definitions, problem.model.constants, *changes):
        for name, formula in formulas.items():
            sources[name] |= names_in(formula)
    found = {}
    for node in dict.fromkeys(problem.measurements.observable):
        used = set(names_in(*problem.observables[node].formulas))
        while new := set().union(*(sources[name] for name in used)) - used:
            used |= new
        found[node] = used
    return found


def _restricted(problem: Problem, names: set[str], nodes: list[str]) -> Problem:
    held = {name: Parameter(each.nominal) for name, each in problem.estimated.items() if name not in names}
    rows = problem.measurements.select(np.isin(problem.measurements.observable, nodes))
    return replace(problem, parameters={**problem.parameters, **held}, measurements=rows)
