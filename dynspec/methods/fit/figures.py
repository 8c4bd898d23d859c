"""The figures of a fit: model against data, residuals, and the waterfall of the starts."""

from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dynspec.engines.native import Floats, Ints
from dynspec.methods.base import Plot
from dynspec.methods.fit.findings import Fit
from dynspec.methods.fit.layout import Panel, Series, arrange, varied_setting
from dynspec.methods.fit.search import SAME_VALUE
from dynspec.methods.forward.predictions import predict, unmeasured
from dynspec.methods.shared.drawing import (
    COLOURS,
    LIMIT_CAPTION,
    MOST_PANELS,
    MUTED,
    ROOM_FOR_NAMES,
    add_legend,
    draw_points,
    follow_relative_noise,
    literal,
    make_logarithmic,
    name_panel,
    name_ticks,
    paged,
    panels,
    point_style,
    whole_ticks,
)
from dynspec.methods.shared.stretches import times_for_doses
from dynspec.methods.shared.wording import moment
from dynspec.problem import Measurements, SolveError
from dynspec.problem.grouping import rows_by

_CURVE_POINTS = 200
_MOST_BARS = 100  # on one curve
_MOST_NAMED = 40  # along an axis


def plots(fit: Fit) -> dict[str, Plot]:
    is_snapshot = fit.problem.model.network is not None  # it has no time courses to draw
    shown, left_out = ([], 0) if is_snapshot else arrange(fit.problem, fit.evaluation.residuals)
    caption = "The measurements (points) and the fitted model (lines)."
    if fit.problem.measurements.censoring.any():
        caption += LIMIT_CAPTION
    if any(_stated_sds(fit, each) is not None for panel in shown if panel.is_course for each in panel.series):
        caption += " A bar reaches one stated sd to each side."
    if left_out:
        caption += f" These are the {len(shown)} panels that fit worst; {left_out} more are not drawn."
    found = paged("fit", caption, partial(draw_fit, fit), shown)
    found["residuals"] = Plot(
        "Measured minus fitted, in units of the noise. With a good model they scatter around 0 without a "
        "pattern, mostly within the grey band.",
        partial(draw_residuals, fit),
    )
    found["waterfall"] = Plot(
        "Where each start ended, best first. A level stretch at the bottom means that the best fit was found "
        "repeatedly; higher steps are local optima.",
        partial(draw_waterfall, fit),
    )
    return found


def draw_fit(fit: Fit, page: list[Panel]) -> Figure:
    figure, axes = (
        panels(len(page)) if all(each.is_course for each in page) else panels(len(page), ROOM_FOR_NAMES)
    )
    curves = _curves(fit, [series for panel in page if panel.is_course for series in panel.series])
    for panel, on in zip(page, axes, strict=True):
        if panel.is_course:
            _draw_courses(fit, panel, on, curves)
        else:
            _draw_snapshots(fit, panel, on)
        _choose_scale(fit, panel, on)
    return figure


def _curves(fit: Fit, courses: list[Series]) -> dict[Series, tuple[Floats, Floats]]:
    problem, measured = fit.problem, fit.problem.measurements.time
    times = []
    for series in courses:
        experiment, last = problem.experiments[series.experiment], measured[series.rows].max()
        changes = np.array(
            [each.start for each in experiment.periods if experiment.start < each.start <= last]
        )
        just_before = np.maximum(changes - 1e-6 * (last - experiment.start), experiment.start)
        smooth = np.linspace(experiment.start, last, _CURVE_POINTS)
        doses = times_for_doses(experiment, last)
        times.append(
            np.unique(np.concatenate([smooth, doses, changes, just_before, measured[series.rows][:1000]]))
        )
    if not courses:
        return {}
    rows = unmeasured(
        [(s.experiment, s.observable, s.overrides, t) for s, t in zip(courses, times, strict=True)]
    )
    try:
        values = np.split(predict(problem, rows)[:, 0], np.cumsum([len(each) for each in times]))
    except SolveError:  # simulations are stricter than likelihoods: join the fitted values instead
        ordered = {series: series.rows[np.argsort(measured[series.rows])] for series in courses}
        return {series: (measured[each], fit.evaluation.simulated[each]) for series, each in ordered.items()}
    return dict(zip(courses, zip(times, values, strict=False), strict=True))


def _draw_courses(fit: Fit, panel: Panel, on: Any, curves: dict[Series, tuple[Floats, Floats]]) -> None:
    labels, data = _labels(panel.series), fit.problem.measurements
    for series, colour, label in zip(panel.series, _colours(fit, panel), labels, strict=False):
        if (sds := _stated_sds(fit, series)) is not None:
            values = data.value[series.rows]
            on.vlines(data.time[series.rows], values - sds, values + sds, colour, linewidth=0.8, alpha=0.6)
        on.plot(*curves[series], color=colour, linewidth=1.4, label=literal(label, 28))
        draw_points(on, data.time[series.rows], data, series.rows, colour)
    title = panel.observable
    if len(labels) > 1:
        add_legend(on)
    elif len(fit.problem.experiments) > 1:
        title += f", {labels[0]}"
    name_panel(on, title, "time")


def _colours(fit: Fit, panel: Panel) -> Sequence[str]:
    """An experiment has one colour in all panels, if there are enough to tell its curves apart."""
    experiments = list(fit.problem.experiments)
    if len(experiments) > len(COLOURS):
        return COLOURS
    own = [COLOURS[experiments.index(series.experiment)] for series in panel.series]
    return own if len(set(own)) == len(own) else COLOURS


def _stated_sds(fit: Fit, series: Series) -> Floats | None:
    """Of normal noise whose sd each row gives as a number."""
    observable, data = fit.problem.observables[series.observable], fit.problem.measurements
    noise, rows = observable.noise, series.rows
    if not noise or noise.family.name != "normal" or len(rows) > _MOST_BARS or data.censoring[rows].any():
        return None
    if (name := str(noise.arguments[0])) not in observable.placeholders:
        return None
    sds = [each[observable.placeholders.index(name)] for each in data.overrides[rows]]
    return np.array(sds, float) if all(each.is_number for each in sds) else None


def _draw_snapshots(fit: Fit, panel: Panel, on: Any) -> None:
    firsts = [series.rows[0] for series in panel.series]
    times, places = fit.problem.measurements.time[firsts], np.arange(len(firsts))
    across, labels = "", _labels(panel.series)
    if varied := varied_setting(fit.problem, panel.series):
        across, doses = varied
        places, labels = np.argsort(np.argsort(doses)), [f"{dose:.3g}" for dose in doses]
    rows = np.concatenate([series.rows for series in panel.series])
    counts = [len(series.rows) for series in panel.series]
    draw_points(on, np.repeat(places, counts), fit.problem.measurements, rows, COLOURS[0])
    on.hlines(fit.evaluation.simulated[firsts], places - 0.4, places + 0.4, color=COLOURS[1], linewidth=1.6)
    name_ticks(on, labels, places)
    when = moment(times[0]) if (times == times[0]).all() else "one time each"
    name_panel(on, f"{panel.observable}, at {when}", across)


def _labels(series: list[Series]) -> list[str]:
    names = _shortened([each.experiment for each in series])
    return [
        name if names.count(name) == 1 else f"{name} ({names[: index + 1].count(name)})"
        for index, name in enumerate(names)
    ]


def _shortened(names: list[str]) -> list[str]:
    """Long names lose the beginning that they share."""
    if len(set(names)) > 1 and max(map(len, names)) > 16:
        same = sum(1 for _ in takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False)))
        shared = names[0][:same].rpartition("_")[0]
        names = [f"…{name[len(shared) :]}" for name in names] if len(shared) > 3 else names
    return names


def _choose_scale(fit: Fit, panel: Panel, on: Any) -> None:
    """Beyond a limit the model may be anywhere, as at 0 before the first dose, so that does not count."""
    data, rows = fit.problem.measurements, np.concatenate([series.rows for series in panel.series])
    values = np.concatenate([data.value[rows], fit.evaluation.simulated[rows[data.censoring[rows] == 0]]])
    follow_relative_noise(on, fit.problem.observables[panel.observable], values)


def draw_residuals(fit: Fit) -> Figure:
    data, residuals = fit.problem.measurements, fit.evaluation.residuals
    exact = np.flatnonzero(data.censoring == 0)
    groups = {name: exact[rows] for name, rows in rows_by(data.observable[exact]).items()}
    if len(groups) >= MOST_PANELS:
        figure, (by_observable, histogram) = panels(2, 1.2)
        places = np.repeat(range(len(groups)), [len(rows) for rows in groups.values()])
        _draw_scatter(by_observable, places, residuals[np.concatenate([*groups.values()])])
        if len(groups) <= _MOST_NAMED:
            name_ticks(by_observable, _shortened([*groups]))
        name_panel(by_observable, "by observable", "", "residual")
    else:
        side_by_side = [_is_one_time_each(data, rows) for rows in groups.values()]
        count = len(groups) + 1
        figure, (*axes, histogram) = panels(count, ROOM_FOR_NAMES) if any(side_by_side) else panels(count)
        for on, (name, rows), is_apart in zip(axes, groups.items(), side_by_side, strict=True):
            if is_apart:
                _draw_by_experiment(on, name, data.experiment[rows], residuals[rows])
            else:
                _draw_against_time(on, name, data.time[rows], residuals[rows])
    finite = residuals[exact][np.isfinite(residuals[exact])]
    if len(finite):
        reach = max(3.5, np.abs(finite).max())
        bins = np.linspace(-reach, reach, int(np.clip(2 * np.sqrt(len(finite)), 10, 50)))
        histogram.stairs(*np.histogram(finite, bins, density=True), fill=True, color=COLOURS[0], alpha=0.7)
        z = np.linspace(-4, 4, 81)
        histogram.plot(z, np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi), color="black", linewidth=1)
    name_panel(histogram, "all, and the standard normal", "residual", "density")
    return figure


def _is_one_time_each(data: Measurements, rows: Ints) -> bool:
    """As in a network or a dose-response curve, whose experiments would fall on top of each other."""
    times = data.time[rows]
    return bool((times == times[0]).all()) and len(set(data.experiment[rows])) > 1


def _draw_by_experiment(on: Any, name: str, experiments: Any, residuals: Floats) -> None:
    """The values of one experiment stand side by side, in the order of their rows."""
    groups, places = rows_by(experiments), np.empty(len(residuals))
    for place, rows in enumerate(groups.values()):
        places[rows] = place + np.linspace(-0.35, 0.35, len(rows) + 2)[1:-1]
    _draw_scatter(on, places, residuals)
    if is_named := len(groups) <= _MOST_NAMED:
        name_ticks(on, _shortened([*groups]))
    name_panel(on, name, "" if is_named else "experiment, by number", "residual")


def _draw_against_time(on: Any, name: str, times: Floats, residuals: Floats) -> None:
    steady = np.isinf(times)
    last = times[~steady].max(initial=0.0)
    _draw_scatter(on, np.where(steady, 1.1 * last or 1.0, times), residuals)
    if steady.all():
        on.set_xticks([])
    label = "steady state" if steady.all() else "time (steady state at the right)" if steady.any() else "time"
    name_panel(on, name, label, "residual")


def _draw_scatter(on: Any, places: Any, residuals: Floats) -> None:
    on.axhspan(-2, 2, color=MUTED, alpha=0.15, linewidth=0)
    on.axhline(0, color=MUTED, linewidth=0.8)
    on.plot(places, residuals, "o", **point_style(len(residuals), COLOURS[0]))


def draw_waterfall(fit: Fit) -> Figure:
    figure, (on,) = panels(1)
    values = np.sort([start["value"] for start in fit.starts if start["x"] is not None])
    excess, ranks = values - values[0], np.arange(1, len(values) + 1)
    best = excess <= SAME_VALUE
    on.plot(ranks, excess, color=MUTED, linewidth=0.8)
    on.plot(ranks[best], excess[best], "o", **point_style(len(values), COLOURS[1]))
    on.plot(ranks[~best], excess[~best], "o", **point_style(len(values), COLOURS[0]))
    make_logarithmic(on, "y", linear_up_to=1.0)
    on.set_ylim(-0.2, max(1.0, 2 * excess[-1]))
    on.set_yticks([tick for tick in on.get_yticks() if 0 <= tick <= on.get_ylim()[1]])
    on.set_xlim(0, len(values) + 1)
    whole_ticks(on)
    measure = "log-likelihood" if fit.log_prior is None else "log posterior"
    title = f"{fit.converged} of {len(fit.starts)} starts reached the best value"
    name_panel(on, title, "start, by rank", f"{measure}\nbelow the best")
    return figure
