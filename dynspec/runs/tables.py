"""Tables as CSV that keeps every digit, and whose text no spreadsheet takes for a formula."""

from itertools import islice
from pathlib import Path
from typing import Any, Literal

import pandas

from dynspec.formats.spreadsheets import inert
from dynspec.problem import Location
from dynspec.problem.errors import bad_input
from dynspec.runs.records import TableEntry

_KINDS: dict[str, Literal["integer", "number", "boolean"]] = {
    "i": "integer", "u": "integer", "f": "number", "b": "boolean",
}  # fmt: skip
_ARROW_TYPES = {"text": "string", "integer": "int64", "number": "double", "boolean": "bool"}
_BLOCK_BYTES = 1 << 24


def table_csv(frame: pandas.DataFrame, file: str) -> tuple[TableEntry, bytes]:
    frame = frame.reset_index(drop=frame.index.names == [None]).infer_objects().rename(columns=str)
    entry = TableEntry(
        file=file,
        rows=len(frame),
        columns={name: _KINDS.get(dtype.kind, "text") for name, dtype in frame.dtypes.items()},
    )
    for name, kind in entry.columns.items():
        if kind == "text":
            frame[name] = frame[name].map({cell: _marked(cell) for cell in frame[name].unique()})
    text = frame.rename(columns=_marked).to_csv(index=False, lineterminator="\r\n")
    return entry, text.encode("ascii" if text.isascii() else "utf-8-sig")  # Excel needs the byte-order mark


def read_table(path: Path, entry: TableEntry, rows: int | None = None) -> pandas.DataFrame:
    """By pyarrow, which reads every number back exactly; not all versions of pandas do."""
    from pyarrow import ArrowException, Table, csv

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
