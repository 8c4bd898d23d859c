"""Time courses as one table of rows, and fixed-step solves of many stretches of it at once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dynspec.engines.native import Floats, Ints
from dynspec.methods.discover.series import Series, Trajectory
from dynspec.problem import Problem

HORIZON = 60  # rows; a longer solve would judge a chaotic model by luck

Array = Any  # of NumPy or, in tests, of torch
Rate = Callable[[Array, Array], Array]  # of the states [..., state] and the settings [..., setting]
Settings = Callable[[str, Floats], Floats]  # what holds in an experiment at these times


class Stretches(NamedTuple):
    """Solves to make side by side. Shorter ones are padded with steps of no length."""

    start: Array  # [..., solve, state]
    steps: Array  # [step, solve, 1]
    settings: Array  # [3, step, solve, setting]: at the start, middle and end of each step; the last is time
    targets: Array  # [step, solve, state]: what was measured after each step, or NaN


@dataclass(frozen=True, eq=False)
class Rows:
    """Pieces, one after another. Within one, time rises and no dose interrupts the states."""

    times: Floats
    values: Floats  # [row, state]; NaN: not measured
    filled: Floats  # the same, with the gaps interpolated
    settings: Floats  # [row, setting]: what holds until the next row
    following: Ints  # how many rows of its piece come after each

    @classmethod
    def of(cls, series: Series, problem: Problem, settings: Settings) -> "Rows":
        pieces = []
        for trajectory in series.trajectories:
            for times, values in _pieces(trajectory, problem):
                known = np.isfinite(values).T
                filled = [
                    np.interp(times, times[ok], each[ok]) for each, ok in zip(values.T, known, strict=True)
                ]
                middles = (times + np.append(times[1:], times[-1])) / 2
                holding = settings(trajectory.experiment, middles)
                pieces.append((times, values, np.transpose(filled), holding, np.arange(len(times))[::-1]))
        if not pieces:
            empty = np.empty((0, len(series.states)))
            return cls(np.empty(0), empty, empty, empty, np.empty(0, np.int64))
        return cls(*map(np.concatenate, zip(*pieces, strict=True)))

    def __len__(self) -> int:
        return len(self.times)

    @cached_property
    def steps(self) -> Floats:
        """To the next row; 0 at the end of a piece."""
        return np.where(self.following > 0, np.roll(self.times, -1) - self.times, 0.0)

    @cached_property
    def firsts(self) -> Ints:
        return np.flatnonzero(np.roll(self.following, 1) == 0)

    @cached_property
    def spreads(self) -> Floats:
        """The sd of each state, or else its size."""
        spread, size = self.filled.std(axis=0), np.abs(self.filled).max(axis=0)
        return np.where(spread > 1e-9 * size, spread, np.where(size > 0, size, 1.0))

    @property
    def timed_settings(self) -> Floats:
        return np.column_stack([self.settings, self.times])

    def window_starts(self, window: int) -> Ints:
        """A piece that is shorter than the window is one window."""
        return np.union1d(np.flatnonzero(self.following >= window - 1), self.firsts)

    def whole_starts(self, most: int) -> Ints:
        """The first row of each piece, and one after each `HORIZON`; at most `most`, evenly spread."""
        starts = np.concatenate([np.arange(at, at + self.following[at], HORIZON) for at in self.firsts])
        return starts[np.linspace(0, len(starts) - 1, min(most, len(starts))).round().astype(int)]

    def stretches(self, starts: Ints, length: int, substeps: int) -> Stretches:
        """From each row in `starts`, over `length` intervals, or as many as there are."""
        lengths = np.minimum(length, self.following[starts])
        interval, part = np.divmod(np.arange(lengths.max() * substeps)[:, None], substeps)
        is_within = interval < lengths
        row = starts + interval * is_within
        steps = self.steps[row] * is_within / substeps
        settings = np.empty((3, *row.shape, self.settings.shape[1] + 1))
        settings[..., :-1] = self.settings[row]
        for stage, share in enumerate((0.0, 0.5, 1.0)):
            settings[stage, ..., -1] = self.times[row] + (part + share) * steps
        is_measured = is_within & (part == substeps - 1)
        targets = np.where(is_measured[..., None], self.values[row + is_within], np.nan)
        return Stretches(self.filled[starts], steps[..., None], settings, targets)


def runge_kutta(rate: Rate, x: Array, step: Array, settings: Sequence[Array]) -> Array:
    """One step of the classical fourth-order method."""
    half = step / 2
    k1 = rate(x, settings[0])
    k2 = rate(x + half * k1, settings[1])
    k3 = rate(x + half * k2, settings[1])
    k4 = rate(x + step * k3, settings[2])
    return x + step / 6 * (k1 + k4 + 2 * (k2 + k3))


def march(rate: Rate, stretches: Stretches) -> list[Array]:
    """The states at the start, and after each step."""
    states = [stretches.start]
    for step, *settings in zip(stretches.steps, *stretches.settings, strict=True):
        states.append(runge_kutta(rate, states[-1], step, settings))
    return states


def _pieces(trajectory: Trajectory, problem: Problem) -> Iterator[tuple[Floats, Floats]]:
    """Repeated measurements are averaged. A piece needs two times, and a value of every state."""
    times, row = np.unique(trajectory.times, return_inverse=True)
    sums, counts = np.zeros((2, len(times), trajectory.values.shape[1]))
    np.add.at(sums, row, np.nan_to_num(trajectory.values))
    np.add.at(counts, row, np.isfinite(trajectory.values))
    values = sums / np.where(counts > 0, counts, np.nan)
    later = problem.experiments[trajectory.experiment].periods[1:]
    doses = [period.start for period in later if not period.changes.keys().isdisjoint(problem.model.states)]
    for part in np.split(np.arange(len(times)), np.searchsorted(times, doses)):
        if len(part) > 1 and np.isfinite(values[part]).any(axis=0).all():
            yield times[part], values[part]
