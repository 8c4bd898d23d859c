"""Figures of a posterior, from chains or from weighted draws."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from dynspec.methods.base import Plot
from dynspec.methods.posterior import mixing
from dynspec.methods.posterior.draws import Draws
from dynspec.methods.posterior.summary import quantiles
from dynspec.methods.shared.drawing import (
    COLOURS,
    MOST_PAGES,
    MOST_PANELS,
    MUTED,
    add_legend,
    make_logarithmic,
    name_panel,
    paged,
    panels,
    spans_decades,
)
from dynspec.problem import Parameter

_MOST_PAIRS = 9
_MOST_POINTS = 2000
_BINS = 40


def posterior_plots(draws: Draws, parameters: Mapping[str, Parameter]) -> dict[str, Plot]:
    """Marginals and pairs. The prior is drawn for each name that is among `parameters`."""
    count, most = len(draws.names), MOST_PAGES * MOST_PANELS
    warning = f" These draws are not the posterior: {draws.doubt.rstrip('.')}." if draws.doubt else ""
    caption = "The draws of each parameter, with their median and 90% interval, beside its prior."
    caption += f" These are the first {most} of {count:,} parameters." * (count > most)
    plots = paged("marginals", caption + warning, partial(_marginals, draws, parameters), range(count)[:most])
    if count > 1:
        which = "pairs" if math.comb(count, 2) <= _MOST_PAIRS else f"the {_MOST_PAIRS} most correlated pairs"
        caption = f"The draws of {which} of parameters, with their rank correlation."
        if np.any(draws.statistics.get("diverging", False)):
            caption += " Red marks the draws whose trajectory diverged."
        plots["pairs"] = Plot(caption + warning, partial(_pairs, draws))
    return plots


def on_log_axes(draws: Draws) -> list[bool]:
    """Which parameters are best seen on a logarithmic axis."""
    low, high = quantiles(draws, (0.005, 0.995))
    return ((draws.pooled.min(axis=0) > 0) & spans_decades(low, high)).tolist()


def _marginals(draws: Draws, parameters: Mapping[str, Parameter], columns: Sequence[int]) -> Figure:
    figure, axes = panels(len(columns))
    marks, logarithmic = quantiles(draws, (0.001, 0.05, 0.5, 0.95, 0.999)), on_log_axes(draws)
    for panel, column in zip(axes, columns, strict=True):
        name, (first, low, median, high, last) = draws.names[column], marks[:, column]
        if logarithmic[column]:
            make_logarithmic(panel, "x")
            edges = np.geomspace(first, last, _BINS + 1)
        else:  # a heavy tail would squeeze all else into one bin
            first, last = max(first, low - 2 * (high - low)), min(last, high + 2 * (high - low))
            margin = 0.0 if last - first > 1e-12 * abs(first) else 0.01 * (abs(first) or 1.0)
            edges = np.linspace(first - margin, last + margin, _BINS + 1)
        shares = np.histogram(draws.pooled[:, column], edges, weights=draws.shares)[0]
        panel.stairs(shares, edges, fill=True, color=COLOURS[0], alpha=0.7, label="draws")
        if name in parameters and (prior := _prior_shares(parameters[name], edges)) is not None:
            panel.plot((edges[1:] + edges[:-1]) / 2, prior, color=MUTED, linewidth=1.4, label="prior")
        height = 0.04 * shares.max()
        panel.plot([low, median, high], [height] * 3, "-o", markevery=[1], color="black", markersize=4)
        panel.set_ylim(0, 1.25 * shares.max() or 1.0)
        name_panel(panel, "", name, "probability per bin")
    add_legend(axes[0])
    return figure


def _prior_shares(parameter: Parameter, edges: mixing.Floats) -> mixing.Floats | None:
    prior, lower, upper = parameter.prior, parameter.lower, parameter.upper
    edges = np.clip(edges, lower, upper)
    if prior is None:
        return np.diff(edges) / (upper - lower) if 0 < upper - lower < math.inf else None
    return np.array(list(map(prior.mass, edges[:-1], edges[1:]))) / prior.mass(lower, upper)


def _pairs(draws: Draws) -> Figure:
    points = draws.pooled[draws.resampled(min(len(draws.pooled), _MOST_POINTS))]
    with np.errstate(invalid="ignore", divide="ignore"):
        correlations = np.nan_to_num(np.corrcoef(mixing.ranks(points[None])[0], rowvar=False))
    firsts, seconds = np.triu_indices(len(draws.names), 1)
    chosen = np.argsort(-np.abs(correlations[firsts, seconds]), kind="stable")[:_MOST_PAIRS]
    diverged = draws.pooled[np.flatnonzero(draws.statistics.get("diverging", False))[:_MOST_POINTS]]
    figure, axes = panels(len(chosen))
    logarithmic = on_log_axes(draws)
    for panel, x, y in zip(axes, firsts[chosen], seconds[chosen], strict=True):
        for side, column in (("x", x), ("y", y)):
            if logarithmic[column]:
                make_logarithmic(panel, side)
        style = {"linestyle": "", "marker": "o", "markeredgewidth": 0, "rasterized": True}
        panel.plot(points[:, x], points[:, y], color=COLOURS[0], alpha=0.3, markersize=2.5, **style)
        if len(diverged):
            panel.plot(diverged[:, x], diverged[:, y], color=COLOURS[1], markersize=3.5, **style)
        name_panel(panel, f"correlation {correlations[x, y]:.2f}", draws.names[x], draws.names[y])
    return figure
