"""The figures of a comparison: the ranking with each model's terms, and fit against size."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dynspec.methods.base import Plot
from dynspec.methods.select.result import RankedModel, SelectResult
from dynspec.methods.shared.drawing import (
    COLOURS,
    MUTED,
    literal,
    make_logarithmic,
    name_panel,
    panels,
    whole_ticks,
)
from dynspec.methods.shared.results import INDISTINCT

_MOST_MODELS, _MOST_TERMS = 20, 40
_ROW, _COLUMN, _LETTER, _BARS = 0.25, 0.24, 0.068, 3.8  # inches
_LINEAR_UP_TO = 10.0


def plots(result: SelectResult) -> dict[str, Plot]:
    scored = [each for each in result.models if each.difference is not None]
    which = f"The best {_MOST_MODELS} models" if len(scored) > _MOST_MODELS else "The models"
    return {
        "ranking": Plot(
            f"{which}, with their weights. The data cannot tell those in the grey band from the best. "
            "A hollow point is a fit that was not confirmed.",
            partial(draw_ranking, result, scored[:_MOST_MODELS]),
        ),
        "complexity": Plot(
            "How well each model fits, against its size. The line joins the best of each size: where it levels "
            "off, further parameters fit only noise. The selected model is red.",
            partial(draw_complexity, scored),
        ),
    }


def draw_ranking(result: SelectResult, models: list[RankedModel]) -> Figure:
    terms = [literal(each, 20) for each in result.term_weights][:_MOST_TERMS]
    names = [literal(each.name, 44) for each in models]
    left, grid = 0.3 + _LETTER * max(map(len, names)), _COLUMN * len(terms)
    top = 0.25 + _LETTER * max(map(len, terms), default=0)
    width, height = left + grid + _BARS + 0.8, 0.6 + _ROW * len(models) + top
    figure = Figure(figsize=(width, height))

    def add(start: float, length: float) -> Any:
        axes = figure.add_axes((start / width, 0.6 / height, length / width, _ROW * len(models) / height))
        axes.spines[["top", "right", "left"]].set_visible(False)
        axes.set(ylim=(len(models) - 0.5, -0.5), yticks=[])
        axes.tick_params(labelsize=8)
        return axes

    labelled = bars = add(left + grid + 0.15, _BARS)
    _draw_differences(bars, models)
    bars.set_xlabel(f"{result.criterion} above the best", fontsize=9)
    if terms:
        labelled = add(left, grid)
        is_on = np.array([[term in each.terms for term in result.term_weights] for each in models])
        for chosen, colour in ((is_on, COLOURS[0]), (~is_on, "#e8e8e8")):
            labelled.plot(*np.nonzero(chosen[:, : len(terms)])[::-1], "s", color=colour, ms=9, mew=0)
        labelled.set_xticks(range(len(terms)), terms, rotation=90)
        labelled.tick_params(labeltop=True, labelbottom=False, length=0)
        labelled.spines["bottom"].set_visible(False)
        labelled.set_xlim(-0.5, len(terms) - 0.5)
    labelled.set_yticks(range(len(models)), names)
    labelled.tick_params(axis="y", length=0)
    return figure


def _draw_differences(on: Any, models: list[RankedModel]) -> None:
    differences = [each.difference or 0.0 for each in models]
    on.axvspan(0, INDISTINCT, color=MUTED, alpha=0.2, linewidth=0)
    on.hlines(range(len(models)), 0, differences, color=MUTED, linewidth=0.8)
    for row, (each, difference) in enumerate(zip(models, differences, strict=True)):
        colour = COLOURS[0] if row else COLOURS[1]
        on.plot(difference, row, "o", color=colour, mfc=colour if each.confirmed else "white", clip_on=False)
        weight = f"{each.weight:.0%}" if each.weight >= 0.01 else "<1%"
        on.text(1.13, row, weight, transform=on.get_yaxis_transform(), ha="right", va="center", fontsize=8)
    on.text(1.13, -0.6, "weight", transform=on.get_yaxis_transform(), ha="right", va="bottom", fontsize=8)
    _scale(on, "x", max(differences))


def _scale(on: Any, axis: str, greatest: float) -> None:
    """Linear where differences matter, and logarithmic beyond."""
    if greatest > 3 * _LINEAR_UP_TO:
        make_logarithmic(on, axis, _LINEAR_UP_TO)
    on.set(**{f"{axis}lim": (0, max(1.1 * greatest, 2 * INDISTINCT))})


def draw_complexity(models: list[RankedModel]) -> Figure:
    figure, (on,) = panels(1)
    sizes, excess = (
        np.array([each.parameter_count for each in models]),
        np.array([each.nllh for each in models]),
    )
    excess -= excess.min()
    distinct = np.unique(sizes)
    on.plot(distinct, [excess[sizes == size].min() for size in distinct], color=MUTED, linewidth=0.8)
    on.plot(sizes[1:], excess[1:], "o", color=COLOURS[0], alpha=0.6, mew=0, clip_on=False)
    on.plot(sizes[0], excess[0], "o", color=COLOURS[1], ms=8, clip_on=False)
    _scale(on, "y", excess.max())
    whole_ticks(on)
    name_panel(on, "fit against size", "estimated parameters", "log-likelihood below the best")
    return figure
