"""Tables as CSV that keeps every digit, and whose text no spreadsheet takes for a formula."""

import codecs
import re
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import pandas
import pyarrow
from pyarrow import ArrowException, Table, compute, csv

from dynspec.formats.spreadsheets import inert
from dynspec.problem import Location
from dynspec.problem.errors import bad_input
from dynspec.runs.records import TableEntry

_KINDS: dict[str, Literal["integer", "number", "boolean"]] = {
    "i": "integer", "u": "integer", "f": "number", "b": "boolean",
}  # fmt: skip
_ARROW_TYPES = {"text": "string", "integer": "int64", "number": "double", "boolean": "bool"}
_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_BLOCK_BYTES, _BLOCK_CELLS = 1 << 24, 1 << 19


def table_csv(frame: pandas.DataFrame, file: str) -> tuple[TableEntry, bytes]:
    frame = frame.reset_index(drop=frame.index.names == [None]).infer_objects().rename(columns=str)
    entry = TableEntry(
        file=file,
        rows=len(frame),
        columns={name: _KINDS.get(dtype.kind, "text") for name, dtype in frame.dtypes.items()},
    )
    pieces = [",".join(map(_field, frame.columns)).encode() + b"\r\n"]
    if width := len(frame.columns):
        size = max(_BLOCK_CELLS // width, 1000)
        pieces += [_lines(frame.iloc[first : first + size]) for first in range(0, len(frame), size)]
    mark = b"" if all(each.isascii() for each in pieces) else codecs.BOM_UTF8  # Excel needs it
    return entry, b"".join([mark, *pieces])


def _lines(frame: pandas.DataFrame) -> bytes:
    """By pyarrow, which spells numbers ten times as fast as pandas. Its own writer would quote all text."""
    empty = "" if len(frame.columns) > 1 else '""'  # an empty line is no row
    cells = [_cells(column).fill_null(empty) for _, column in frame.items()]
    lines = compute.binary_join_element_wise(*cells, ",")
    block = compute.binary_join(pyarrow.ListArray.from_arrays([0, len(lines)], lines), "\r\n")
    return block[0].as_buffer().to_pybytes() + b"\r\n"


def _cells(column: pandas.Series) -> Any:
    if column.dtype.kind not in "iuf":
        # Equal objects, such as 1 and True, may differ in spelling.
        codes, distinct = (column.map(str, "ignore") if column.dtype == object else column).factorize()
        spelled = pyarrow.array([_field(each) or None for each in distinct], "string")
        return spelled.take(pyarrow.array(codes, mask=codes < 0))
    spelled = pyarrow.array(column, from_pandas=True).cast("string")
    if column.dtype.kind != "f":
        return spelled
    is_whole = compute.ascii_is_decimal(compute.ascii_ltrim(spelled, "-"))
    return compute.binary_join_element_wise(spelled, compute.if_else(is_whole, ".0", ""), "")


def _field(cell: Any) -> str:
    text = str(_marked(cell))
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def read_table(path: Path, entry: TableEntry, rows: int | None = None) -> pandas.DataFrame:
    """By pyarrow, which reads every number back exactly; not all versions of pandas do."""
    types = {_marked(name): _ARROW_TYPES[kind] for name, kind in entry.columns.items()}
    reading = csv.ReadOptions(block_size=_BLOCK_BYTES), csv.ParseOptions(newlines_in_values=True)
    try:
        with csv.open_csv(path, *reading, csv.ConvertOptions(column_types=types, null_values=[""])) as blocks:
            table = Table.from_batches(islice(blocks, rows and 1), blocks.schema)
        frame = table.slice(0, rows).rename_columns(list(entry.columns)).to_pandas()
    except ArrowException as error:
        raise bad_input(f"this table is damaged ({error})", Location(str(path)), "Restore it.") from None
    for name, kind in entry.columns.items():
        if kind == "text":
            frame[name] = frame[name].str.removeprefix("'")
    return frame


def _marked(cell: Any) -> Any:
    """Reading takes one apostrophe off, so text that starts with one gets another."""
    if not isinstance(cell, str):
        return cell
    return f"'{cell}" if cell.startswith("'") else inert(cell)
