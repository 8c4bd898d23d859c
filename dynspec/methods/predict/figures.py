"""The figures of predictions: a panel for each variable in each experiment."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dynspec.methods.base import Plot
from dynspec.methods.predict.bands import Band
from dynspec.methods.shared.drawing import COLOURS, MOST_PANELS, add_legend, literal, name_panel, panels
from dynspec.methods.shared.wording import percent
from dynspec.problem import Problem

_MOST_PAGES, _SIDE_BY_SIDE, _FEW_TIMES, _MOST_POINTS = 4, 16, 8, 2000
_MOST_FLATTENING = 10
_LAYERS = (("measured_low", "measured_high", 0.2, "a new measurement"), ("low", "high", 0.5, "the model"))
Panel = Sequence[Band]  # one course in time, or experiments side by side at a single time


def plots(problem: Problem, bands: Sequence[Band], level: float) -> dict[str, Plot]:
    by_variable: dict[str, list[Band]] = {}
    for band in bands:
        by_variable.setdefault(band.series.variable, []).append(band)
    every: list[Panel] = []
    for group in by_variable.values():
        size = _SIDE_BY_SIDE if len(group[0].series.times) == 1 else 1
        every += [group[first : first + size] for first in range(0, len(group), size)]
    shown = every[: _MOST_PAGES * MOST_PANELS]
    caption = f"The median and the {percent(level)} band of each prediction."
    if any(each.series.is_measurable for each in bands):
        caption += " The light band is for a new measurement."
    if any(each.series.rows for each in bands):
        caption += " Points are the data."
    if len(every) > len(shown):
        caption += f" {len(every) - len(shown):,} more panels are not drawn."
    return {
        "predictions" + (f"_{number}" if number > 1 else ""): Plot(
            caption, partial(draw_predictions, problem, shown[first : first + MOST_PANELS])
        )
        for number, first in enumerate(range(0, len(shown), MOST_PANELS), 1)
    }


def draw_predictions(problem: Problem, page: Sequence[Panel]) -> Figure:
    is_course = [len(panel[0].series.times) > 1 for panel in page]
    figure, axes = panels(len(page)) if all(is_course) else panels(len(page), 1.0)
    for panel, on, course in zip(page, axes, is_course, strict=True):
        (_draw_course if course else _draw_snapshots)(problem, panel, on)
    alike: dict[str, list[Any]] = {}
    for panel, on in zip(page, axes, strict=True):
        alike.setdefault(panel[0].series.variable, []).append(on)
    for group in alike.values():
        _share_range(group)
    if labelled := [on for panel, on in zip(page, axes, strict=True) if panel[0].series.is_measurable]:
        add_legend(labelled[0])
    return figure


def _share_range(group: Sequence[Any]) -> None:
    """So that experiments can be compared, unless one of them would be flattened."""
    limits = np.array([on.get_ylim() for on in group])
    if np.ptp(limits) <= _MOST_FLATTENING * np.ptp(limits, axis=1).min():
        for on in group:
            on.set_ylim(limits.min(), limits.max())


def _draw_course(problem: Problem, panel: Panel, on: Any) -> None:
    (band,) = panel
    series, times = band.series, band.series.times
    finite = np.isfinite(times)
    first, last = times[0], times[finite][-1]
    steady = last + 0.1 * ((last - first) or 1.0)
    places, is_smooth = np.where(finite, times, steady), finite & (finite.sum() > _FEW_TIMES)
    if is_smooth.any():
        for low, high, opacity, label in _LAYERS:
            limits = band.columns[low][finite], band.columns[high][finite]
            on.fill_between(times[finite], *limits, color=COLOURS[0], alpha=opacity, linewidth=0, label=label)
        on.plot(times[finite], band.columns["median"][finite], color=COLOURS[6], linewidth=1.2)
    if not is_smooth.all():
        columns = {name: column[~is_smooth] for name, column in band.columns.items()}
        _draw_bars(on, places[~is_smooth], columns, labelled=not is_smooth.any())
    measured = problem.measurements.time[list(series.rows)]
    within = (measured >= first) & ((measured <= last) | (measured == times[-1]))
    _draw_data(problem, on, np.array(series.rows, int)[within], np.minimum(measured[within], steady))
    (axis,) = problem.model.axes_of([problem.observables[series.observable].formula])
    title = series.variable + (f", {series.experiment}" if len(problem.experiments) > 1 else "")
    name_panel(on, title, axis if finite.all() else f"{axis} (steady state at the right)")


def _draw_snapshots(problem: Problem, panel: Panel, on: Any) -> None:
    time = panel[0].series.times[0]
    columns = {name: np.array([each.columns[name][0] for each in panel]) for name in panel[0].columns}
    _draw_bars(on, np.arange(len(panel)), columns, labelled=True)
    for place, band in enumerate(panel):
        rows = np.array([row for row in band.series.rows if problem.measurements.time[row] == time], int)
        _draw_data(problem, on, rows, np.full(len(rows), place))
    style = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if len(panel) > 3 else {}
    on.set_xticks(
        range(len(panel)), [literal(each.series.experiment, 16) for each in panel], fontsize=7, **style
    )
    on.set_xlim(-1, len(panel))
    name_panel(
        on, f"{panel[0].series.variable} at {'steady state' if time == np.inf else f'time {time:g}'}", ""
    )


def _draw_bars(on: Any, places: Any, columns: dict[str, Any], labelled: bool) -> None:
    for low, high, opacity, label in _LAYERS:
        style = {"color": COLOURS[0], "alpha": opacity, "linewidth": 8, "label": label if labelled else None}
        on.vlines(places, columns[low], columns[high], **style)
    on.plot(places, columns["median"], "_", color=COLOURS[6], ms=12, mew=1.4)


def _draw_data(problem: Problem, on: Any, rows: Any, places: Any) -> None:
    data = problem.measurements
    for censoring, marker in ((0, "o"), (-1, "v"), (1, "^")):
        if (chosen := data.censoring[rows] == censoring).any():
            style = {"ms": 3.5 if len(rows) < 200 else 1.5, "mew": 0, "rasterized": len(rows) > _MOST_POINTS}
            on.plot(places[chosen], data.value[rows][chosen], marker, color="black", alpha=0.8, **style)
