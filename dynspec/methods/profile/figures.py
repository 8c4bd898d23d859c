"""The figures of the profiles, of the parameters that compensate, and of the view from the optimum."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from dynspec.engines.native import Floats
from dynspec.methods.base import Plot
from dynspec.methods.profile.information import LocalView
from dynspec.methods.profile.profiles import Profile
from dynspec.methods.profile.survey import Survey
from dynspec.methods.profile.walk import UNRESOLVED
from dynspec.methods.shared.drawing import (
    COLOURS,
    MOST_PANELS,
    MUTED,
    add_legend,
    heat_map,
    literal,
    make_logarithmic,
    name_panel,
    paged,
    panels,
    spans_decades,
)
from dynspec.methods.shared.wording import percent

_COLOURS = {"identifiable": COLOURS[0], "one-sided": COLOURS[7], "flat": COLOURS[1], "unresolved": COLOURS[9]}
_MOST_FIGURES = 8
_MOST_ROWS, _MOST_COLUMNS = 25, 50  # of a heat map
_MOST_PATHS = 5


def plots(survey: Survey, profiles: Sequence[Profile], view: LocalView | None) -> dict[str, Plot]:
    shown = list(profiles)
    if len(shown) > _MOST_FIGURES * MOST_PANELS:
        shown = sorted(shown, key=lambda each: each.verdict == "identifiable")[: _MOST_FIGURES * MOST_PANELS]
    caption = (
        f"How much worse the best fit is at each value. The dashed line is the {percent(survey.options.level)} "
        "threshold, and the shading the values within it. A dotted line is a bound; a cross, a failed search. "
        "A wall at the end of a flat profile is where another parameter meets its bound."
    )
    found = paged("profiles", caption, partial(_draw_profiles, survey), shown)
    if compensated := [each for each in profiles if each.compensating][:MOST_PANELS]:
        caption = "The parameters that compensate along each profile that the data leave open."
        found["compensation"] = Plot(caption, partial(_draw_paths, survey.terrain.names, compensated))
    if view and len(view.names) > 1:
        caption = (
            "The directions of the Fisher information, weakest first, in relative changes of the parameters. "
            "A standard error above 1, a factor of e, is weak."
        )
        found["directions"] = Plot(caption, partial(_draw_directions, view))
    if view:
        caption = (
            "How much each observable changes, as a share of its largest value, for a relative change in each "
            "parameter: the root mean square over its measurements."
        )
        found["sensitivities"] = Plot(caption, partial(_draw_sensitivities, view))
    return found


def _draw_profiles(survey: Survey, profiles: Sequence[Profile]) -> Figure:
    figure, axes = panels(len(profiles))
    threshold = survey.levels.threshold - survey.best
    for profile, on in zip(profiles, axes, strict=True):
        colour = _COLOURS[profile.verdict]
        at, first = np.unique([each.at for each in profile.points], return_index=True)
        rise = np.array([each.height - survey.best for each in profile.points])[first]
        is_log = _scale_axis(on, "x", at)
        edges = [profile.reached[0], *(end for gap in profile.gaps for end in gap), profile.reached[1]]
        for low, high in zip(edges[::2], edges[1::2], strict=True):
            on.axvspan(low, high, color=colour, alpha=0.1, linewidth=0)
        for piece in np.split(
            np.arange(len(at)), np.searchsorted(at, [sum(gap) / 2 for gap in profile.gaps])
        ):
            on.plot(*_smooth(at[piece], rise[piece], is_log), color=colour, linewidth=1.4)
        on.plot(at, rise, "o", color=colour, ms=2.5)
        on.plot(profile.estimate, 0, "o", color="black", ms=4)
        on.axhline(threshold, color=MUTED, linestyle="--", linewidth=0.9)
        for side in profile.sides:
            if side.ending in UNRESOLVED:
                on.plot(side.points[-1].at, side.points[-1].height - survey.best, "x", color="black", ms=7)
            elif side.edge in profile.bounds:
                on.axvline(side.edge, color=MUTED, linestyle=":", linewidth=1.2)
        on.set_ylim(-0.06 * threshold, 1.25 * threshold)
        density = "posterior" if survey.terrain.priors else "likelihood"
        name_panel(on, f"{profile.name}: {profile.verdict}", profile.name, f"loss of log-{density}")
    return figure


def _smooth(at: Floats, rise: Floats, is_log: bool) -> tuple[Floats, Floats]:
    """Straight pieces of the signed root, which give a parabola exactly from few points."""
    if len(at) < 2:
        return at, rise
    places = np.log(at) if is_log else at
    roots = np.sqrt(np.maximum(rise, 0.0)) * np.sign(np.arange(len(at)) - np.argmin(rise))
    fine = np.linspace(places[:-1], places[1:], 8).T.ravel()
    return np.exp(fine) if is_log else fine, np.interp(fine, places, roots) ** 2


def _scale_axis(on: Any, which: str, values: Floats) -> bool:
    if is_log := bool(spans_decades(values.min(), values.max())):
        make_logarithmic(on, which)
    return is_log


def _draw_paths(names: list[str], profiles: Sequence[Profile]) -> Figure:
    figure, axes = panels(len(profiles))
    for profile, on in zip(profiles, axes, strict=True):
        shown, at = profile.compensating[:_MOST_PATHS], np.array([each.at for each in profile.points])
        paths = np.array([each.values for each in profile.points]).T[[names.index(name) for name in shown]]
        for name, path, colour in zip(shown, paths, COLOURS, strict=False):
            on.plot(at, path, "o-", color=colour, linewidth=1.4, ms=2.5, label=literal(name))
        on.axvline(profile.estimate, color=MUTED, linewidth=0.8)
        _scale_axis(on, "x", at)
        _scale_axis(on, "y", paths)
        name_panel(on, f"along {profile.name}", profile.name, "best value")
        add_legend(on)
    return figure


def _draw_directions(view: LocalView) -> Figure:
    rows = [f"{error:.2g}" if math.isfinite(error) else "flat" for error in view.errors[:_MOST_ROWS]]
    cells = view.directions[:_MOST_ROWS]
    return _heat_map(cells, rows, view.names, ("standard error", "weight"), "RdBu", Normalize(-1, 1))


def _draw_sensitivities(view: LocalView) -> Figure:
    rows, cells = list(view.influence)[:_MOST_ROWS], np.array(list(view.influence.values()))[:_MOST_ROWS]
    cells = np.clip(np.nan_to_num(cells), 1e-3, 1e100)
    norm = LogNorm(1e-3, max(cells.max(), 1.0))
    return _heat_map(cells, rows, view.names, ("observable", "relative sensitivity"), "Blues", norm)


def _heat_map(
    cells: Floats, rows: list[str], columns: list[str], labels: tuple[str, str], colours: str, norm: Normalize
) -> Figure:
    """Of too many columns, those with the largest entries."""
    kept = np.sort(np.argsort(-np.abs(cells).max(axis=0), kind="stable")[:_MOST_COLUMNS])
    figure, on = heat_map(cells[:, kept], rows, [columns[i] for i in kept], labels[1], colours, norm)
    on.set_ylabel(labels[0], fontsize=9)
    return figure
