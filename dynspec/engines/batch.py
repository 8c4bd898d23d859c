"""Solve the ODEs for many sets of parameter values, in one compiled loop."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from dynspec.engines import choice
from dynspec.engines.engine import Hooks
from dynspec.engines.native import Entry, Floats, Ints, Struct, compiled, invoke, offset
from dynspec.engines.readout import Readout
from dynspec.engines.table import Table, fill_formulas
from dynspec.problem import SolveError


@dataclass(frozen=True)
class Solved:
    values: Floats  # [set of parameter values, point, ...]
    failed: NDArray[np.bool_]
    cause: str = ""  # of the first failure
    clipped: int = 0  # how many Langevin trajectories took an amount or a rate below 0


class Batch(Struct):
    """Sets of parameter values in; the inputs of a `Readout` out."""

    count: int
    varied: int
    varied_entries: Ints
    values: Floats  # [set, varied]
    points: int
    width: int
    entries: Ints  # [point, width]
    inputs: Floats  # [set, point, width + 1]
    failed: Ints


def batch_of(readout: Readout, varied: Ints, values: Floats) -> Batch:
    if np.ndim(values) != 2 or np.shape(values)[1] != len(varied):
        raise ValueError(f"expected rows of {len(varied)} parameter values, got shape {np.shape(values)}")
    return Batch(
        count=len(values),
        varied=len(varied),
        varied_entries=varied,
        values=values,
        points=len(readout.entries),
        width=readout.entries.shape[1],
        entries=readout.entries,
        inputs=readout.blank(len(values)),
        failed=np.zeros(len(values), np.int64),
    )


@compiled
def take_values(batch: Batch, index: int, table: Table) -> None:
    for k in range(batch.varied):
        table.values[batch.varied_entries[k]] = batch.values[index * batch.varied + k]
    fill_formulas(table)


@compiled
def inputs_at(batch: Batch, index: int, point: int) -> Floats:
    return offset(batch.inputs, (index * batch.points + point) * (batch.width + 1))


class _Job(Struct):
    batch: Batch
    table: Table
    hooks: Hooks
    done: int
    stops_on_failure: int


@Entry
def _solve_batch(job: _Job) -> int:
    batch = job.batch
    while job.done < batch.count:
        index = job.done
        job.done += 1
        take_values(batch, index, job.table)
        if invoke(job.hooks.solve, job.hooks.context):
            batch.failed[index] = 1
            if job.stops_on_failure:
                return 1
        for point in range(batch.points):
            inputs = inputs_at(batch, index, point)
            for k in range(batch.width):
                inputs[k] = job.table.values[batch.entries[point * batch.width + k]]
    return 0


class OdeBatches:
    def __init__(self, readout: Readout, for_search: bool) -> None:
        """A search meets hopeless values, and needs less accuracy than a simulation."""
        protocol = readout.plan.protocol
        options = protocol.problem.solver
        accuracy = choice.accuracy(options, for_search, protocol.relative_states(readout.nodes))
        if for_search:
            accuracy = replace(accuracy, rtol=options.rtol or choice.BATCH_RTOL)
        self.engine = choice.create_engine(readout.plan, options, accuracy)
        self._readout = readout
        self._calls_python = choice.choose_engine(options).value != "jit" or options.threads > 1
        self._job_for = lru_cache(maxsize=1)(self._new_job)  # making one takes as long as a small solve

    def __call__(self, varied: Ints, values: Floats, generator: np.random.Generator | None) -> Solved:
        """The next call may overwrite the values that this one gives."""
        job, cause = self._job_for(tuple(varied.tolist()), np.shape(values)), ""
        batch, job.done, job.stops_on_failure = job.batch, 0, 1
        batch.values[:], batch.failed[:] = values, 0
        while _solve_batch(job):
            error = self.engine.failure()
            if not isinstance(error, SolveError):
                raise error
            cause, job.stops_on_failure = cause or str(error), self._calls_python
        return Solved(batch.inputs, batch.failed.astype(bool), cause)

    def _new_job(self, varied: tuple[int, ...], shape: tuple[int, ...]) -> _Job:
        batch = batch_of(self._readout, np.array(varied, np.int64), np.empty(shape))
        return _Job(batch=batch, table=self._readout.plan.table, hooks=self.engine.hooks)
