"""The cells' gene expression: read as the spec is loaded, and normalised when the task runs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dynspec.formats.cells.base import Expression, Floats, Labels, label_text
from dynspec.formats.cells.reading import open_cells
from dynspec.formats.document import Node
from dynspec.formats.files import named_path
from dynspec.formats.origin import Origin
from dynspec.methods.cell_chain.options import CellChainOptions, ExpressionSpec
from dynspec.problem import SpecError
from dynspec.problem.errors import bad_input, listing, suggest


@dataclass(frozen=True)
class Measured:
    cells: Labels
    expression: Expression


@dataclass(frozen=True)
class Genes:
    """The most variable genes of the cells that have a trace, on a log scale."""

    names: Labels
    row: dict[str, int]  # by cell
    values: Floats  # [row, gene]
    treatment: str

    def of(self, cells: Sequence[str]) -> Floats:
        return self.values[[self.row[cell] for cell in cells]]


def prepare(options: CellChainOptions, node: Node, origin: Origin) -> Measured | None:
    traced = list(
        dict.fromkeys(map(label_text, dict.fromkeys(origin.problem.measurements.labels.get("cell", ()))))
    )
    if traced and options.focal is not None and options.focal not in traced:
        remedy = suggest(options.focal, traced, f"Use one of: {listing(traced)}.")
        origin.mistakes.add(f"there is no cell '{options.focal}'", node.find("focal").at, remedy)
    if options.expression is None:
        return None
    try:
        return _read(options.expression, node.find("expression", "file"), origin, traced)
    except SpecError as error:
        origin.mistakes.absorb(error)
        return None


def _read(spec: ExpressionSpec, named: Node, origin: Origin, traced: list[str]) -> Measured:
    file = open_cells(origin.files, named_path(named.folder, spec.file), named.at, spec.sheet)
    cells = np.array([label_text(name) for name in file.names], str)
    distinct, counts = np.unique(cells, return_counts=True)
    if (counts > 1).any():
        message = f"some cells occur more than once: {listing(distinct[counts > 1].tolist())}"
        raise bad_input(message, file.at, "Give each cell one row, and a name of its own.")
    if traced and not np.isin(traced, cells).any():
        message = (
            f"no cell is in both files: the traces have {listing(traced, 5)}, "
            f"and '{spec.file}' has {listing(cells.tolist(), 5)}"
        )
        raise bad_input(
            message, named.at, "Name the cells alike, in a column 'cell' or as an AnnData's index."
        )
    expression = file.expression(spec.layer, spec.ignore)
    values = expression.values.data
    if not len(expression.genes):
        raise bad_input("this file holds no genes", file.at, "Add a column of numbers for each gene.")
    if np.isinf(values).any() or (spec.normalise and (values < 0).any()):
        message = "some values are infinite, or negative and so not counts"
        raise bad_input(message, file.at, "Give finite values; for logarithms, remove 'normalise'.")
    return Measured(cells, expression)


def variable_genes(measured: Measured, spec: ExpressionSpec, cells: Sequence[str]) -> Genes:
    """A missing value counts as its gene's mean."""
    chosen = np.flatnonzero(np.isin(measured.cells, list(cells)))
    matrix = measured.expression.values[chosen].astype(float)
    is_missing = np.isnan(matrix.data)
    gaps = matrix.copy()
    gaps.data, matrix.data[is_missing] = is_missing.astype(float), 0.0
    are_counts = bool((matrix.data >= 0).all() and (matrix.data == np.round(matrix.data)).all())
    treatment = "used as given"
    if len(chosen) and (are_counts if spec.normalise is None else spec.normalise):
        totals = np.asarray(matrix.sum(axis=1)).ravel()
        matrix.data = np.log1p(
            matrix.data * np.median(totals) / np.repeat(totals, np.diff(matrix.indptr)).clip(1e-300)
        )
        treatment = "counts, scaled to the median total and taken as log(1 + x)"
    present = np.maximum(len(chosen) - np.asarray(gaps.sum(axis=0)).ravel(), 1)
    means, squares = (np.asarray(each.sum(axis=0)).ravel() / present for each in (matrix, matrix.power(2)))
    variances = squares - means**2
    top = np.argsort(-variances, kind="stable")[: spec.genes]
    top = np.sort(top[variances[top] > 1e-12 * squares[top]])
    values = matrix[:, top].toarray() + gaps[:, top].toarray() * means[top]
    rows = {cell: row for row, cell in enumerate(measured.cells[chosen].tolist())}
    return Genes(measured.expression.genes[top], rows, values, f"{len(top):,} variable genes; {treatment}")
