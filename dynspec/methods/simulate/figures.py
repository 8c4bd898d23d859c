"""The figure of a simulation: a panel for each variable."""

from typing import Any

import numpy as np
import pandas
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from dynspec.engines.native import Floats, Ints
from dynspec.methods.forward.paths import QUANTILES
from dynspec.methods.shared.drawing import (
    COLOURS,
    MOST_PANELS,
    add_legend,
    draw_band,
    literal,
    make_logarithmic,
    name_panel,
    panels,
)
from dynspec.methods.shared.wording import moment
from dynspec.problem.grouping import rows_by

_MOST_CURVES, _MOST_BANDS, _EXAMPLES, _MOST_BARS = 200, 6, 3, 60


class _Layout:
    """The table starts with `keys` columns that tell the curves apart, of which `scanned` are parameters."""

    def __init__(self, table: pandas.DataFrame, scanned: int, keys: int, most: int) -> None:
        self._names, self._keys, self._times = list(table.columns), keys, table.iloc[:, keys].to_numpy()
        # With a single time there is no course to draw, so the first scanned parameter takes the axis.
        self._across = 0 if scanned and (self._times == self._times[0]).all() else keys
        self.places, self.is_course = table.iloc[:, self._across].to_numpy(), self._across == keys
        telling = [column for column in range(keys) if column != self._across]
        keyed = zip(*(table.iloc[:, column].to_numpy() for column in telling), strict=True)
        curves = rows_by(keyed) if telling else {(): np.arange(len(table))}
        picked = np.unique(np.linspace(0, len(curves) - 1, most).round().astype(int))
        self.curves = {
            ", ".join(_label(self._names[c], part) for c, part in zip(telling, key, strict=True)): rows
            for index, (key, rows) in enumerate(curves.items())
            if index in picked
        }
        self.is_ordered = any(column < scanned for column in telling)
        self.variables = range(keys + 1, len(self._names))[:MOST_PANELS]

    def name(self, on: Any, column: int) -> None:
        if not self.is_course and self.places.max() > 100 * self.places.min() > 0:
            make_logarithmic(on, "x")
        when = f" at {moment(self._times[0])}"
        name_panel(on, self._names[column] + ("" if self.is_course else when), self._names[self._across])


def draw_trajectories(table: pandas.DataFrame, scanned: int, keys: int) -> Figure:
    layout = _Layout(table, scanned, keys, _MOST_CURVES)
    figure, axes = panels(max(len(layout.variables), 1))
    for column, on in zip(layout.variables, axes, strict=False):
        _draw_curves(on, layout.places, table.iloc[:, column].to_numpy(), layout.curves, layout.is_ordered)
        layout.name(on, column)
    if len(layout.curves) > 1 and layout.variables:
        add_legend(axes[0])
    return figure


def draw_ensemble(table: pandas.DataFrame, scanned: int, keys: int, count: int) -> Figure:
    """The trajectory's number follows the keys. One time and no scan leave a histogram to draw."""
    numbers, table = table.iloc[:, keys].to_numpy(), table.drop(columns=table.columns[keys])
    by_trajectory = np.argsort(numbers, kind="stable").reshape(count, -1)
    layout = _Layout(table.iloc[by_trajectory[0]], scanned, keys, _MOST_BANDS)
    figure, axes = panels(max(len(layout.variables), 1))
    for column, on in zip(layout.variables, axes, strict=False):
        values = table.iloc[:, column].to_numpy()[by_trajectory]
        values[~np.isfinite(values)] = np.nan
        is_snapshot = layout.is_course and np.ptp(layout.places) == 0
        colours = _colours(len(layout.curves), layout.is_ordered)
        for (label, rows), colour in zip(layout.curves.items(), colours, strict=True):
            rows, style = rows[np.argsort(layout.places[rows])], {"color": colour, "label": literal(label)}
            if is_snapshot:
                on.hist(values[:, rows[0]], _bars(values), histtype="step", linewidth=1.4, **style)
            else:
                examples = _EXAMPLES if layout.is_course and len(layout.curves) == 1 else 0
                _draw_bands(on, layout.places[rows], values[:, rows], examples, style)
        if is_snapshot:
            name = table.columns[column]
            name_panel(on, f"{name} at time {layout.places[0]:g}", name, "trajectories")
        else:
            layout.name(on, column)
    if layout.variables and axes[0].get_legend_handles_labels()[0]:
        add_legend(axes[0])
    return figure


def _bars(values: Floats) -> Floats:
    """Bars of counts are equally many whole numbers wide."""
    known = values[~np.isnan(values)]
    if not len(known) or (known != known.round()).any():
        return np.histogram_bin_edges(known, _MOST_BARS // 2)
    width = np.ptp(known) // _MOST_BARS + 1
    return known.min() - 0.5 + width * np.arange(np.ptp(known) // width + 2)


def _draw_bands(on: Any, x: Floats, values: Floats, examples: int, style: dict[str, Any]) -> None:
    q05, q25, median, q75, q95 = np.quantile(values, [*QUANTILES.values()], axis=0)
    for low, high in ((q05, q95), (q25, q75)):
        draw_band(on, x, low, high, style["color"], 0.2)
    for index, path in enumerate(values[:examples]):
        on.plot(x, path, color=COLOURS[-1], linewidth=0.5, label="" if index else "single trajectories")
    on.plot(x, median, linewidth=1.6, marker="o" if len(x) < 15 else "", ms=3, **style)


def _colours(count: int, ordered: bool) -> Any:
    graded = count > 1 and (ordered or count > len(COLOURS))
    return list(colormaps["viridis"](np.linspace(0, 0.9, count))) if graded else COLOURS[:count]


def _label(name: str, value: Any) -> str:
    return value if isinstance(value, str) else f"{name} = {value:.3g}"


def _draw_curves(on: Any, x: Floats, y: Floats, curves: dict[str, Ints], ordered: bool) -> None:
    count, colours = len(curves), _colours(len(curves), ordered)
    named = set(range(count) if count <= len(COLOURS) else np.linspace(0, count - 1, 5).round())
    rest = []
    for index, ((label, rows), colour) in enumerate(zip(curves.items(), colours, strict=True)):
        rows = rows[np.argsort(x[rows], kind="stable")]
        if np.isinf(x[rows[-1]]):  # the steady state
            on.axhline(y[rows[-1]], color=colour, linewidth=0.8, linestyle=":")
        if index in named:
            marker = "o" if len(rows) < 15 else ""
            on.plot(x[rows], y[rows], color=colour, linewidth=1.4, marker=marker, ms=3, label=literal(label))
        else:
            rest.append((np.column_stack([x[rows], y[rows]]), colour))
    if rest:
        lines, shades = zip(*rest, strict=True)
        on.add_collection(LineCollection(lines, colors=shades, linewidths=0.7, zorder=1))
        on.autoscale_view()
