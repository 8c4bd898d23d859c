"""The averages, and the course of the elimination."""

import numpy as np
from matplotlib.figure import Figure

from dynspec.methods.kramers_moyal.binning import COUNT, STATES
from dynspec.methods.kramers_moyal.elimination import best_of
from dynspec.methods.kramers_moyal.estimation import Estimate
from dynspec.methods.kramers_moyal.search import Search
from dynspec.methods.kramers_moyal.structure import Structure
from dynspec.methods.shared.drawing import COLOURS, MUTED, literal, make_logarithmic, name_panel, panels

_MOST_BINS, _MOST_TERMS = 1500, 25


def draw_averages(found: Estimate) -> Figure:
    """Each row of the regression against the model; then each drift over the plane of the first two states."""
    table, equations = found.table, found.table.equations
    states, has_plane = equations.states, len(equations.states) > 1
    figure, axes = panels(len(equations.owners) + has_plane * len(states))
    modelled, averaged = table.model(found.values)[0] / table.weights, found.target / table.weights
    for row, owner in enumerate(equations.owners):
        sums = np.concatenate([each.sums[owner] for each in table.averages])
        fullest = np.argsort(sums[:, COUNT])[-_MOST_BINS:]
        model, data = (each[table.rows == row][fullest] for each in (modelled, averaged))
        means, panel = sums[fullest, STATES:] / sums[fullest][:, [COUNT]], axes[row]
        dots = {"markersize": 2, "alpha": 0.5, "color": COLOURS[0], "rasterized": True}
        if row >= len(states):
            panel.plot(means[:, owner], data, ".", **dots)
            panel.plot(means[:, owner], model, ".", color="black", markersize=1, rasterized=True)
            name_panel(panel, f"diffusivity of {states[owner]}", states[owner], "average; model in black")
            continue
        panel.plot(model, data, ".", **dots)
        panel.plot(*[[model.min(), model.max()]] * 2, color="black", linewidth=0.8)
        name_panel(panel, f"drift of {states[owner]}", "model", "average")
        if has_plane:
            panel, reach = axes[len(equations.owners) + row], np.quantile(np.abs(data), 0.95)
            panel.scatter(
                *means[:, :2].T, c=data, s=8, cmap="coolwarm", vmin=-reach, vmax=reach, rasterized=True
            )
            name_panel(panel, f"drift of {states[owner]} (red: over {reach:.2g})", *states[:2])
    return figure


def draw_elimination(search: Search, structure: Structure) -> Figure:
    figure, axes = panels(2 * len(search.paths), bottom=1.0, columns=2)
    for (state, path), criteria, grid in zip(search.paths.items(), axes[::2], axes[1::2], strict=True):
        for each, colour in [*((own, MUTED) for own in search.repeats[state]), (path, COLOURS[0])]:
            least = best_of(each).criterion
            criteria.plot([len(s.kept) for s in each], [s.criterion - least + 1 for s in each], color=colour)
        make_logarithmic(criteria, "y")
        name_panel(criteria, f"{state}: all the data, and each part in grey", "terms", "1 + BIC - least")
        places = {list(search.names).index(name): term for name, term in structure.terms[state].items()}
        shown = sorted(places, key=lambda i: -sum(i in each.kept for each in path))[:_MOST_TERMS]
        shares = np.mean(
            [[[i in s.kept for i in shown] for s in own[::-1]] for own in search.repeats[state]], axis=0
        )
        grid.imshow(shares[: _MOST_TERMS + 1], cmap="Blues", vmin=0, vmax=1, aspect="auto", origin="lower")
        grid.axhline(len(best_of(path).kept), color=COLOURS[1])
        grid.set_xticks(range(len(shown)), [literal(places[i].text(), 12) for i in shown], rotation=90)
        name_panel(grid, f"{state}: how often each term is kept", "", "terms")
    return figure
