"""The figures of `abc`, besides those that any posterior has."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dynspec.engines.native import Ints
from dynspec.methods.abc.checks import Check
from dynspec.methods.abc.inference import Inference
from dynspec.methods.abc.learning import Learned
from dynspec.methods.base import Plot
from dynspec.methods.posterior.figures import on_log_axes
from dynspec.methods.posterior.summary import quantiles
from dynspec.methods.shared.drawing import (
    COLOURS,
    MOST_PANELS,
    MUTED,
    add_legend,
    draw_band,
    literal,
    make_logarithmic,
    name_panel,
    panels,
    spans_decades,
    whole_ticks,
)
from dynspec.problem.grouping import rows_by

_MOST_TARGETS = 24
_MOST_NAMED = 30  # inputs of the regression that are named one by one


def plots(found: Inference, check: Check | None) -> dict[str, Plot]:
    result = {}
    if check:
        caption = (
            "The data beside fresh simulations from the posterior, noise included: median and 90% interval."
        )
        if len(set(zip(check.rows.observable, check.rows.experiment, strict=True))) > MOST_PANELS:
            caption += f" These are the {MOST_PANELS} series that are covered worst."
        result["predictive_check"] = Plot(caption, partial(_check, check))
    caption = (
        "How the generations went: what they demanded, how often that was met, and how even the weights were."
    )
    result["generations"] = Plot(caption, partial(_generations, found))
    if found.draws(found.best):
        caption = "Each parameter's median, and its 50% and 90% intervals, from generation to generation."
        result["narrowing"] = Plot(caption, partial(_narrowing, found))
    if found.learned:
        caption = (
            "Which data inform which parameter: each one's share of the regression's sensitivity. "
            "R² is how well it predicts the parameter, or a power of it, in simulations that it has not seen."
        )
        result["information"] = Plot(caption, partial(_information, found, found.learned))
    return result


def _by_generation(panel: Any, found: Inference, title: str, y: str) -> None:
    whole_ticks(panel)
    if found.learned:
        panel.axvline(found.learned.generation + 0.5, color=MUTED, linestyle=":", label="regression trained")
    name_panel(panel, title, "generation", y)


def _generations(found: Inference) -> Figure:
    generations, (figure, axes) = found.generations, panels(3 + found.has_variants)
    numbers, style = np.arange(len(generations)) + 1, {"marker": "o", "markersize": 3.5}
    series = {
        "temperature" if found.method == "exact" else "threshold": [each.level for each in generations],
        "share accepted": [each.acceptance for each in generations],
        "effective sample size": [each.particles.ess for each in generations],
    }
    for panel, (name, values) in zip(axes, series.items(), strict=False):
        panel.plot(numbers, values, color=COLOURS[0], **style)
        if max(values) > 100 * min(values) > 0:  # then at least two decades get a label
            make_logarithmic(panel, "y")
        else:
            panel.set_ylim(0, 1.08 * max(values) or 1.0)
        _by_generation(panel, found, "", name)
    if found.learned:
        add_legend(axes[0])
    if found.has_variants:
        shares = np.array([each.probabilities(len(found.probabilities)) for each in generations])
        for colour, model in zip(COLOURS, np.argsort(-found.probabilities), strict=False):
            axes[3].plot(
                numbers, shares[:, model], color=colour, label=literal(found.models.names[model]), **style
            )
        _by_generation(axes[3], found, "", "probability")
        add_legend(axes[3])
    return figure


def _narrowing(found: Inference) -> Figure:
    known = {t + 1: draws for t in range(len(found.generations)) if (draws := found.draws(found.best, t))}
    marks = np.array([quantiles(draws, (0.05, 0.25, 0.5, 0.75, 0.95)) for draws in known.values()])
    numbers, first = list(known), next(iter(known.values()))
    figure, axes = panels(min(len(first.names), MOST_PANELS))
    for column, (panel, is_wide) in enumerate(zip(axes, on_log_axes(first), strict=False)):
        low, lower, median, upper, high = marks[:, :, column].T
        for bottom, top in ((low, high), (lower, upper)):
            draw_band(panel, numbers, bottom, top, COLOURS[0])
        panel.plot(numbers, median, color=COLOURS[0], marker="o", markersize=3)
        if is_wide and spans_decades(low.min(), high.max()):
            make_logarithmic(panel, "y")
        _by_generation(panel, found, "", first.names[column])
    return figure


def _check(check: Check) -> Figure:
    series, covered = rows_by(zip(check.rows.observable, check.rows.experiment, strict=True)), check.covered
    worst = set(sorted(series, key=lambda key: covered[series[key]].mean())[:MOST_PANELS])
    (figure, axes), several = panels(len(worst)), len(set(check.rows.experiment)) > 1
    for panel, key in zip(axes, (key for key in series if key in worst), strict=True):
        _draw_series(panel, check, series[key])
        name_panel(panel, key[1] * several, panel.get_xlabel() or check.axes.get(key[0], "time"), key[0])
    add_legend(axes[0])
    return figure


def _draw_series(panel: Any, check: Check, rows: Ints) -> None:
    rows = rows[np.argsort(check.rows.time[rows], kind="stable")]
    places, (low, median, high), far = check.rows.time[rows], check.bands[:, rows], check.far[rows]
    if not np.isfinite(places).all() or places[0] == places[-1]:
        places = np.arange(1, len(rows) + 1, dtype=np.float64)
        panel.set_xlabel("measurement")
        whole_ticks(panel)
        panel.vlines(places, low, high, color=COLOURS[0], alpha=0.3, linewidth=6, label="90% interval")
        panel.plot(places, median, "_", color=COLOURS[0], label="median")
    else:
        draw_band(panel, places, low, high, COLOURS[0], label="90% interval")
        panel.plot(places, median, color=COLOURS[0], label="median")
    for chosen, colour, label in ((~far, "black", "data"), (far, COLOURS[1], "data far outside")):
        if chosen.any():
            style = {"color": colour, "markersize": 3.5, "label": label, "rasterized": len(rows) > 1000}
            panel.plot(places[chosen], check.rows.value[rows][chosen], "o", **style)


def _information(found: Inference, learned: Learned) -> Figure:
    names, labels = found.targets[:_MOST_TARGETS], found.models.labels
    shares = learned.information.T[: len(names)]
    width, height = 9.0, 2.0 + 0.35 * len(names)
    figure = Figure(figsize=(width, height))
    bottom, span = 1.6 / height, 1 - 1.8 / height
    panel = figure.add_axes((2.3 / width, bottom, 5.6 / width, span))
    image = panel.imshow(shares, aspect="auto", cmap="Blues", vmin=0, interpolation="nearest")
    scores = (
        f"{literal(name, 22)} (R² {r2:.2f})" for name, r2 in zip(names, learned.explained, strict=False)
    )
    panel.set_yticks(range(len(names)), list(scores), fontsize=8)
    marked = list(range(len(labels)))
    if len(labels) > _MOST_NAMED:
        marked = marked[:: -(-len(labels) // _MOST_NAMED)]
    panel.set_xticks(marked, [literal(labels[index], 24) for index in marked], fontsize=7, rotation=90)
    sources = np.array(found.models.sources)
    if len(edges := np.flatnonzero(sources[1:] != sources[:-1])) < _MOST_NAMED:
        panel.vlines(edges + 0.5, -0.5, len(names) - 0.5, color=MUTED, linewidth=0.6)
    bar = figure.colorbar(image, figure.add_axes((8.05 / width, bottom, 0.15 / width, span)))
    bar.ax.tick_params(labelsize=8)
    bar.set_label("share", fontsize=9)
    return figure
