"""The cells of a problem: which can be fitted, and the problem of each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from dynspec.formats.cells.base import label_text
from dynspec.methods.cell_chain.options import CellChainOptions
from dynspec.methods.shared import splits
from dynspec.problem import Experiment, Measurements, Parameter, Problem
from dynspec.problem.expressions import symbol
from dynspec.problem.grouping import rows_by

_FEWEST_VALUES = 3
_GAPPY = 0.8  # of the usual number of values


@dataclass(frozen=True)
class Population:
    data: dict[str, Measurements]  # of the cells that can be fitted or predicted
    held_out: list[str]  # those of them that have no training rows
    left_out: dict[str, str]  # the others, and why
    gappy: list[str]

    @property
    def to_fit(self) -> list[str]:
        held_out = set(self.held_out)
        return [cell for cell in self.data if cell not in held_out]


def screen(problem: Problem, options: CellChainOptions) -> Population:
    whole, training = _by_cell(problem.measurements), _by_cell(splits.training(problem).measurements)
    cells = {cell: training.get(cell, rows) for cell, rows in whole.items()}
    named = map(label_text, problem.measurements.named_cells)
    left_out = {cell: "no values" for cell in named if cell and cell not in cells}
    latest = _latest_starts(cells, options)
    left_out |= {cell: why for cell, rows in cells.items() if (why := _flaw(rows, options, latest))}
    data = {cell: rows for cell, rows in cells.items() if cell not in left_out}
    usual = np.median([len(rows) for rows in cells.values()])
    gappy = [cell for cell, rows in data.items() if len(rows) < _GAPPY * usual]
    return Population(data, [cell for cell in data if cell not in training], left_out, gappy)


def _by_cell(data: Measurements) -> dict[str, Measurements]:
    names = {label: label_text(label) for label in set(data.labels["cell"])}
    groups, unlabelled = rows_by(map(names.__getitem__, data.labels["cell"])), replace(data, labels={})
    return {cell: unlabelled.select(rows) for cell, rows in groups.items()}


def _latest_starts(
    cells: Mapping[str, Measurements], options: CellChainOptions
) -> dict[tuple[str, str], float]:
    """By experiment and observable: when most cells have their second value. A first one must come sooner."""
    seconds: dict[tuple[str, str], list[float]] = {}
    for rows in cells.values() if options.initial else ():
        for key, chosen in rows_by(zip(rows.experiment, rows.observable, strict=True)).items():
            times = np.unique(rows.time[chosen])
            seconds.setdefault(key, []).append(times[1] if len(times) > 1 else np.inf)
    return {key: float(np.median(times)) for key, times in seconds.items()}


def _flaw(rows: Measurements, options: CellChainOptions, latest: Mapping[tuple[str, str], float]) -> str:
    if len(rows) < _FEWEST_VALUES:
        return f"fewer than {_FEWEST_VALUES} values"
    if all(np.ptp(rows.value[chosen]) == 0 for chosen in rows_by(rows.observable).values()):
        return "a flat trace"
    if responders := options.responders:
        counts = rows.observable == (responders.observable or rows.observable[0])
        if not (rows.value[counts] >= responders.peak).any():
            return f"a peak below {responders.peak:g}"
    for experiment in dict.fromkeys(rows.experiment):
        for observable in options.initial.values():
            first = _first(rows, experiment, observable)
            if not len(first) or first.time[0] >= latest[experiment, observable] or first.censoring.any():
                return f"no value of '{observable}' at the start"
    return ""


def _first(rows: Measurements, experiment: str, observable: str) -> Measurements:
    chosen = (rows.experiment == experiment) & (rows.observable == observable)
    return rows.select(chosen & (rows.time == rows.time[chosen].min(initial=np.inf)))


def problem_of(problem: Problem, rows: Measurements, initial: Mapping[str, str]) -> Problem:
    """One cell's. Its initial values are fixed parameters, so that all cells share their compiled code."""
    parameters, experiments = dict(problem.parameters), dict(problem.experiments)
    for number, name in enumerate(dict.fromkeys(rows.experiment) if initial else ()):
        own = {state: f"{state}#{number}" for state in initial}
        for state, observable in initial.items():
            parameters[own[state]] = Parameter(float(_first(rows, name, observable).value.mean()))
        periods = list(experiments[name].periods)
        at = next((index for index, period in enumerate(periods) if period.start > -np.inf), 0)
        changes = {**periods[at].changes, **{state: symbol(each) for state, each in own.items()}}
        periods[at] = replace(periods[at], changes=changes)
        experiments[name] = Experiment(tuple(periods))
    return replace(problem, parameters=parameters, experiments=experiments, measurements=rows)
