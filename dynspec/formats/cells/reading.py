"""Open a file of cells, in the format that its name tells."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from dynspec.formats.cells.base import CellFile
from dynspec.formats.cells.table import CELL_HEADERS, TableFile
from dynspec.formats.files import Files
from dynspec.formats.tables import Layout, parse_table
from dynspec.formats.tables.numerals import Mark
from dynspec.problem import Location, limits
from dynspec.problem.errors import bad_input


def is_anndata(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith(".h5ad")


def open_cells(
    files: Files,
    path: Path,
    named_at: Location | None = None,
    sheet: str | None = None,
    genes: Collection[str] | None = None,
    decimal: Mark | None = None,
) -> CellFile:
    """Raises `SpecError`. With `genes`, even none, a table may have a row for each gene; they help to tell."""
    content = files.bytes(path, named_at)
    opened: CellFile
    if is_anndata(path.name):
        from dynspec.formats.cells.h5ad import AnnDataFile

        opened = AnnDataFile(content, Location(str(path)))
    elif len(content) > limits.CELL_TABLE_BYTES:
        message = f"'{path}' is a table of more than {limits.CELL_TABLE_BYTES >> 20} MiB"
        raise bad_input(message, named_at, "Save it as an AnnData file (.h5ad), or with fewer columns.")
    else:
        table = parse_table(content, path, Layout(sheet=sheet, row_names=CELL_HEADERS[0]))
        opened = TableFile(replace(table, decimal=decimal), genes)
    if not len(opened.names):
        raise bad_input("this file holds no cells", opened.at, "Add a row for each cell.")
    return opened
