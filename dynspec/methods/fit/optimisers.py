"""pyPESTO's optimisers by name, and dynspec's own as one of them."""

import logging
import math
import time
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pypesto
from pypesto import optimize
from pypesto.C import FVAL
from pypesto.optimize.optimizer import minimize_decorator_collection

from dynspec.engines.native import Floats
from dynspec.methods.fit.local import Descent, LocalSearch
from dynspec.methods.fit.options import GLOBAL_OPTIMISERS, SCIPY_OPTIMISERS, FitOptions
from dynspec.methods.shared.pypesto_adapter import PypestoObjective, seeded_globally, to_pypesto

# Differences in log-likelihood have an absolute meaning; a relative tolerance would stop at a wild start.
# Steps below `xtol` only chase the solver's rounding.
_FIDES_TOLERANCES = {"fatol": 1e-6, "frtol": 0.0, "xtol": 1e-10}
# By exit flag. A collapsed trust region is how a search ends at a kink, or at the solver's accuracy.
_FIDES_ENDINGS = {1: "converged", 2: "converged", 3: "converged", -5: "converged", -1: "iteration limit"}
_SCATTER_ITERATIONS = 30


class TrustRegionOptimizer(optimize.Optimizer):
    """dynspec's compiled trust-region method, for a problem that `to_pypesto` has made."""

    def __init__(self, max_iterations: int = 1000) -> None:
        super().__init__()
        self.max_iterations = max_iterations

    @minimize_decorator_collection
    def minimize(self, problem: pypesto.Problem, x0: Floats, **_: Any) -> pypesto.OptimizerResult:
        adapter = problem.objective
        if not isinstance(adapter, PypestoObjective):
            raise TypeError("this optimiser works only on a problem from dynspec's to_pypesto()")
        first, lower, upper = (
            problem.get_full_vector(x) * adapter.units for x in (x0, problem.lb, problem.ub)
        )
        found = LocalSearch(adapter.objective, adapter.has_priors).descend(
            first, lower, upper, self.max_iterations
        )
        x = problem.get_reduced_vector(found.x / adapter.units)
        value, gradient = adapter(x, (0, 1))  # pyPESTO's history has seen none of the compiled calls
        flag = 0 if found.ending == "converged" else -1
        return pypesto.OptimizerResult(
            x=x, fval=value, grad=gradient, exitflag=flag, message=found.ending, optimizer=str(self)
        )

    def is_least_squares(self) -> bool:
        return False


class _OutOfTime(Exception):
    pass


class _Watch:
    """Keeps the best point that an optimiser tries, whatever becomes of the optimiser."""

    def __init__(self, adapter: PypestoObjective, deadline: float) -> None:
        self.best, self.count = Descent(math.inf, np.empty(0), 0, "failed"), 0
        self._call, self._deadline = adapter.call_unprocessed, deadline

    def __call__(self, x: Floats, *arguments: Any, **options: Any) -> dict[str, Any]:
        if self.count and time.time() > self._deadline:
            raise _OutOfTime
        result = self._call(x, *arguments, **options)
        self.count += 1
        if result[FVAL] < self.best.value:
            self.best = replace(self.best, value=float(result[FVAL]), x=x.copy())
        return result


def minimise(
    local: LocalSearch, options: FitOptions, first: Floats, deadline: float, generator: np.random.Generator
) -> Descent:
    """An optimiser that is neither Fides nor one of SciPy's local ones is finished by the trust-region method."""
    name, units = options.optimiser, local.units
    problem = to_pypesto(local.objective, local.has_priors, units)
    if name in GLOBAL_OPTIMISERS:
        low, high = local.objective.prior.start_range
        problem.lb_full, problem.ub_full = np.minimum(low, first) / units, np.maximum(high, first) / units
    adapter = problem.objective
    adapter.call_unprocessed = watch = _Watch(adapter, deadline)
    adapter.grad = True  # SciPy then asks for value and gradient in one call
    try:
        with seeded_globally(generator), np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            ending = _run(
                name, problem, problem.get_reduced_vector(first / units), local, options.max_iterations
            )
    except _OutOfTime:
        ending = "time limit"
    except (ValueError, ArithmeticError):  # linear algebra overflows on wild points
        if adapter.fault or not watch.count:
            raise
        ending = "numerical failure"
    if adapter.fault:
        raise adapter.fault
    if not math.isfinite(watch.best.value):
        return Descent(math.inf, first, watch.count, "failed")
    x = np.clip(watch.best.x * units, local.objective.lower, local.objective.upper)
    if name == "fides" or name in SCIPY_OPTIMISERS:
        return Descent(watch.best.value, x, watch.count, ending)
    finished = local.descend(x, max_iterations=options.max_iterations, deadline=deadline)
    return replace(finished, evaluations=finished.evaluations + watch.count)


def _run(name: str, problem: pypesto.Problem, first: Floats, local: LocalSearch, iterations: int) -> str:
    if name == "scatter-search":
        from pyscat import ESSOptimizer

        ESSOptimizer(
            max_iter=min(iterations, _SCATTER_ITERATIONS),
            dim_refset=max(6, math.ceil(math.sqrt(10 * len(first)))),  # about 10 offspring per parameter
            local_n2=3,
            local_optimizer=TrustRegionOptimizer(iterations),
        ).minimize(problem)
        return "converged"
    optimizer = _create(name, local)
    if optimizer.supports_maxiter():
        optimizer.set_maxiter(iterations)
    result = optimizer.minimize(problem, first, optimize_options=optimize.OptimizeOptions(False))
    if name == "fides":
        return _FIDES_ENDINGS.get(int(result.exitflag), "numerical failure")
    if result.exitflag in SCIPY_OPTIMISERS.get(name, ()):
        return "converged"
    return (
        "iteration limit"
        if any(word in str(result.message).lower() for word in ("max", "limit"))
        else "numerical failure"
    )


def _create(name: str, local: LocalSearch) -> Any:
    if name == "fides":
        import fides

        update = fides.BFGS() if "BFGS" in local.curvature.value else None
        return optimize.FidesOptimizer(update, dict(_FIDES_TOLERANCES), logging.CRITICAL)
    if name in SCIPY_OPTIMISERS:
        return optimize.ScipyOptimizer(name, tol=1e-10, options={})
    if name == "cma-es":
        # It would seed itself from the clock, and write files.
        settings = {"seed": math.nan, "verbose": -10, "verb_log": 0, "tolfun": 1e-3, "signals_filename": ""}
        return optimize.CmaOptimizer(options=settings)
    if name == "differential-evolution":
        return optimize.ScipyDifferentialEvolutionOptimizer({"polish": False, "tol": 0.0, "atol": 0.01})
    return {
        "ipopt": optimize.IpoptOptimizer,
        "nlopt": optimize.NLoptOptimizer,
        "dlib": optimize.DlibOptimizer,
        "pyswarm": optimize.PyswarmOptimizer,
    }[name]()
