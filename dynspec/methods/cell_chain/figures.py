"""The figures of a chain of cells."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas
from matplotlib.figure import Figure

from dynspec.methods.base import Plot
from dynspec.methods.cell_chain.analysis import Analysis
from dynspec.methods.cell_chain.chain import Chain
from dynspec.methods.cell_chain.expression import Genes
from dynspec.methods.cell_chain.population import Population
from dynspec.methods.cell_chain.prediction import SOURCES
from dynspec.methods.shared.drawing import COLOURS, MUTED, add_legend, colour_of, literal, name_panel, panels
from dynspec.problem import Measurements

_MOST_PARAMETERS = 24
_MOST_TRACES = 40  # of a cluster
_SHOWN = 6


def plots(chain: Chain, population: Population, genes: Genes | None, analysis: Analysis) -> dict[str, Plot]:
    tables = {name: frame for name, frame in analysis.tables.items() if len(frame)}
    drawn: dict[str, tuple[str, str, Callable[[], Figure]]] = {  # with the table that each needs
        "fits": (
            "sensitivity",
            "Data and median simulation of cells from the smallest error to the largest.",
            partial(_fits, chain, population),
        ),
        "chain": (
            "parameters",
            "Each cell's posterior median and 90% interval along the order, coloured by cluster.",
            partial(_along, chain, analysis),
        ),
        "correlations": (
            "correlations",
            "Each pair of parameters: its correlation within a cell's posterior (median, 5% to 95%) and between cells.",
            lambda: _correlations(tables["correlations"]),
        ),
        "sensitivity": (
            "sensitivity",
            "How far the response moves when one parameter goes to an end of its posterior: median and quartiles.",
            lambda: _sensitivity(tables["sensitivity"]),
        ),
        "focal": (
            "focal",
            "Each cell's posterior (mean and sd) in the principal components of the focal cell's.",
            lambda: _focal(tables["focal"]),
        ),
        "clusters": (
            "clusters",
            "The traces of each cluster.",
            partial(_clusters, chain, population, analysis),
        ),
        "links": (
            "links",
            "The strongest pairs of a gene and a parameter (unconstrained), with Huber's regression.",
            partial(_links, chain, genes, analysis),
        ),
        "prediction": (
            "prediction",
            "The errors of unfitted cells, by where their parameters come from.",
            lambda: _prediction(tables["prediction"]),
        ),
    }
    return {name: Plot(caption, draw) for name, (needs, caption, draw) in drawn.items() if needs in tables}


def _colours(labels: Any) -> list[str]:
    return [colour_of(label - 1) for label in labels]


def _series(rows: Measurements, like: Measurements) -> Any:
    """The rows of the first experiment and observable of `like`, in order of time."""
    chosen = np.flatnonzero((rows.observable == like.observable[0]) & (rows.experiment == like.experiment[0]))
    return chosen[np.argsort(rows.time[chosen])]


def _fits(chain: Chain, population: Population) -> Figure:
    cells = sorted(chain.accepted, key=lambda cell: cell.record["error"])
    figure, axes = panels(min(len(cells), _SHOWN))
    for panel, index in zip(axes, np.linspace(0, len(cells) - 1, len(axes)).astype(int), strict=True):
        cell = cells[index]
        rows = population.data[cell.name]
        at = _series(rows, rows)
        panel.plot(rows.time[at], rows.value[at], ".", color=MUTED, markersize=3)
        panel.plot(rows.time[at], cell.array("fitted")[at], color=COLOURS[0])
        name_panel(panel, f"{cell.name}: error {cell.record['error']:.3g}", "time", rows.observable[0])
    return figure


def _along(chain: Chain, analysis: Analysis) -> Figure:
    places = [place for place, cell in enumerate(chain.cells, 1) if not cell.record["skipped"]]
    low, middle, high = (
        np.array([cell.marginals(field) for cell in chain.accepted])[:, chain.acting].T
        for field in ("q05", "q50", "q95")
    )
    count, colours = min(len(chain.names), _MOST_PARAMETERS), _colours(analysis.labels)
    figure, axes = panels(count, columns=4 if count > 9 else 0)
    for i, panel in enumerate(axes):
        panel.vlines(places, low[i], high[i], colours, linewidth=0.8, alpha=0.6, rasterized=len(places) > 300)
        panel.scatter(places, middle[i], 6, colours, rasterized=len(places) > 300)
        name_panel(panel, chain.names[i], "place in the order")
    return figure


def _correlations(table: pandas.DataFrame) -> Figure:
    figure, (panel,) = panels(1)
    for line in (panel.axhline, panel.axvline):
        line(0, color=MUTED, linewidth=0.6)
    panel.hlines(table["between"], table["within_q05"], table["within_q95"], COLOURS[0], alpha=0.3)
    panel.scatter(table["within"], table["between"], 14, COLOURS[0])
    for row in table.loc[np.hypot(table["within"], table["between"]).nlargest(_SHOWN).index].itertuples():
        text, at = literal(f"{row.first}, {row.second}"), (row.within, row.between)
        panel.annotate(text, at, (0, 4), textcoords="offset points", fontsize=7, ha="center")
    panel.set(xlim=(-1.1, 1.1), ylim=(-1.1, 1.1))
    name_panel(panel, "Correlations of parameters", "within a cell", "between cells")
    return figure


def _sensitivity(table: pandas.DataFrame) -> Figure:
    figure, (panel,) = panels(1, bottom=0.9)
    for colour, shift, column, label in (
        (0, -0.12, "at_q01", "at its 1% quantile"),
        (1, 0.12, "at_q99", "at 99%"),
    ):
        by = table.groupby("parameter", sort=False)[column]
        low, middle, high = (by.quantile(share) for share in (0.25, 0.5, 0.75))
        places, bars = np.arange(len(middle)), (middle - low, high - middle)
        panel.errorbar(
            places + shift, middle, bars, fmt="o", color=COLOURS[colour], markersize=4, label=label
        )
    panel.set_xticks(places, [literal(name, 12) for name in middle.index], rotation=45, ha="right")
    panel.set(xlim=(-0.5, len(places) - 0.5), ylim=(0, 1.15 * panel.get_ylim()[1]))
    name_panel(panel, "Sensitivity across the posterior", "", "distance of the response")
    add_legend(panel)
    return figure


def _focal(table: pandas.DataFrame) -> Figure:
    figure, (panel,) = panels(1)
    focal = table["cell"][table["relation"] == "focal"].iloc[0]
    kinds = (
        ("other", MUTED, "other cells"),
        ("similar", COLOURS[1], "similar expression"),
        ("focal", COLOURS[0], focal),
    )
    for relation, colour, label in kinds:
        if len(rows := table[table["relation"] == relation]):
            points = (rows[name] for name in ("pc1", "pc2", "pc2_sd", "pc1_sd"))
            panel.errorbar(*points, "o", color=colour, markersize=4, linewidth=0.6, label=literal(label))
    name_panel(panel, f"About {focal}", "first component", "second component")
    add_legend(panel)
    return figure


def _clusters(chain: Chain, population: Population, analysis: Analysis) -> Figure:
    figure, axes = panels(int(analysis.labels.max()))
    like = population.data[chain.accepted[0].name]
    for label, panel in enumerate(axes, 1):
        members = np.flatnonzero(analysis.labels == label)
        for index in members[:: len(members) // _MOST_TRACES + 1]:
            rows = population.data[chain.accepted[index].name]
            at = _series(rows, like)
            panel.plot(rows.time[at], rows.value[at], color=_colours([label])[0], linewidth=0.6, alpha=0.5)
        name_panel(panel, f"Cluster {label}: {len(members):,} cells", "time", like.observable[0])
    limits = [limit for panel in axes for limit in panel.get_ylim()]
    for panel in axes:
        panel.set_ylim(min(limits), max(limits))
    return figure


def _links(chain: Chain, genes: Genes | None, analysis: Analysis) -> Figure:
    assert genes is not None
    table = analysis.tables["links"].head(_SHOWN)
    known = [index for index, cell in enumerate(chain.accepted) if cell.name in genes.row]
    expression = genes.of([chain.accepted[index].name for index in known])
    figure, axes = panels(len(table))
    for panel, row in zip(axes, table.itertuples(), strict=True):
        x = expression[:, np.argmax(genes.names == row.gene)]
        y, ends = analysis.values[known, chain.names.index(row.parameter)], np.array([x.min(), x.max()])
        panel.scatter(x, y, 9, _colours(analysis.labels[known]))
        panel.plot(ends, row.intercept + row.slope * ends, "-" if row.significant else ":", color="black")
        verdict = f"adjusted p = {row.p_adjusted:.1g}" if row.significant else "not significant"
        name_panel(
            panel, f"r = {row.correlation:.2f}, {verdict}", row.gene, f"{row.parameter}, unconstrained"
        )
    return figure


def _prediction(table: pandas.DataFrame) -> Figure:
    figure, (panel,) = panels(1)
    for colour, source in zip(COLOURS, SOURCES, strict=False):
        if len(errors := table[source].dropna()):
            panel.ecdf(
                errors, color=colour, label="the spec's values" if source == "nominal" else f"a {source} cell"
            )
    name_panel(panel, "Prediction of unfitted cells", "error", "share of cells")
    add_legend(panel)
    return figure
