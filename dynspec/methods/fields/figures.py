"""Kymographs, frames, features and phase planes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dynspec.engines.field.simulator import FieldSimulator
from dynspec.engines.field.values import Values
from dynspec.engines.native import Floats
from dynspec.methods.fields.animation import COLOUR_MAP, colour_range
from dynspec.methods.fields.counting import BENDS
from dynspec.methods.fields.features import ACTIVITY_QUANTILES, Features
from dynspec.methods.fields.viewing import Viewing
from dynspec.methods.shared.drawing import COLOURS, MUTED, add_legend, literal, name_panel, panels
from dynspec.problem.fields import Space, laplacian

MOST_CHANNELS = 3
_MOST_CURVES, _MOST_POINTS = 20, 4000


def patterns_shown(space: Space) -> str:
    return "kymographs" if len(space.shape) == 1 else "a kymograph through the middle, and two frames"


def draw_patterns(
    movies: Mapping[str, Floats], channels: Sequence[str], space: Space, times: Floats
) -> Figure:
    """Each movie is [channel, frame, *space]. All take their colours from the first."""
    is_plane, shown = len(space.shape) == 2, list(enumerate(channels[:MOST_CHANNELS]))
    count = len(shown) * len(movies)
    figure, axes = panels(
        count * 3 if is_plane else count, columns=3 if is_plane else max(len(movies), min(count, 2))
    )
    width, height = (size * space.spacing for size in (space.shape[-1], space.shape[0]))
    inside, places = space.inside, iter(axes)
    for index, channel in shown:
        low, high = colour_range(next(iter(movies.values()))[index])
        style = {"cmap": COLOUR_MAP, "vmin": low, "vmax": high, "interpolation": "none"}
        for label, movie in movies.items():
            fields, title = np.where(inside, movie[index], np.nan), f"{channel}, {label}".strip(", ")
            lines = fields[:, int(np.median(np.nonzero(inside)[0]))] if is_plane else fields
            panel, span = next(places), (times[0], times[-1] if times[-1] > times[0] else times[0] + 1)
            panel.imshow(lines.T, aspect="auto", origin="lower", extent=(*span, 0, width), **style)
            name_panel(panel, f"{title} ({low:.3g} to {high:.3g})", "time", "x")
            for part in np.array_split(np.arange(len(fields)), 3)[1:] if is_plane else ():
                part = part if len(part) else np.array([len(fields) - 1])
                frame, panel = part[np.nanstd(fields[part], axis=(1, 2)).argmax()], next(places)
                panel.imshow(fields[frame], extent=(0, width, height, 0), **style)
                name_panel(panel, f"{title}, at time {times[frame]:.4g}", "x", "y")
    return figure


def draw_features(
    observed: Sequence[Features],
    simulated: Sequence[Features],
    viewing: Viewing,
    p_values: Mapping[str, float | None],
) -> Figure:
    edges = np.linspace(viewing.edges[0, 0], viewing.edges[0, 1], viewing.bins + 1)
    levels, counts = (edges[1:] + edges[:-1]) / 2, np.arange(1.0, 1000)
    lags, shifts = (np.linspace(0.0, 999 * unit, 1000) for unit in (viewing.interval, viewing.space.spacing))
    layouts: dict[str, tuple[Floats, str, str]] = {
        "values": (levels, "level (sd)", "root of the share"),
        "temporal_firing": (counts, "firings of a point", "share with at least so many"),
        "spatial_firing": (counts, "firings along a row", "share with at least so many"),
        "activity": (np.array(ACTIVITY_QUANTILES), "quantile over frames", "share of active points"),
        "temporal_autocorrelation": (lags, "lag", ""),
        "spatial_autocorrelation": (shifts, "distance", ""),
        "activity_autocorrelation": (lags, "lag", ""),
        "drift": (levels, "level (sd)", "mean change per frame"),
        "diffusion": (levels, "level (sd)", "rms change per frame"),
    }
    figure, axes = panels(len(layouts))
    for panel, (name, (x, across, up)) in zip(axes, layouts.items(), strict=True):
        reached = max(np.flatnonzero(each[name][0]).max(initial=0) for each in (*observed, *simulated)) + 2
        for label, many, colour in (("data", observed, "black"), ("model", simulated, COLOURS[1])):
            curves = np.array([each[name][0] for each in many[:_MOST_CURVES]])
            curves = curves[:, 1::BENDS] if name in ("drift", "diffusion") else curves[:, :reached]
            panel.plot(x[: curves.shape[1]], curves.T, color=colour, alpha=0.25, linewidth=0.7)
            panel.plot(x[: curves.shape[1]], curves.mean(axis=0), color=colour, label=label)
        test = "" if p_values[name] is None else f" (p = {p_values[name]:.2g})"
        name_panel(panel, name.replace("_", " ") + test, across, up)
    add_legend(axes[0])
    return figure


def draw_phase_plane(
    simulator: FieldSimulator, experiment: str, fields: Floats, data: Floats | None
) -> Figure:
    figure, (panel,) = panels(1)
    names, space = simulator.states, simulator.space
    clouds = {"data": (data, MUTED), "model": (fields, COLOURS[4])}
    for label, (movie, colour) in clouds.items():
        if movie is not None:
            points = np.swapaxes(movie, 0, 1)[:, :, space.inside].reshape(2, -1)
            chosen = np.random.default_rng(0).integers(points.shape[1], size=_MOST_POINTS)
            panel.plot(
                *points[:, chosen], ".", color=colour, markersize=2, alpha=0.5, label=label, rasterized=True
            )
    grid = np.meshgrid(*(np.linspace(low, high, 120) for low, high in (panel.get_xlim(), panel.get_ylim())))
    known: dict[str, Any] = {
        name: np.mean(each) for name, each in simulator.start_values({}, experiment).items()
    }
    known |= dict(zip(names, grid, strict=True)) | dict.fromkeys(map(laplacian, names), 0.0)
    values = Values(simulator.lower, known, {})
    for name, colour in zip(names, (COLOURS[0], COLOURS[1]), strict=True):
        rates = np.broadcast_to(values.of(simulator.problem.model.rate_of_change(name)), grid[0].shape)
        if np.nanmin(rates) < 0 < np.nanmax(rates):
            panel.contour(*grid, rates, [0.0], colors=[colour])
            panel.plot([], [], color=colour, label=literal(f"d{name}/dt = 0"))
    name_panel(panel, "phase plane", *names)
    add_legend(panel)
    return figure
