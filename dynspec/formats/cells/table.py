"""A table with a row for each cell; or, if it holds only expression, one with a row for each gene."""

from collections.abc import Collection
from dataclasses import replace
from itertools import filterfalse, islice

import numpy as np

from dynspec.formats.cells.base import Expression, Floats, Labels, label_text
from dynspec.formats.tables import Table, is_missing, is_number
from dynspec.problem.errors import Mistakes, bad_input

CELL_HEADERS = ("cell", "cells", "cell_id", "barcode")
_GENE_HEADERS = ("gene", "genes", "gene_id", "gene_name", "symbol", "feature")
_TOTALS = ("total", "totals", "sum")
_LOOKED_AT = 50  # values, to tell a column of text from one of numbers


class TableFile:
    def __init__(self, table: Table, genes: Collection[str] | None) -> None:
        self.at, table = table.at(), _without_totals(table)
        if first := _column_of_genes(table, genes):
            table = replace(table, columns={first: table.columns[first], **table.columns})
        self._given, self._is_turned = table, first is not None
        self._table = table = _turned(table) if self._is_turned else table
        self._named_by = None if self._is_turned else next(filter(None, map(table.find, CELL_HEADERS)), None)
        self.columns = list(table.columns)
        if self._is_turned:
            self.names = np.array(list(self._given.columns)[1:], str)
        else:
            self.names = (
                self.labels(self._named_by) if self._named_by else np.arange(1, len(table) + 1).astype(str)
            )

    @property
    def layers(self) -> list[str]:
        return ["X"]

    def labels(self, column: str) -> Labels:
        cells = self._table.columns[column]
        texts = {cell: "" if is_missing(cell) else label_text(cell) for cell in set(cells)}
        return np.array([texts[cell] for cell in cells], str)

    def numbers(self, column: str) -> Floats:
        mistakes = Mistakes()
        values = self._table.numbers(column, mistakes)
        mistakes.raise_if_any()
        return values

    def expression(self, layer: str | None = None, annotations: Collection[str] = ()) -> Expression:
        from scipy.sparse import csr_matrix

        if layer not in (None, "X"):
            raise bad_input(f"a table has no layer '{layer}'", self.at, "Remove 'layer'.")
        table, mistakes = self._given, Mistakes()
        if self._is_turned:
            headers = list(table.columns)[1:]
        else:
            skipped = self._named_by, table.row_numbers()
            headers = [
                header
                for header, cells in table.columns.items()
                if header not in skipped and header not in annotations and _holds_numbers(cells)
            ]
        values = np.empty((len(headers), len(table)), np.float32)
        for row, header in enumerate(headers):
            values[row] = table.numbers(header, mistakes)
            mistakes.raise_if_any()
        if self._is_turned:
            return Expression(csr_matrix(values), np.array(next(iter(table.columns.values())), str))
        return Expression(csr_matrix(values.T), np.array(headers, str))


def _holds_numbers(cells: list[str]) -> bool:
    return any(map(is_number, islice(filterfalse(is_missing, cells), _LOOKED_AT)))


def _column_of_genes(table: Table, genes: Collection[str] | None) -> str | None:
    """None if the rows are cells."""
    if genes is None or any(map(table.find, genes)):
        return None
    first, wanted = next(iter(table.columns), ""), {gene.lower() for gene in genes}
    if any(cell.lower() in wanted for cell in table.cells(first)):
        return first
    return next(filter(None, map(table.find, _GENE_HEADERS)), None)


def _without_totals(table: Table) -> Table:
    if not any(cells and cells[-1].lower() in _TOTALS for cells in list(table.columns.values())[:1]):
        return table
    return replace(
        table, columns={n: cells[:-1] for n, cells in table.columns.items()}, lines=table.lines[:-1]
    )


def _turned(table: Table) -> Table:
    genes, *cells = table.columns.values()
    rows = map(list, zip(*cells, strict=True))
    return replace(
        table, columns=dict(zip(genes, rows, strict=False)), lines=[table.header_line] * len(cells)
    )
