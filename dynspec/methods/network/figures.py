"""The drawing of a network, its edges' probabilities, and its cells beside the measured ones."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Ellipse, FancyArrowPatch

from dynspec.engines.native import Floats
from dynspec.methods.base import Plot
from dynspec.methods.forward.paths import QUANTILES
from dynspec.methods.shared.drawing import (
    COLOURS,
    ROOM_FOR_NAMES,
    add_legend,
    heat_map,
    literal,
    name_panel,
    name_ticks,
    paged,
    panels,
)
from dynspec.problem import Problem
from dynspec.problem.network import Network

FAINTEST = 0.2  # the least probability of an edge that is drawn
_STYLES = {1: ("activates", COLOURS[0], "-|>"), -1: ("inhibits", COLOURS[1], "|-|,widthA=0,widthB=0.4")}
_STEP = (1.5, 1.0)  # inches between nodes, across and down
_CLEARANCE = 0.5
_BENDS = (0.0, 0.2, -0.2, 0.4, -0.4, 0.6, -0.6)


def network_plots(network: Network, edges: Floats) -> dict[str, Plot]:
    return {
        "network": Plot(
            f"Solid edges make up the network. Dashed ones have a probability of at least {FAINTEST:g}, but are "
            "not in it. A number is a probability below 0.95.",
            partial(draw_network, network, edges),
        ),
        "probabilities": Plot(
            "The probability of each edge: blue if it activates, and red if it inhibits. Where the data cannot "
            "tell the direction, two entries across the diagonal share it.",
            partial(draw_probabilities, list(network.nodes), edges),
        ),
    }


def _places(network: Network) -> dict[str, complex]:
    """In rows from the top, each node near its regulators. A place is x + iy, in inches."""
    depth: dict[str, int] = {}
    for name in network.upstream_first():
        depth[name] = max((depth[each] + 1 for each in network.nodes[name].signs), default=0)
    places: dict[str, complex] = {}
    for level in range(max(depth.values()) + 1):
        row = [name for name in network.nodes if depth[name] == level]
        row.sort(key=lambda name: np.mean([places[each].real for each in network.nodes[name].signs] or [0]))
        places |= {
            n: complex(_STEP[0] * (i - (len(row) - 1) / 2), -_STEP[1] * level) for i, n in enumerate(row)
        }
    return places


def _arc(start: complex, end: complex, bend: float) -> np.ndarray:
    along = np.linspace(0, 1, 21)
    return start + (end - start) * (along - 2j * bend * along * (1 - along))


def _bend(start: complex, end: complex, places: Iterable[complex], bends: Sequence[float]) -> float:
    """The first that keeps clear of the other nodes, or else the clearest."""
    others = np.array([each for each in places if each not in (start, end)])
    gaps = [np.abs(_arc(start, end, each)[:, None] - others).min(initial=_CLEARANCE) for each in bends]
    return bends[int(np.argmax(gaps))]


def draw_network(network: Network, edges: Floats) -> Figure:
    names, places = list(network.nodes), _places(network)
    across = max(each.real for each in places.values()) + 1.6
    bottom = min(each.imag for each in places.values()) - 0.8
    figure = Figure(figsize=(2 * across, 0.5 - bottom))
    on = figure.add_axes((0, 0, 1, 1), xlim=(-across, across), ylim=(bottom, 0.5))
    on.set_axis_off()
    shapes = {}
    for name, place in places.items():
        label, centre = literal(name, 12), (place.real, place.imag)
        shapes[name] = Ellipse(
            centre, 0.4 + 0.08 * len(label), 0.38, facecolor="#F2F2F2", edgecolor="#555555", zorder=2
        )
        on.add_patch(shapes[name])
        on.text(*centre, label, ha="center", va="center")
    for sign, (_, colour, head) in _STYLES.items():
        for source, target in np.argwhere(edges[..., sign] >= FAINTEST):
            start, end = places[names[source]], places[names[target]]
            is_kept = network.nodes[names[target]].signs.get(names[source]) == sign
            bend = _bend(start, end, places.values(), _BENDS if is_kept else _BENDS[3:])
            arrow = FancyArrowPatch(
                (start.real, start.imag),
                (end.real, end.imag),
                patchA=shapes[names[source]],
                patchB=shapes[names[target]],
                shrinkB=4,
                arrowstyle=head,
                connectionstyle=f"arc3,rad={bend}",
                mutation_scale=14,
            )
            arrow.set(color=colour, linestyle="-" if is_kept else "--", linewidth=1.6 if is_kept else 1)
            on.add_patch(arrow)
            if (probability := edges[source, target, sign]) < 0.95:
                middle, backing = _arc(start, end, bend)[9], {"color": "white", "pad": 0.5}
                on.text(
                    middle.real,
                    middle.imag,
                    f"{probability:.2f}",
                    size=7.5,
                    color=colour,
                    bbox=backing,
                    ha="center",
                    va="center",
                )
    keys = [Line2D([], [], color=colour, label=word) for word, colour, _ in _STYLES.values()]
    on.legend(handles=keys, loc="lower center", ncols=2, frameon=False, fontsize=8)
    return figure


def draw_probabilities(names: list[str], edges: Floats) -> Figure:
    signed = np.where(edges[..., 1] >= edges[..., -1], edges[..., 1], -edges[..., -1])
    figure, on = heat_map(signed, names, names, "sign × probability", "RdBu", Normalize(-1, 1))
    on.set(xlabel="to", ylabel="from")
    return figure


def cell_plots(problem: Problem, simulated: Mapping[str, Any]) -> dict[str, Plot]:
    """`simulated` has, for each experiment, the values of each node."""
    caption = "The median, and the middle 50% and 90%, of the cells in each experiment."
    return paged("cells", caption, partial(_draw_cells, problem, simulated), list(problem.observables))


def _draw_cells(problem: Problem, simulated: Mapping[str, Any], nodes: list[str]) -> Figure:
    figure, axes = panels(len(nodes), ROOM_FOR_NAMES)
    cells = problem.snapshots
    for node, on in zip(nodes, axes, strict=True):
        groups = {"model": {name: np.asarray(each[node]) for name, each in simulated.items()}}
        if cells:
            groups["measured"] = {
                n: cells.column(node)[cells.experiment == i] for i, n in enumerate(cells.experiments)
            }
        for index, (label, values) in enumerate(groups.items()):
            shown = {i: values[n] for i, n in enumerate(simulated) if np.isfinite(values.get(n, [])).any()}
            places = np.array([*shown]) + 0.3 * (index - (len(groups) - 1) / 2)
            spread = np.reshape(
                [np.nanquantile(each, [*QUANTILES.values()]) for each in shown.values()], (-1, 5)
            ).T
            colour = (COLOURS[0], COLOURS[-1])[index]
            on.vlines(places, spread[0], spread[4], color=colour, linewidth=1)
            on.vlines(places, spread[1], spread[3], color=colour, linewidth=6, label=label)
            on.plot(places, spread[2], "_", color="white", ms=6)
        name_ticks(on, list(simulated))
        name_panel(on, node, "")
    add_legend(axes[0])
    return figure
