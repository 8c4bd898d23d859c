"""Initial values that are parameters of their own, to be read off the data."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from dynspec.problem import Experiment, Parameter, Problem
from dynspec.problem.expressions import substitute
from dynspec.problem.grouping import rows_by


def initial_parameters(problem: Problem, experiment: Experiment) -> dict[str, str]:
    """By state, for those whose initial value is just an estimated parameter."""
    changes = experiment.periods[0].changes
    formulas = {
        state: changes.get(state, substitute(f, changes)) for state, f in problem.model.states.items()
    }
    return {state: f.name for state, f in formulas.items() if f.is_Symbol and f.name in problem.estimated}


def is_unbounded(parameter: Parameter) -> bool:
    return (parameter.lower, parameter.upper) == (-math.inf, math.inf) and parameter.prior is None


def from_first_times(problem: Problem) -> Problem:
    """An experiment with no known initial value starts at its first measurement, as nothing says more."""
    data, experiments = problem.measurements, dict(problem.experiments)
    free: Mapping[str, bool] = {name: is_unbounded(each) for name, each in problem.estimated.items()}
    for name, rows in rows_by(data.experiment).items():
        first, *later = experiments[name].periods
        own = [each for each in initial_parameters(problem, experiments[name]).values() if free[each]]
        start = min([float(np.min(data.time[rows])), *(period.start for period in later)])
        if len(own) == len(problem.model.states) and math.isfinite(start - first.start):
            experiments[name] = Experiment((replace(first, start=start), *later))
    return replace(problem, experiments=experiments)
