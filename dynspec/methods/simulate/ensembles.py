"""Many trajectories of a random model, in units of work, for every setting that a task asks for."""

from dataclasses import dataclass, replace

import numpy as np
import pandas

from dynspec.methods.base import Executor, UnitResult
from dynspec.methods.forward.paths import Paths
from dynspec.methods.forward.trajectories import Trajectories
from dynspec.methods.shared.packing import packed, unpacked
from dynspec.methods.simulate.options import SimulateOptions
from dynspec.methods.simulate.scans import Setting, joined, settings_of, simulated
from dynspec.problem import Problem

_UNIT = 128  # trajectories


@dataclass(frozen=True)
class Ensemble:
    bands: pandas.DataFrame
    trajectories: pandas.DataFrame
    clipped: int


@dataclass(frozen=True)
class _Work:
    solver: Trajectories
    options: SimulateOptions
    units: list[tuple[Setting, int]]  # each with its number of trajectories


def ensemble(problem: Problem, options: SimulateOptions, count: int, executor: Executor) -> Ensemble:
    settings = settings_of(problem, options)
    sizes = [min(_UNIT, count - first) for first in range(0, count, _UNIT)]
    work = _Work(Trajectories(problem), options, [(setting, size) for setting in settings for size in sizes])
    results, found = iter(executor.map("trajectories", _simulate, work, range(len(work.units)))), []
    for setting in settings:
        parts = [_paths(next(results), setting) for _ in sizes]
        values = np.concatenate([part.values for part in parts])
        found.append(replace(parts[0], values=values, clipped=sum(part.clipped for part in parts)))
    return Ensemble(
        joined(settings, [each.bands() for each in found]),
        joined(settings, [each.frame(numbered=True) for each in found]),
        sum(each.clipped for each in found),
    )


def _simulate(work: _Work, unit: int, generator: np.random.Generator) -> UnitResult:
    setting, count = work.units[unit]
    paths = simulated(work.solver, work.options, setting, count, generator)
    return {"values": packed(paths.values), "columns": list(paths.columns), "clipped": paths.clipped}


def _paths(result: UnitResult, setting: Setting) -> Paths:
    values = unpacked(result["values"])
    return Paths(values, pandas.Index(result["columns"]), tuple(setting.experiments), result["clipped"])
