"""The contract between a method and whatever runs it. Importing this loads nothing heavy."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np

from dynspec.formats.files import Content
from dynspec.methods.posterior.draws import Draws
from dynspec.problem import Problem

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

Shared = TypeVar("Shared")
UnitResult = dict[str, Any]  # JSON's types, with inf and NaN allowed: it is what a checkpoint stores
Keys = tuple[str | int, ...]  # a path within a task's options; empty for the task as a whole
Flaw = tuple[Keys, str, str]  # where, the message and the remedy
Flaws = Iterator[Flaw]


class Executor(Protocol):
    def map(
        self,
        stage: str,
        work: Callable[[Shared, int, np.random.Generator], UnitResult],
        shared: Shared,
        units: Iterable[int],
    ) -> list[UnitResult]:
        """`work(shared, unit, generator)` for each unit, in order, with progress shown under the name `stage`.

        `work` is a module-level function. `shared` is pickled once per worker, and kept there between units.
        The generator depends only on the seed, the task, the stage and the unit, and so must the result.
        A unit that has finished before, in this run or in the one that it resumes, is not run again.
        """

    def in_steps(self, stage: str, total: int) -> AbstractContextManager[None]:
        """Within it, calls of `map` for this stage show as one, of `total` units, where progress is shown at all."""
        return nullcontext()


@dataclass(frozen=True)
class Serial(Executor):
    """For work that is itself part of a unit, or of a figure. It has no checkpoints."""

    generator: np.random.Generator

    def map(
        self, stage: str, work: Callable[..., UnitResult], shared: Any, units: Iterable[int]
    ) -> list[UnitResult]:
        return [work(shared, unit, self.generator) for unit in units]


def draw_seed(executor: Executor) -> int:
    """For random numbers that a task draws itself, outside its units of work."""
    return executor.map("preparing", _seed, None, [0])[0]["seed"]


def _seed(_: None, __: int, generator: np.random.Generator) -> UnitResult:
    return {"seed": int(generator.integers(2**53))}


@dataclass(frozen=True)
class Plot:
    caption: str
    draw: Callable[[], "Figure"]


@dataclass(frozen=True)
class Outcome:
    """What a task found. Keys of `tables` and `plots` become file names."""

    fields: Mapping[str, Any]  # its entry in result.json, described by the method's result model
    answer: Sequence[str]  # sentences in plain words
    doubts: Sequence[str] = ()  # whatever should make the reader doubt the answer
    tables: Mapping[str, "pandas.DataFrame"] = field(
        default_factory=dict
    )  # the first is shown in the terminal
    plots: Mapping[str, Plot] = field(default_factory=dict)
    choices: Mapping[str, str] = field(default_factory=dict)  # each automatic choice, with its reason
    problem: Problem | None = None  # what later tasks work on, if it differs: a fit sets the nominal values
    draws: Draws | None = None  # stored as NetCDF
    files: Mapping[str, Content | Path] = field(default_factory=dict)  # further files, by relative path
    state: Any = None  # whatever else later tasks build on; it is not stored
    others: Mapping[str, "Outcome"] = field(
        default_factory=dict
    )  # of the tasks that it ran or replaced, by kind


@dataclass(frozen=True)
class Context:
    problem: Problem
    executor: Executor
    earlier: Mapping[str, Outcome]  # the latest outcome of each kind of task on this model, oldest first
    prepared: Any = None  # see `Method.prepare`


@dataclass(frozen=True)
class Method:
    """A line of `dynspec.methods.METHODS`."""

    options: type[Any]  # a `shared.options.Options`
    result: type[Any]  # a `formats.sections.Described` of `Outcome.fields`
    run: str  # "module:function", of (options, Context) -> Outcome; imported when first needed
    flaws: Callable[[Any, Problem], Iterable[Flaw]]
    extendable: tuple[str, ...] = ()  # options that may change on resuming, as finished units stay valid
    completes: bool = False  # it takes a model with an `unknown`, and returns a problem without
    # "module:function", of (options, their Node, formats.origin.Origin), for a task that names files. It is
    # called as the spec is loaded. What it returns becomes `Context.prepared`, and its checkpoints depend on it.
    prepare: str = ""
