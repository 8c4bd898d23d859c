"""The figures of `cells`."""

import numpy as np
import pandas
from matplotlib.figure import Figure

from dynspec.formats.cells.base import Floats
from dynspec.methods.base import UnitResult
from dynspec.methods.shared.drawing import (
    COLOURS,
    MOST_PANELS,
    add_legend,
    colour_of,
    draw_band,
    literal,
    name_panel,
    panels,
)


def draw_proportions(table: pandas.DataFrame, axis: str) -> Figure:
    """Of a table with a row for each bin and state: a panel for each sample."""
    samples, states = list(table.groupby("experiment", sort=False))[:MOST_PANELS], table["state"].unique()
    figure, axes = panels(len(samples))
    for (sample, rows), on in zip(samples, axes, strict=True):
        for index, state in enumerate(states):
            own, colour = rows[rows["state"] == state], colour_of(index)
            time, value, sd, split = (own[name].to_numpy() for name in ("time", "proportion", "sd", "split"))
            draw_band(on, time, (value - sd).clip(0), (value + sd).clip(max=1), colour)
            on.plot(time, value, color=colour, linewidth=1.2, label=literal(state))
            faces = np.where(split == "test", "white", colour)
            on.scatter(time, value, 14, facecolors=faces, edgecolors=colour, zorder=3)
        name_panel(on, str(sample), axis, "proportion")
    add_legend(axes[0])
    return figure


def draw_map(found: UnitResult, states: list[str]) -> Figure:
    plane: Floats = np.array(found["map"])
    figure, (by_state, by_time) = panels(2)
    style = {"s": np.clip(8000 / len(plane), 0.5, 12), "linewidths": 0, "rasterized": True}
    for index, state in enumerate(states):
        own = plane[np.array(found["state"]) == index]
        by_state.scatter(*own.T, color=colour_of(index), label=literal(state), **style)
    by_time.scatter(*plane.T, c=np.median(found["pseudotimes"], axis=1), **style)
    by_time.scatter(*plane[found["roots"]].T, marker="x", s=20, color=COLOURS[1], linewidths=1, label="roots")
    for on, title in ((by_state, "state"), (by_time, "pseudotime, from dark to light")):
        name_panel(on, title, "diffusion component 1", "diffusion component 2")
        add_legend(on)
    return figure
