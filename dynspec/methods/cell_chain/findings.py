"""What a chain of cells has found, in words."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from dynspec.methods.cell_chain.analysis import FEWEST_CELLS, Analysis
from dynspec.methods.cell_chain.chain import Chain
from dynspec.methods.cell_chain.courses import flat_error
from dynspec.methods.cell_chain.options import CellChainOptions
from dynspec.methods.cell_chain.ordering import Order
from dynspec.methods.cell_chain.population import Population
from dynspec.methods.cell_chain.result import CellChainResult
from dynspec.methods.shared.wording import counted
from dynspec.problem.errors import listing
from dynspec.problem.grouping import rows_by

_CORRELATED = 0.5  # of successive residuals
_POOR = 0.8  # of a flat line's error
_UNINFORMED = 0.2  # the share of a prior's variance that a cell's data remove
_PRIORS = {
    "population": "learned from all cells so far, and from the spec's",
    "thesis": "the last cell's posterior, widened and clipped",
    "none": "the spec's, for every cell",
}
_SOURCES = {
    "similar": "the posterior of the cell with the most similar expression",
    "random": "that of a random cell",
    "nominal": "the spec's values",
}


def _cells(names: Sequence[str]) -> str:
    return f"{counted(len(names), 'cell')} ({listing(names, 5)})"


def answer(result: CellChainResult, analysis: Analysis, options: CellChainOptions) -> Iterator[str]:
    cells, tables = result.cells.values(), analysis.tables
    errors = [cell.error for cell in cells if not cell.skipped and cell.error is not None]
    yield f"{sum(cell.converged for cell in cells):,} of {len(cells):,} cells converged." + (
        f" The median error, the distance from trace to simulation, is {np.median(errors):.3g}."
        if errors
        else ""
    )
    names = list(result.left_out)
    for reason, rows in rows_by(result.left_out.values()).items():
        yield f"Left out for {reason}: {_cells([names[row] for row in rows])}."
    if "clusters" in tables and result.clusters > 1:
        sizes = listing(map(str, tables["clusters"]["cells"]))
        asked = ", as asked" * bool(options.clusters)
        yield f"The posteriors form {result.clusters} clusters{asked}, of {sizes} cells."
    elif "clusters" in tables and not options.clusters:
        yield "The posteriors give no evidence of clusters."
    for label, genes in result.markers.items():
        yield f"Cluster {label} is marked by {listing(genes, 5)}."
    genes = [f"{link.gene} (r = {link.correlation:.2f})" for link in result.links]
    for parameter, rows in rows_by(link.parameter for link in result.links).items():
        yield f"Genes that go with '{parameter}': {listing([genes[row] for row in rows], 4)}."
    if "links" in tables and not genes:
        yield "No gene goes with a parameter, once corrected for multiple tests."
    if predicted := [
        f"{e:.3g} from {_SOURCES[s]}" for s, e in result.prediction_errors.items() if e is not None
    ]:
        yield f"The median error in predicting unfitted cells is {'; '.join(predicted)}."


def doubts(chain: Chain, analysis: Analysis, options: CellChainOptions) -> Iterator[str]:
    if skipped := [cell for cell in chain.cells if cell.record["skipped"]]:
        yield (
            f"Skipped, as they did not converge: {_cells([cell.name for cell in skipped])}. Their numbers are not "
            f"a posterior, and are in no analysis. In {skipped[0].name}, {skipped[0].record['faults'][0]}."
        )
    if lenient := [cell.name for cell in chain.accepted if not cell.record["converged"]]:
        yield f"Not converged, but used because of 'accept: thesis': {_cells(lenient)}."
    if len(chain.accepted) < FEWEST_CELLS:
        yield f"With fewer than {FEWEST_CELLS} usable cells, there is no analysis of the population."
    elif options.focal and all(cell.name != options.focal for cell in chain.accepted):
        yield f"The focal cell {options.focal} has no posterior, so the most typical cell stands in."
    if options.transfer == "thesis":
        yield "The thesis's priors narrow and drift along a chain, so the intervals may be far too narrow."
    correlations = [cell.record["residual_correlation"] for cell in chain.accepted]
    if correlations and (typical := np.median(correlations)) > _CORRELATED:
        yield (
            f"Successive residuals are correlated ({typical:.2f} in the median cell), so the intervals are too "
            "narrow. Smoothing does that, and so does a model that misses the traces' shape. Thinning helps."
        )
    if (table := analysis.tables.get("parameters")) is not None and (
        names := list(table["parameter"][table["informed"] < _UNINFORMED])
    ):
        yield f"A cell's data say little about {listing(names)}: those posteriors mostly repeat the prior."


def fit_doubts(chain: Chain, population: Population) -> Iterator[str]:
    poor = [
        cell.name
        for cell in chain.accepted
        if cell.record["error"] > _POOR * flat_error(population.data[cell.name])
    ]
    if poor:
        yield (
            f"Fitted hardly better than by a flat line: {_cells(poor)}. Unless those traces are mostly noise, "
            "the model or a prior rules them out, or their best mode was missed: raise 'starts'."
        )


def data_doubts(population: Population, order: Order, unmatched: dict[str, list[str]]) -> Iterator[str]:
    for lack, names in unmatched.items():
        if names:
            yield f"Without {lack}: {_cells(names)}. The table 'unmatched' lists them."
    if alike := _alike(*unmatched.values()) if unmatched else []:
        yield f"Names must match exactly. If these are the same cells, rename them: {listing(alike, 3)}."
    if population.gappy:
        yield f"Fitted to the values they have, despite gaps: {_cells(population.gappy)}."
    if order.parts > 1:
        yield (
            f"The graph of similarity falls into {order.parts} parts. From the end of each, the order goes on "
            "at the most similar cell left."
        )


def _alike(traced: Sequence[str], expressed: Sequence[str]) -> list[str]:
    """Names that differ only in letter case, punctuation, or the suffix of a 10x barcode."""

    def bare(name: str) -> str:
        return re.sub(r"[\W_]", "", name.casefold())

    spellings = {bare(each): name for name in expressed for each in (name.removesuffix("-1"), name)}
    return [f"{name} and {spellings[bare(name)]}" for name in traced if bare(name) in spellings]


def choices(chain: Chain, order: Order, options: CellChainOptions) -> dict[str, str]:
    pieces = f"; cut into {chain.count} chains side by side" * (chain.count > 1)
    found = {"order": order.reason + pieces, "priors": _PRIORS[options.transfer]}
    if surprising := [cell.name for cell in chain.cells if cell.record["surprising"]]:
        found["priors"] += f"; the spec's alone for {_cells(surprising)} unlike those before"
    return found
