"""The figures of predictions: a panel for each variable in each experiment."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dynspec.methods.base import Plot
from dynspec.methods.predict.bands import Band
from dynspec.methods.shared.drawing import (
    COLOURS,
    LIMIT_CAPTION,
    MOST_PAGES,
    MOST_PANELS,
    ROOM_FOR_NAMES,
    add_legend,
    draw_band,
    draw_points,
    follow_relative_noise,
    name_panel,
    name_ticks,
    paged,
    panels,
)
from dynspec.methods.shared.wording import moment, percent
from dynspec.problem import Problem
from dynspec.problem.grouping import rows_by

_SIDE_BY_SIDE, _FEW_TIMES = 16, 8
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
    shown = every[: MOST_PAGES * MOST_PANELS]
    caption = f"The median and the {percent(level)} band of each prediction."
    if any(each.series.is_measurable for each in bands):
        caption += " The light band is for a new measurement."
    if any(each.series.rows for each in bands):
        caption += " Points are the data."
    if any(problem.measurements.censoring[list(each.series.rows)].any() for each in bands):
        caption += LIMIT_CAPTION
    if len(every) > len(shown):
        caption += f" {len(every) - len(shown):,} more panels are not drawn."
    return paged("predictions", caption, partial(draw_predictions, problem), shown)


def draw_predictions(problem: Problem, page: Sequence[Panel]) -> Figure:
    is_course = [len(panel[0].series.times) > 1 for panel in page]
    figure, axes = panels(len(page)) if all(is_course) else panels(len(page), ROOM_FOR_NAMES)
    for panel, on, course in zip(page, axes, is_course, strict=True):
        (_draw_course if course else _draw_snapshots)(problem, panel, on)
    for places in rows_by(panel[0].series.variable for panel in page).values():
        series = [band.series for place in places for band in page[place]]
        observable = problem.observables[series[0].observable]
        values = problem.measurements.value[[row for each in series for row in each.rows]]
        for place in places:
            follow_relative_noise(axes[place], observable, values)
        _share_range([axes[place] for place in places])
    if labelled := [on for panel, on in zip(page, axes, strict=True) if panel[0].series.is_measurable]:
        add_legend(labelled[0])
    return figure


def _share_range(group: Sequence[Any]) -> None:
    """So that experiments can be compared, unless one of them would be flattened."""
    limits = np.array([on.get_ylim() for on in group])
    heights = np.log(limits) if group[0].get_yscale() == "log" else limits
    if np.ptp(heights) <= _MOST_FLATTENING * np.ptp(heights, axis=1).min():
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
            draw_band(on, times[finite], *limits, COLOURS[0], opacity, label=label)
        on.plot(times[finite], band.columns["median"][finite], color=COLOURS[6], linewidth=1.2)
    if not is_smooth.all():
        columns = {name: column[~is_smooth] for name, column in band.columns.items()}
        _draw_bars(on, places[~is_smooth], columns, labelled=not is_smooth.any())
    measured = problem.measurements.time[list(series.rows)]
    within = (measured >= first) & ((measured <= last) | (measured == times[-1]))
    rows = np.array(series.rows, int)[within]
    draw_points(on, np.minimum(measured[within], steady), problem.measurements, rows, "black")
    (axis,) = problem.model.axes_of([problem.observables[series.observable].formula])
    title = series.variable + (f", {series.experiment}" if len(problem.experiments) > 1 else "")
    name_panel(on, title, axis if finite.all() else f"{axis} (steady state at the right)")


def _draw_snapshots(problem: Problem, panel: Panel, on: Any) -> None:
    time = panel[0].series.times[0]
    columns = {name: np.array([each.columns[name][0] for each in panel]) for name in panel[0].columns}
    _draw_bars(on, np.arange(len(panel)), columns, labelled=True)
    for place, band in enumerate(panel):
        rows = np.array([row for row in band.series.rows if problem.measurements.time[row] == time], int)
        draw_points(on, np.full(len(rows), place), problem.measurements, rows, "black")
    name_ticks(on, [each.series.experiment for each in panel])
    name_panel(on, f"{panel[0].series.variable} at {moment(time)}", "")


def _draw_bars(on: Any, places: Any, columns: dict[str, Any], labelled: bool) -> None:
    for low, high, opacity, label in _LAYERS:
        style = {"color": COLOURS[0], "alpha": opacity, "linewidth": 8, "label": label if labelled else None}
        on.vlines(places, columns[low], columns[high], **style)
    on.plot(places, columns["median"], "_", color=COLOURS[6], ms=12, mew=1.4)
