"""The figures of `sample`: the posterior, what it predicts of the data, and the chains that drew it."""

import math
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from dynspec.methods.base import Plot, Serial
from dynspec.methods.posterior.draws import Draws
from dynspec.methods.posterior.figures import on_log_axes, posterior_plots
from dynspec.methods.predict import figures as predict_figures
from dynspec.methods.predict.bands import bands_of
from dynspec.methods.predict.options import PredictOptions
from dynspec.methods.predict.series import request_of
from dynspec.methods.sample.rounds import Sampling
from dynspec.methods.shared.drawing import COLOURS, MOST_PANELS, make_logarithmic, name_panel, panels
from dynspec.problem import Problem

_MOST_POINTS = 500  # per chain
_PREDICTED_DRAWS, _PREDICTED_LEVEL = 300, 0.9


def plots(sampling: Sampling) -> dict[str, Plot]:
    draws, problem = sampling.draws, sampling.rounds[-1].posterior.problem
    caption = "Each chain's draws in order. Converged chains overlap in a level band, with no flat stretches."
    if len(draws.names) > MOST_PANELS:
        caption += f" These are the {MOST_PANELS} parameters with the largest R-hat."
    if sampling.convergence.divergences:
        caption += " Black ticks mark the draws whose trajectory diverged."
    found = posterior_plots(draws, problem.estimated) | _predictive_check(problem, draws)
    return found | {"chains": Plot(caption, partial(_traces, sampling))}


def _predictive_check(problem: Problem, draws: Draws) -> dict[str, Plot]:
    """Not checkpointed, as a resumed run may have other draws."""
    request = request_of(PredictOptions(experiments=dict.fromkeys(problem.measurements.experiment)), problem)
    values, executor = draws.pooled[draws.resampled(_PREDICTED_DRAWS)], Serial(np.random.default_rng(0))
    bands = bands_of(request.problem, request.series, values, _PREDICTED_LEVEL, executor)
    advice = f"With a good model, the light band holds about {_PREDICTED_LEVEL:.0%} of the data."
    advice = f"These draws are not the posterior: {draws.doubt}." if draws.doubt else advice
    return {
        name: Plot(f"Posterior predictive check. {plot.caption} {advice}", plot.draw)
        for name, plot in predict_figures.plots(request.problem, bands, _PREDICTED_LEVEL).items()
    }


def _traces(sampling: Sampling) -> Figure:
    draws, convergence = sampling.draws, sampling.convergence
    columns = np.sort(np.argsort(-convergence.rhat, kind="stable")[:MOST_PANELS])
    length, logarithmic = draws.values.shape[1], on_log_axes(draws)
    shown = np.arange(0, length, math.ceil(length / _MOST_POINTS))
    diverged = np.unique(np.flatnonzero(draws.statistics.get("diverging", False)) % length)[:_MOST_POINTS]
    figure, axes = panels(len(columns))
    for panel, column in zip(axes, columns, strict=True):
        if logarithmic[column]:
            make_logarithmic(panel, "y")
        for chain, colour in zip(draws.values, COLOURS, strict=False):
            panel.plot(shown, chain[shown, column], color=colour, linewidth=0.5, alpha=0.7)
        panel.plot(diverged, np.full(len(diverged), 0.02), "k|", transform=panel.get_xaxis_transform())
        title = f"R-hat {convergence.rhat[column]:.3f}, ESS {convergence.bulk_ess[column]:,.0f}"
        name_panel(panel, title, "draw", draws.names[column])
    return figure
