"""The best candidate against the data, and the evidence for it."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas
from matplotlib.figure import Figure

from dynspec.methods.base import Plot
from dynspec.methods.discover.candidate import Course
from dynspec.methods.discover.completion import experiment_names
from dynspec.methods.discover.discovery import MOST_CANDIDATES, Discovery
from dynspec.methods.discover.tables import survival_table
from dynspec.methods.shared.drawing import (
    COLOURS,
    MOST_PANELS,
    MUTED,
    add_legend,
    literal,
    make_logarithmic,
    name_panel,
    panels,
    whole_ticks,
)

_STYLES = {"test": (COLOURS[1], "s"), "validation": (COLOURS[3], "^"), "train": (COLOURS[0], "o")}
_MOST_REPEATS = 3  # of a time, that are drawn one by one
_MOST_BARS = 20

Named = tuple[str, Course]


def plots(discovery: Discovery) -> dict[str, Plot]:
    courses = list(zip(experiment_names(discovery.found.courses), discovery.found.courses, strict=True))
    found = {}
    for name, is_predicted, what in (
        ("fit", False, "The best candidate's solution, and the data."),
        (
            "predictions",
            True,
            "The best candidate's predictions of the experiments that it was not fitted to.",
        ),
    ):
        if own := [each for each in courses if (each[1].experiment in discovery.predictions) == is_predicted]:
            caption = f"{what} Where a time has over {_MOST_REPEATS} values, their mean and sd are shown."
            if any(np.isfinite(each.sds).any() for each in discovery.series.trajectories):
                caption += " Other bars are the data's own sds."
            if not is_predicted and (discovery.errors["split"] != "train").any():
                caption += " A dashed line ends the training rows, where later ones are held out."
            if (count := len(own) * len(discovery.series.states)) > MOST_PANELS:
                caption += f" These are the first {MOST_PANELS} of {count} panels."
            found[name] = Plot(caption, partial(_courses, discovery, own))
    caption = "How far each candidate's criterion lies above the best one's."
    if discovery.found.survival:
        caption += " Beside it, how often each term survives resampling; the best candidate's are coloured."
    return found | {"evidence": Plot(caption, partial(_evidence, discovery))}


def _courses(discovery: Discovery, courses: Sequence[Named]) -> Figure:
    series = discovery.series
    shown = [(*each, column) for each in courses for column in range(len(series.states))][:MOST_PANELS]
    figure, axes = panels(len(shown))
    for panel, (name, course, column) in zip(axes, shown, strict=True):
        own = [
            t
            for t in series.trajectories
            if t.experiment == course.experiment and t.replicate in course.replicates
        ]
        times, splits = (np.concatenate([getattr(each, key) for each in own]) for key in ("times", "splits"))
        values = np.concatenate([each.values[:, column] for each in own])
        sds = np.concatenate([each.sds[:, column] for each in own])
        for split in _STYLES:
            if (rows := (splits == split) & np.isfinite(values)).any():
                _points(panel, times[rows], values[rows], sds[rows], split)
        low, high = panel.get_ylim()
        panel.plot(
            course.times, course.values[:, column], color="black", linewidth=1, label="model", zorder=3
        )
        if np.isfinite(values).any():  # a solution that runs away must not flatten the data
            bottom, top = panel.get_ylim()
            panel.set_ylim(max(bottom, low - (high - low) / 2), min(top, high + (high - low) / 2))
        if (splits == "train").any() and (end := times[splits == "train"].max()) < times.max():
            panel.axvline(end, color=MUTED, linewidth=0.8, linestyle="--")
        name_panel(panel, name if len(discovery.found.courses) > 1 else "", "time", series.states[column])
    add_legend(axes[0])
    return figure


def _points(panel: Any, times: np.ndarray, values: np.ndarray, sds: np.ndarray, split: str) -> None:
    colour, marker = _STYLES[split]
    groups = pandas.Series(values).groupby(times)
    if groups.size().max() > _MOST_REPEATS:
        times, values, sds = (
            groups.mean().index,
            groups.mean().to_numpy(),
            groups.std().fillna(0.0).to_numpy(),
        )
    if (known := np.isfinite(sds)).any():
        low, high = (values - sds)[known], (values + sds)[known]
        panel.vlines(times[known], low, high, color=colour, lw=0.6, alpha=0.6, rasterized=len(times) > 2000)
    size = 3.5 if len(times) < 100 else 2.2
    panel.plot(times, values, marker, color=colour, ms=size, mew=0, label=split, rasterized=len(times) > 2000)


def _evidence(discovery: Discovery) -> Figure:
    survival = survival_table(discovery).sort_values(["in_best", "survival"], ascending=False)[:_MOST_BARS]
    figure, axes = panels(2 if len(survival) else 1)
    candidates = discovery.found.candidates[:MOST_CANDIDATES]
    sizes, gaps = np.transpose([(each.size, each.criterion - candidates[0].criterion) for each in candidates])
    axes[0].plot(sizes[1:], gaps[1:], "o", color=MUTED, ms=4, alpha=0.7, clip_on=False)
    axes[0].plot(sizes[0], 0, "o", color=COLOURS[0], ms=7, clip_on=False)
    make_logarithmic(axes[0], "y", linear_up_to=10)
    axes[0].set_yticks([0, 2, 6, *10.0 ** np.arange(1, 13)])  # rivals lie within 2 or 6
    axes[0].set(
        xlim=(sizes.min() - 0.6, sizes.max() + 0.6),
        ylim=(0, max(10, 1.5 * gaps[np.isfinite(gaps)].max(initial=0))),
    )
    whole_ticks(axes[0])
    name_panel(axes[0], "Candidates", "terms", "criterion, above the best")
    if len(survival):
        plain = {  # a constant's name repeats its equation's, which the label gives anyway
            name: name.rpartition(f"_{state}")[0] or name
            for state, terms in discovery.equations.library.items()
            for term in terms
            for name in term.constants
        }
        bars, rows = axes[1], np.arange(len(survival))
        bars.barh(rows, survival["survival"], color=np.where(survival["in_best"], COLOURS[4], "#DDDDDD"))
        for row, state, term in zip(rows, survival["equation"], survival["term"], strict=True):
            short = re.sub(r"\w+", lambda word: plain.get(word[0], word[0]), term)
            bars.text(0.02, row, literal(f"{short} in {state}'", 50), fontsize=7.5, va="center")
        bars.set(xlim=(0, 1), ylim=(max(len(rows), 6) - 0.4, -0.6), yticks=[])
        name_panel(bars, "Terms", "share of resamples")
    return figure
