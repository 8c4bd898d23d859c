"""One start of a fit: a point that can be evaluated, and a search from it."""

import math
import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dynspec.engines.choice import Choice
from dynspec.engines.native import Floats
from dynspec.methods.base import UnitResult
from dynspec.methods.fit.local import Descent, LocalSearch
from dynspec.methods.fit.options import OWN_OPTIMISERS, FitOptions
from dynspec.methods.fit.stalls import past_stalls, units_at
from dynspec.objective.hierarchical import choose_objective
from dynspec.objective.objective import Objective
from dynspec.problem import Problem, SolveError

MAX_DRAWS = 100
SAME_VALUE = 0.1  # log-likelihoods this close are statistically alike
NOT_RUN = "not run"


@dataclass
class Search:
    """What all starts share. The times are those of `time.time()`."""

    problem: Problem
    options: FitOptions
    last_start: float = math.inf  # when starts stop being begun
    deadline: float = math.inf  # when those under way are cut short

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.problem, self.options, self.last_start, self.deadline)

    @cached_property
    def hierarchy(self) -> tuple[Objective, Choice]:
        return choose_objective(self.problem, self.options.hierarchical)

    @property
    def objective(self) -> Objective:
        """What the optimiser works on."""
        return self.hierarchy[0]

    @cached_property
    def local(self) -> LocalSearch:
        return LocalSearch(self.objective, self.options.priors)

    def outer(self, whole: Floats) -> Floats:
        """A point without its inner parameters."""
        return whole[np.isin(self.objective.full.names, self.objective.names)]


def run_start(search: Search, start: int, generator: np.random.Generator) -> UnitResult:
    """`value` is what was minimised; it is infinite, and `x` is None, if no point could be evaluated."""
    objective = search.objective
    if start and time.time() > search.last_start:
        return {"ending": NOT_RUN}
    for draw in range(MAX_DRAWS):
        is_nominal = start == 0 and draw == 0 and search.options.nominal_start
        first = objective.nominal if is_nominal else objective.prior.draw_start(generator)
        result = start_from(search, first, generator)
        if result["x"] is not None:
            return result | {"redrawn": draw}
    return result | {"redrawn": MAX_DRAWS}


def start_from(search: Search, first: Floats, generator: np.random.Generator | None = None) -> UnitResult:
    """`first` is a point of `search.objective`. Without a generator, the optimiser is dynspec's own."""
    objective, local, options = search.objective, search.local, search.options
    first = np.clip(first, objective.lower, objective.upper)
    try:
        objective.value(first)  # this is cheaper than a gradient, and most hopeless points already fail it
        if (
            generator is None
            or options.optimiser in OWN_OPTIMISERS
            or (objective.lower == objective.upper).all()
        ):
            found = local.descend(
                first,
                max_iterations=options.max_iterations,
                deadline=search.deadline,
                units=units_at(local, first),
            )
        else:
            from dynspec.methods.fit.optimisers import minimise

            found = minimise(local, options, first, search.deadline, generator)
        if not math.isfinite(found.value):
            local.value_and_gradient(first)  # for its message
            raise SolveError("the Fisher information is not finite here")
        return _completed(search, past_stalls(local, found, options.max_iterations, search.deadline))
    except SolveError as error:
        failure = {"value": math.inf, "x": None, "evaluations": 0, "redrawn": 0, "ending": "failed"}
        return failure | {"reason": str(error)}


def _completed(search: Search, found: Descent) -> UnitResult:
    value, whole = search.local.completed(found)
    summary = {"evaluations": found.evaluations, "redrawn": 0, "ending": found.ending}
    return {"value": value, "x": whole.tolist(), **summary}
