"""An Objective in the form that pyPESTO's optimisers, profilers and samplers take."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pypesto
from pypesto.C import FVAL, GRAD, HESS, MODE_FUN

from dynspec.engines.native import Floats
from dynspec.objective.objective import Objective
from dynspec.objective.space import SearchSpace
from dynspec.problem import SolveError

_GLOBAL_STATE = threading.Lock()  # the threads of a Dask worker share NumPy's global random state


class PypestoObjective(pypesto.ObjectiveBase):
    """The negative log-likelihood, less the log prior if `priors`. Its Hessian is the Fisher information.

    It is infinite where the model cannot be solved. It takes points on the search scale, divided by `units`.
    With `jacobian`, it is the negative log of a density on that scale, which is what a sampler draws from.
    """

    def __init__(self, objective: Objective, priors: bool, units: Floats, jacobian: bool = False) -> None:
        super().__init__(x_names=list(objective.names))
        self.objective, self.units = objective, units
        self.has_priors = priors and not objective.prior.is_flat
        self._powers = _jacobian_powers(objective, priors) if jacobian else None
        self.rejection = ""  # why the last rejected point was rejected
        self.fault: Exception | None = None  # any other error, as optimisers swallow some kinds

    def check_mode(self, mode: str) -> bool:
        return mode == MODE_FUN

    def check_sensi_orders(self, sensi_orders: tuple[int, ...], mode: str) -> bool:
        return not sensi_orders or (mode == MODE_FUN and max(sensi_orders) <= 2)

    def call_unprocessed(
        self, x: Floats, sensi_orders: tuple[int, ...], mode: str, return_dict: bool = False, **_: Any
    ) -> dict[str, Any]:
        order, count = max(sensi_orders, default=0), len(x)
        try:
            results = self._evaluate(x * self.units, order)
        except SolveError as error:
            self.rejection = str(error)
            results = [math.inf, np.full(count, math.nan), np.full((count,) * order, math.nan)][: order + 1]
        except Exception as error:
            self.fault = error
            raise
        return dict(zip((FVAL, GRAD, HESS), results, strict=False))

    def _evaluate(self, x: Floats, order: int) -> list[Any]:
        results: list[Any]
        if order == 2:
            evaluation = self.objective.evaluate(x, fisher=True)
            results = [evaluation.nllh, evaluation.gradient, evaluation.fisher]
        else:
            results = list(self.objective.value_and_gradient(x)) if order else [self.objective.value(x)]
        if self.has_priors:
            density, slope, curvature = self.objective.prior.terms(x)
            terms = (float(density.sum()), slope, np.diag(curvature) if order == 2 else None)
            results = [result - term for result, term in zip(results, terms, strict=False)]
        if self._powers is not None:
            terms = _log_jacobian(self.objective.space, self._powers, x)
            results = [result - term for result, term in zip(results, terms, strict=False)]
        if order:
            results[1] *= self.units
        if order == 2:
            results[2] *= self.units * self.units[:, None]
        if not all(np.isfinite(result).all() for result in results):
            raise SolveError("the likelihood, the prior or a derivative of them is not finite here")
        return results


def _jacobian_powers(objective: Objective, priors: bool) -> Floats:
    """A log scale brings a factor of the value, which a prior of the logarithm has in it already."""
    space = objective.space
    is_of_logarithm = [priors and bool(p.prior and p.prior.of != "linear") for p in space.parameters.values()]
    return (space.log_units > 0).astype(float) - is_of_logarithm


def _log_jacobian(space: SearchSpace, powers: Floats, x: Floats) -> tuple[float, Floats, Floats]:
    """Up to a constant, with its first and second derivatives."""
    values = np.where(powers != 0, space.to_natural(x), 1.0)
    rates = space.slopes(x) / values
    return float(powers @ np.log(values)), powers * rates, np.diag(powers * rates * (space.log_units - rates))


def to_pypesto(
    objective: Objective, priors: bool = True, units: Floats | None = None, jacobian: bool = False
) -> pypesto.Problem:
    space = objective.space
    units = np.ones(len(space)) if units is None else units
    pinned = np.flatnonzero(space.lower == space.upper)
    return pypesto.Problem(
        PypestoObjective(objective, priors, units, jacobian),
        lb=space.lower / units,
        ub=space.upper / units,
        x_names=list(space.names),
        x_scales=["lin" if each.scale == "linear" else each.scale for each in space.parameters.values()],
        x_fixed_indices=pinned.tolist(),
        x_fixed_vals=(space.lower / units)[pinned].tolist(),
        startpoint_method=_Starts(objective, units),
        copy_objective=False,
    )


class _Starts(pypesto.startpoint.CheckedStartpoints):
    """Draws as `fit` does, which also suits priors and open bounds."""

    def __init__(self, objective: Objective, units: Floats) -> None:
        super().__init__(check_fval=True)
        self._objective, self._units = objective, units
        self._free: list[int] = []

    def __call__(self, n_starts: int, problem: pypesto.Problem) -> Floats:
        self._free = problem.x_free_indices
        return super().__call__(n_starts, problem)

    def sample(self, n_starts: int, lb: Floats, ub: Floats, **_: Any) -> Floats:
        generator = np.random.default_rng(
            np.random.randint(2**31)
        )  # pyPESTO's users seed NumPy's global state
        draws = np.array([self._objective.prior.draw_start(generator) for _ in range(n_starts)])
        return np.clip((draws.reshape(n_starts, len(self._units)) / self._units)[:, self._free], lb, ub)


@contextmanager
def seeded_globally(generator: np.random.Generator) -> Iterator[None]:
    """For libraries that draw from NumPy's global state, which is put back afterwards."""
    with _GLOBAL_STATE:
        state = np.random.get_state()
        np.random.seed(generator.integers(2**32))
        try:
            yield
        finally:
            np.random.set_state(state)
