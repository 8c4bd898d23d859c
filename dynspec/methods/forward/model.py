"""The forward model on which `abc` and `predict` stand: many sets of parameter values in, predictions out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynspec.engines.native import Floats
from dynspec.methods.forward.predictions import PARTS, Predictor
from dynspec.problem import Measurements, Problem

_CHUNK = 1 << 16  # predictions; what lies between the solver and the result then stays in the cache
_FEWEST_PARTICLES = 64  # in a chunk, to keep the vector lanes of a stochastic simulation busy


@dataclass(frozen=True)
class Simulated:
    parts: Floats  # [particle, row, (the observable's value, its noise's two arguments)]; NaN if it failed
    failed: NDArray[np.bool_]  # [particle]
    cause: str = ""  # why the first of them failed
    clipped: int = 0  # Langevin trajectories that were held at 0: see `paths.clipping_doubt`
    trajectories: int = 0  # of all particles


class ForwardModel:
    """Predictions, without measurement noise, for `rows`: by default the problem's measurements.

    In a stochastic model, rows of different experiments, or with different `replicate` or `cell` labels,
    lie on independent trajectories. It can be pickled, and compiles itself when it is first called.
    """

    def __init__(
        self, problem: Problem, rows: Measurements | None = None, allows_undefined: bool = False
    ) -> None:
        self.problem, self.allows_undefined = problem, allows_undefined
        self.rows = problem.measurements if rows is None else rows
        self.names = list(problem.estimated)

    def __reduce__(self) -> tuple[Any, ...]:
        return ForwardModel, (self.problem, self.rows, self.allows_undefined)

    def __call__(self, values: Floats, generator: np.random.Generator) -> Simulated:
        """`values[particle, estimated parameter]`, in natural units.

        A particle fails if its simulation does, or if an observable's value is not finite, unless it
        `allows_undefined`. Particles take their seeds from `generator` in turn, so one call gives the same as
        several on parts of `values`.
        """
        parts, failed = np.empty((len(values), len(self.rows), PARTS)), np.zeros(len(values), bool)
        cause, clipped, size = "", 0, max(_CHUNK // max(len(self.rows), 1), _FEWEST_PARTICLES)
        for first in range(0, len(values) if len(self.rows) else 0, size):
            chunk = slice(first, first + size)
            solved = self._predictor(self.names, values[chunk], generator)
            parts[chunk], failed[chunk] = solved.values, solved.failed
            clipped += solved.clipped
            if not self.allows_undefined:
                failed[chunk] |= ~np.isfinite(solved.values[..., 0]).all(axis=1)
            if not cause and failed[chunk].any():
                index = failed[chunk].argmax()
                cause = solved.cause if solved.failed[index] else self._undefined(solved.values[index, :, 0])
        parts[failed] = np.nan
        trajectories = len(values) * self._predictor.trajectories if parts.size else 0
        return Simulated(parts, failed, cause, clipped, trajectories)

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.problem, self.rows, for_search=True)

    def _undefined(self, values: Floats) -> str:
        row, rows = np.isfinite(values).argmin(), self.rows
        return (
            f"the observable '{rows.observable[row]}' is {values[row]} at time {rows.time[row]:g} "
            f"of experiment '{rows.experiment[row]}'"
        )
