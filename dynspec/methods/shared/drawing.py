"""What the figures of all methods share."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from dynspec.methods.base import Plot
from dynspec.methods.shared.panel import Panel
from dynspec.problem import Measurements, Observable

Item = TypeVar("Item")

# Tol's "bright" scheme and four more, distinct under the common kinds of colour blindness.
COLOURS = (
    "#4477AA", "#EE6677", "#228833", "#CCBB44", "#66CCEE",
    "#AA3377", "#332288", "#EE7733", "#44AA99", "#555555",
)  # fmt: skip
MUTED = "#999999"
MOST_PANELS = 12  # in one figure
MOST_PAGES = 4  # figures of one kind
ROOM_FOR_NAMES = 1.0  # inches below a panel that has `name_ticks`
_WIDE = 30.0  # the ratio of its ends from which an axis is logarithmic
_BEYOND_DATA = 10.0  # the factor by which such an axis may reach beyond the data
LIMIT_CAPTION = " A hollow triangle is a limit, and points to the side where the value lies."
_MOST_AS_VECTORS = 2000  # points; more are drawn as pixels, to keep the files small
_MARKERS = {0: "o", -1: "v", 1: "^"}  # by censoring
_PANEL = (3.9, 2.9)  # inches
_SINGLE = (6.4, 4.2)
_MARGINS = (0.8, 0.15, 0.6, 0.35)  # left, right, bottom and top, in inches
_CELL, _LETTER = 0.25, 0.075  # of a heat map, in inches
_PLAIN = "{x:g}"  # matplotlib's powers of ten need its typesetter and a second font


def colour_of(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def even_parts(items: Sequence[Item], most: int) -> list[Sequence[Item]]:
    """As few parts as hold `most` each, and of like size, so that no item is left over alone."""
    count = math.ceil(len(items) / most)
    cuts = [math.ceil(part * len(items) / max(count, 1)) for part in range(count + 1)]
    return [items[first:end] for first, end in pairwise(cuts)]


def paged(name: str, caption: str, draw: Callable[[Any], Figure], items: Sequence[Any]) -> dict[str, Plot]:
    """Figures of up to `MOST_PANELS` items: `name`, `name_2` and so on."""
    pages = even_parts(items, MOST_PANELS)
    return {
        name + f"_{number}" * (number > 1): Plot(
            f"Part {number} of {len(pages)}. " * (len(pages) > 1) + caption, partial(draw, page)
        )
        for number, page in enumerate(pages, 1)
    }


def panels(count: int, bottom: float = _MARGINS[2], columns: int = 0) -> tuple[Figure, list[Any]]:
    """A grid with fixed margins, as automatic layout takes longer than all the drawing."""
    columns = columns or (2 if count == 4 else min(count, 3))
    rows = math.ceil(count / columns)
    left, right, usual_bottom, top = _MARGINS
    width, height = _SINGLE if count == 1 else _PANEL
    height += bottom - usual_bottom
    figure = Figure(figsize=(columns * width, rows * height))
    size = ((width - left - right) / width / columns, (height - bottom - top) / height / rows)
    axes = []
    for index in range(count):
        row, column = divmod(index, columns)
        corner = ((column + left / width) / columns, (rows - 1 - row + bottom / height) / rows)
        panel = figure.add_axes((*corner, *size), axes_class=Panel)
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize=8)
        panel.locator_params(nbins=5)
        panel.ticklabel_format(scilimits=(-3, 5), useOffset=False)
        for axis in (panel.xaxis, panel.yaxis):
            axis.get_offset_text().set_fontsize(8)
        axes.append(panel)
    return figure, axes


def make_logarithmic(panel: Any, side: str, linear_up_to: float = 0.0) -> None:
    """With plain labels and no minor ticks, which would take most of the drawing time."""
    axis, set_scale = getattr(panel, f"{side}axis"), getattr(panel, f"set_{side}scale")
    if linear_up_to:
        set_scale("symlog", linthresh=linear_up_to)
    else:
        set_scale("log")
        axis.set_major_locator(LogLocator(numticks=6))
    axis.set_major_formatter(_PLAIN)
    axis.set_minor_locator(NullLocator())


def heat_map(
    cells: Any, rows: Sequence[str], columns: Sequence[str], meaning: str, colours: str, norm: Normalize
) -> tuple[Figure, Any]:
    """With a colour bar that is labelled `meaning`, and room for a label on each axis."""
    rows, columns = ([literal(each, 28) for each in names] for names in (rows, columns))
    left, bottom = (0.5 + _LETTER * max(map(len, names), default=0) for names in (rows, columns))
    across, up = (min(max(_CELL * len(names), least), 18) for names, least in ((columns, 3.5), (rows, 1.8)))
    width, height = left + across + 1.2, bottom + up + 0.2
    figure = Figure(figsize=(width, height))
    panel = figure.add_axes((left / width, bottom / height, across / width, up / height), axes_class=Panel)
    mesh = panel.pcolormesh(cells, cmap=colours, norm=norm, edgecolors="white", linewidth=0.5)
    panel.set_xticks(np.arange(len(columns)) + 0.5, columns, rotation=90, fontsize=8)
    panel.set_yticks(np.arange(len(rows)) + 0.5, rows, fontsize=8)
    panel.invert_yaxis()
    beside = figure.add_axes(((left + across + 0.15) / width, bottom / height, 0.15 / width, up / height))
    figure.colorbar(mesh, beside, format=_PLAIN).set_label(meaning, fontsize=9)
    beside.minorticks_off()
    beside.tick_params(labelsize=8)
    return figure, panel


def literal(text: str, most: int = 36) -> str:
    """A user's text, shortened in the middle, and safe from mathtext and from the legend's hidden labels."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    if len(text) > most:
        text = text[: most // 3] + "…" + text[most // 3 + 1 - most :]
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def name_panel(panel: Any, title: str, x: str, y: str = "") -> None:
    # A stated height spares matplotlib from measuring every tick label to place the title.
    panel.set_title(literal(title, 44), fontsize=9.5, y=1.0)
    panel.set_xlabel(literal(x), fontsize=9)
    panel.set_ylabel(literal(y), fontsize=9)


def add_legend(panel: Any) -> None:
    handles, labels = panel.get_legend_handles_labels()
    columns = 2 if len(labels) > 6 and max(map(len, labels)) < 16 else 1
    style = {"fontsize": 7, "framealpha": 0.6, "edgecolor": "none", "labelspacing": 0.2, "handlelength": 1.2}
    panel.legend(handles, labels, ncols=columns, **style)


def spans_decades(low: Any, high: Any) -> Any:
    """Whether a range is best seen on a logarithmic axis."""
    return (low > 0) & (high > _WIDE * low)


def whole_ticks(panel: Any) -> None:
    panel.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))


def name_ticks(panel: Any, names: Sequence[str], places: Iterable[int] | None = None) -> None:
    """For things that stand side by side at 0, 1 and so on."""
    slant = {"rotation": 50, "ha": "right", "rotation_mode": "anchor"} if len(names) > 3 else {}
    ticks = range(len(names)) if places is None else places
    panel.set_xticks(ticks, [literal(name, 16) for name in names], fontsize=7, **slant)
    panel.set_xlim(-0.8, len(names) - 0.2)


def draw_band(
    panel: Any, x: Any, low: Any, high: Any, colour: Any, alpha: float = 0.25, **style: Any
) -> None:
    panel.fill_between(x, low, high, color=colour, alpha=alpha, linewidth=0, **style)


def point_style(count: int, colour: str) -> dict[str, Any]:
    size, opacity = (4, 0.85) if count <= 100 else (3, 0.6) if count <= _MOST_AS_VECTORS else (1.5, 0.3)
    return {"color": colour, "ms": size, "alpha": opacity, "mew": 0, "rasterized": count > _MOST_AS_VECTORS}


def draw_points(panel: Any, places: Any, data: Measurements, rows: Any, colour: str) -> None:
    """A limit is a hollow triangle that points to the side where the value lies."""
    for censoring, marker in _MARKERS.items():
        if (chosen := data.censoring[rows] == censoring).any():
            style = point_style(len(rows), colour)
            if censoring:  # or it could not be told from a measured value
                style |= {"ms": 1.5 * style["ms"], "mfc": "none", "mew": 0.9}
            panel.plot(places[chosen], data.value[rows][chosen], marker, **style)


def follow_relative_noise(panel: Any, observable: Observable, values: Any) -> None:
    """Makes the axis logarithmic where the noise is relative, if the values span enough to need it."""
    noise = observable.noise
    is_relative = noise and (
        noise.family.logarithmic
        or any(each.is_Mul and each.has(observable.formula) for each in noise.arguments)
    )
    if is_relative and len(values) and spans_decades(values.min(), values.max()):
        make_logarithmic(panel, "y")
        (bottom, top), lowest = panel.get_ylim(), values.min() / _BEYOND_DATA
        limits = max(bottom, lowest), min(top, values.max() * _BEYOND_DATA)
        panel.set_ylim(*(limits if limits[0] < limits[1] else (bottom, top)))
