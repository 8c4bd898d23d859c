"""Trajectories of any formulas, in any of a problem's experiments, under any of its dynamics."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from dynspec.engines.batch import OdeBatches, Solved
from dynspec.engines.engine import Engine
from dynspec.engines.external.batches import ExternalBatches
from dynspec.engines.native import Floats
from dynspec.engines.protocol import Protocol
from dynspec.engines.readout import Course, Readout
from dynspec.engines.stochastic.batches import StochasticBatches
from dynspec.problem import Expr, SolveError


class Simulator:
    """Built once for some formulas and times; then called with any parameter values.

    Under stochastic dynamics each course is an independent trajectory, and a call needs a generator.
    """

    def __init__(
        self,
        protocol: Protocol,
        formulas: Sequence[Expr],
        times: Mapping[str, Floats] | Sequence[Course],
        for_search: bool = False,
        needed: Mapping[str, NDArray[np.bool_]] | None = None,
    ) -> None:
        """`needed` limits the points at which each output of a simulator of the user's own is asked for."""
        self._problem = problem = protocol.problem
        self._readout = Readout(
            protocol, formulas, list(times.items() if isinstance(times, Mapping) else times)
        )
        self._slot = {name: entry for entry, name in enumerate(problem.parameters)}
        self._parameters = self._readout.plan.table.values[: len(problem.parameters)]
        self._nominal = self._parameters.copy()
        self._solve: OdeBatches | StochasticBatches | ExternalBatches
        if problem.model.external:
            self._solve = ExternalBatches(self._readout, needed)
        elif problem.model.dynamics != "ode":
            self._solve = StochasticBatches(self._readout, for_search)
        else:
            self._solve = OdeBatches(self._readout, for_search)

    @property
    def engine(self) -> Engine:
        assert isinstance(self._solve, OdeBatches)
        return self._solve.engine

    def batch(
        self, names: Sequence[str], values: Floats, generator: np.random.Generator | None = None
    ) -> Solved:
        """For each row of `values`, the formulas at each point; NaN where the simulation failed."""
        self._parameters[:] = self._nominal
        solved = self._solve(np.array([self._slot[name] for name in names], np.int64), values, generator)
        formulas = self._readout.formulas(solved.values)
        if solved.cause:
            formulas[solved.failed] = np.nan
        return Solved(formulas, solved.failed, solved.cause, solved.clipped)

    def __call__(
        self, parameters: Mapping[str, float], generator: np.random.Generator | None = None
    ) -> Floats:
        """A row for each time of each experiment, and a column for each formula."""
        self._problem.check_values(parameters)
        solved = self.batch(list(parameters), np.array([list(parameters.values())], float), generator)
        if solved.cause:
            raise SolveError(solved.cause)
        return solved.values[0]
