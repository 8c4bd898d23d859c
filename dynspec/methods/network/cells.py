"""Cells drawn from a network: each node from its gamma distribution, given its regulators in that cell."""

from dataclasses import replace

import numpy as np

from dynspec.engines.native import Floats
from dynspec.methods.forward.measuring import measure
from dynspec.methods.forward.predictions import Predictor, unmeasured
from dynspec.problem import Parameter, Problem, SolveError
from dynspec.problem.expressions import symbol
from dynspec.problem.wiring import IN_CELL, cell_observables


def with_typical_levels(problem: Problem) -> Problem:
    """Its observables are the nodes' levels when their regulators are at theirs, and need no cell."""
    typical = {
        name: replace(each, formula=symbol(name), placeholders=())
        for name, each in problem.observables.items()
    }
    return replace(problem, observables=typical)


def draw_cells(
    problem: Problem, experiment: str, values: Floats, generator: np.random.Generator
) -> dict[str, Floats]:
    """One cell for each row of `values`, which gives the estimated parameters."""
    names, drawn = list(problem.estimated), dict[str, Floats]()
    for node, observable in cell_observables(problem).items():
        assert observable.noise is not None
        slots = observable.placeholders
        alone = replace(
            problem,
            parameters={**problem.parameters, **dict.fromkeys(slots, Parameter(1.0))},
            observables={node: replace(observable, placeholders=())},
        )
        regulators = [drawn[slot.removesuffix(IN_CELL)] for slot in slots]
        predictor = Predictor(alone, unmeasured([(experiment, node, (), np.array([np.inf]))]))
        solved = predictor([*names, *slots], np.column_stack([values, *regulators]))
        if solved.cause:
            raise SolveError(solved.cause)
        parts = solved.values[:, 0]
        drawn[node] = np.where(parts[:, 0] == 0, 0.0, measure(observable.noise.family, parts, generator))
    return drawn
