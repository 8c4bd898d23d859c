"""The measurements of the states, as arrays."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dynspec.problem import Measurements, Observable, Problem
from dynspec.problem.errors import bad_input, listing
from dynspec.problem.expressions import number, substitute, symbol
from dynspec.problem.grouping import rows_by
from dynspec.problem.noise import families

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Trajectory:
    """One replicate of one experiment. A time has several rows if it was measured several times."""

    experiment: str
    replicate: str
    times: Floats  # never decreasing
    values: Floats  # [row, state]; NaN: not measured
    sds: Floats  # likewise; NaN: not known
    splits: NDArray[np.str_]  # of each row: train, validation or test

    def select(self, rows: NDArray[np.bool_]) -> "Trajectory":
        return replace(
            self,
            times=self.times[rows],
            values=self.values[rows],
            sds=self.sds[rows],
            splits=self.splits[rows],
        )


@dataclass(frozen=True, eq=False)
class Series:
    states: tuple[str, ...]  # all of the model's, measured or not
    trajectories: tuple[Trajectory, ...]
    notes: tuple[str, ...] = ()  # sentences about measurements that discovery cannot use

    @classmethod
    def of(cls, problem: Problem) -> "Series":
        """Raises `SpecError` if no state is measured directly."""
        states, data = tuple(problem.model.states), problem.measurements
        columns = {
            name: states.index(each.formula.name)
            for name, each in problem.observables.items()
            if each.formula.is_Symbol and each.formula.name in states
        }
        column = np.array([columns.get(name, -1) for name in data.observable], int)
        is_plain = np.isfinite(data.time) & (data.censoring == 0)
        usable = (column >= 0) & is_plain
        if not usable.any():
            remedy = f"Give a table with 'time' and columns named like the states: {listing(states)}."
            raise bad_input("discovery needs time courses of the states themselves", remedy=remedy)
        notes = []
        if indirect := sorted(set(data.observable[column < 0])):
            notes.append(f"Discovery uses measured states only, and so left out {listing(indirect)}.")
        if count := int(np.sum((column >= 0) & ~is_plain)):
            notes.append(f"Discovery left out {count} values that are censored or at steady state.")
        data = data.select(usable)
        return cls(states, tuple(_trajectories(problem, data, column[usable])), tuple(notes))

    def only(self, split: str) -> "Series":
        """The rows of one split, without the trajectories that have none."""
        parts = (each.select(each.splits == split) for each in self.trajectories)
        return replace(self, trajectories=tuple(part for part in parts if len(part.times)))

    @cached_property
    def values(self) -> Floats:
        """The rows of all trajectories."""
        return np.concatenate([np.empty((0, len(self.states))), *(each.values for each in self.trajectories)])

    @property
    def typical(self) -> dict[str, float]:
        """The `sizes` of the training rows, by state."""
        return dict(zip(self.states, self.only("train").sizes.tolist(), strict=True))

    @cached_property
    def sizes(self) -> Floats:
        """The root mean square of each state; 1 for one that is never measured, or always zero."""
        counts = np.maximum(np.isfinite(self.values).sum(axis=0), 1)
        sizes = np.sqrt(np.nansum(self.values**2, axis=0) / counts)
        return np.where(sizes > 0, sizes, 1.0)


def _trajectories(problem: Problem, data: Measurements, column: NDArray[np.int64]) -> Iterator[Trajectory]:
    blank = np.full(len(data), "", object)
    splits = np.array([label.lower() or "train" for label in data.labels.get("split", blank)], "U10")
    labels = zip(data.labels.get("replicate", blank), data.labels.get("cell", blank), strict=True)
    names = [f"{replicate} {cell}".strip() for replicate, cell in labels]
    sds = _known_sds(problem, data)
    for (experiment, replicate), rows in rows_by(zip(data.experiment, names, strict=True)).items():
        own = rows[np.lexsort((column[rows], splits[rows], data.time[rows]))]
        time, split, state = data.time[own], splits[own], column[own]
        new_visit = np.append(True, (time[1:] != time[:-1]) | (split[1:] != split[:-1]))
        position = np.arange(len(own))
        repeat = position - np.maximum.accumulate(position * (new_visit | (state != np.roll(state, 1))))
        _, first, row = np.unique(np.cumsum(new_visit) * len(own) + repeat, True, True)
        values, known = np.full((2, len(first), len(problem.model.states)), np.nan)
        values[row, state], known[row, state] = data.value[own], sds[own]
        yield Trajectory(experiment, replicate, time[first], values, known, split[first])


def _known_sds(problem: Problem, data: Measurements) -> Floats:
    sds = np.full(len(data), np.nan)
    for name, observable in problem.observables.items():
        rows = np.flatnonzero(data.observable == name)
        if len(rows) and observable.noise and observable.noise.family is families()["normal"]:
            sds[rows] = _stated_sds(problem, observable, data.overrides[rows])
    return sds


def _stated_sds(problem: Problem, observable: Observable, overrides: NDArray[np.object_]) -> list[float]:
    """NaN, unless the sd is a number, a fixed parameter or a column of numbers."""
    assert observable.noise
    fixed = {name: number(each.value) for name, each in problem.parameters.items() if not each.estimated}
    formula = substitute(observable.noise.arguments[0], fixed)
    slots = [symbol(name) for name in observable.placeholders]
    filled = {row: formula.xreplace(dict(zip(slots, row, strict=True))) for row in set(overrides)}
    numbers = {row: float(value) if value.is_number else np.nan for row, value in filled.items()}
    return [numbers[row] for row in overrides]
