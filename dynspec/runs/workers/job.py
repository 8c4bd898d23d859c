"""A stage's work, in the form in which it travels, and what every kind of worker does with it."""

import io
import json
import pickle
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import sympy
from sympy.core.function import Application
from sympy.core.operations import AssocOp
from sympy.core.relational import Relational
from threadpoolctl import threadpool_limits

from dynspec.methods.base import UnitResult
from dynspec.problem import limits
from dynspec.problem.recursion import make_room

Deliver = Callable[[int, str], None]  # takes a unit and its result as JSON, from any thread
_resident = threading.local()  # a worker's current job: the threads of a Dask worker must not share one


@dataclass(frozen=True)
class Job:
    work: Callable[[Any, int, np.random.Generator], UnitResult]
    shared: Any
    seed: int
    stream: int  # sets this task's and stage's random numbers apart from all others

    def perform(self, unit: int) -> str:
        generator = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(self.stream, unit)))
        return json.dumps(self.work(self.shared, unit, generator), default=lambda array: array.tolist())

    def packed(self) -> bytes:
        stream = io.BytesIO()
        _ExactPickler(stream).dump(self)
        return stream.getvalue()


class Workers(Protocol):
    @property
    def description(self) -> str: ...

    def run(self, job: Job, units: Sequence[int], deliver: Deliver) -> None:
        """Returns once every unit has been delivered."""

    def close(self) -> None: ...


def receive(token: str, packed: bytes) -> None:
    """In a worker: make a job the current one, unless it is already."""
    if getattr(_resident, "token", None) != token:
        make_room(limits.EXPANDED_DEPTH)  # its formulas were measured in another process
        _resident.job, _resident.token = pickle.loads(packed), token
        threadpool_limits(1)


def perform_received(unit: int) -> str:
    job: Job = _resident.job
    return job.perform(unit)


def stop_simulators() -> None:
    """The idle processes of the user's own simulators, if this process has started any."""
    if supervisor := sys.modules.get("dynspec.engines.external.process"):
        supervisor.stop_idle()


class _ExactPickler(pickle.Pickler):
    """SymPy would simplify a formula as it unpickles it, and a worker would then round differently."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, AssocOp | sympy.Pow | Application | Relational):
            return _unevaluated, (type(value), value.args)
        return NotImplemented


def _unevaluated(kind: Any, arguments: tuple[Any, ...]) -> Any:
    return kind(*arguments, evaluate=False)
