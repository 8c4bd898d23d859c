"""Which measurements go in which panel of the figures of a fit."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from dynspec.engines.native import Floats, Ints
from dynspec.methods.shared.drawing import COLOURS, MOST_PAGES, MOST_PANELS, even_parts
from dynspec.problem import Expr, Problem
from dynspec.problem.expressions import ZERO, names_in
from dynspec.problem.grouping import rows_by
from dynspec.problem.written import current_values

_COURSES_PER_PANEL = 5
_SNAPSHOTS_PER_PANEL = 24


@dataclass(frozen=True, eq=False)
class Series:
    """The measurements of one observable in one experiment that one curve passes through."""

    experiment: str
    observable: str
    overrides: tuple[Expr, ...]
    rows: Ints


@dataclass(frozen=True)
class Panel:
    observable: str
    series: list[Series]
    is_course: bool  # against time; otherwise each series has one time, and they stand side by side


def arrange(problem: Problem, residuals: Floats) -> tuple[list[Panel], int]:
    """The panels to draw, and how many were left out: if there are too many, those that fit best."""
    groups: dict[tuple[str, bool], list[Series]] = defaultdict(list)
    for series in _series(problem):
        groups[series.observable, np.unique(problem.measurements.time[series.rows]).size > 1].append(series)
    most = MOST_PAGES * MOST_PANELS
    for courses in (_COURSES_PER_PANEL, len(COLOURS)):
        panels = [
            Panel(observable, list(part), is_course)
            for (observable, is_course), group in groups.items()
            for part in even_parts(group, courses if is_course else _SNAPSHOTS_PER_PANEL)
        ]
        if len(panels) <= most:
            return panels, 0
    misfits = [np.mean(np.concatenate([residuals[s.rows] for s in panel.series]) ** 2) for panel in panels]
    return [panels[index] for index in sorted(np.argsort(misfits)[-most:])], len(panels) - most


def varied_setting(problem: Problem, series: list[Series]) -> tuple[str, list[float]] | None:
    """The one setting in which the experiments differ, and its values, as in a dose-response curve."""
    settings = [
        {(period.start, name): value for period in periods for name, value in period.changes.items()}
        for periods in (problem.experiments[each.experiment].periods for each in series)
    ]
    varied = [key for key in set().union(*settings) if len({each.get(key) for each in settings}) > 1]
    values = [each.get(varied[0]) for each in settings] if len(varied) == 1 else []
    numbers = [float(value) for value in values if value is not None and value.is_number]
    if len(set(numbers)) != len(series):
        return None
    return current_values(problem).get(varied[0][1], varied[0][1]), numbers


def _series(problem: Problem) -> list[Series]:
    data, found = problem.measurements, []
    for name, rows in rows_by(data.observable).items():
        observable = problem.observables[name]
        used = names_in(observable.formula)
        # What a row fills in for the noise alone does not move the curve.
        matters = [placeholder in used for placeholder in observable.placeholders]
        shapes = (
            tuple(each if kept else ZERO for each, kept in zip(overrides, matters, strict=True))
            for overrides in data.overrides[rows]
        )
        keys = zip(data.experiment[rows], shapes, np.isinf(data.time[rows]), strict=True)
        found += [Series(key[0], name, key[1], rows[within]) for key, within in rows_by(keys).items()]
    return found
