"""The rows of files that store numbers and dates as such: workbooks and Parquet."""

import datetime
import io
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from dynspec.formats.tables.delimited import Row
from dynspec.formats.tables.numerals import Stored
from dynspec.problem import Location, limits
from dynspec.problem.errors import SpecError, bad_input

_ZIP, _OLD_EXCEL, _PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"
# Programs that write formulas without computing them leave no result, or a 0 and a request to compute.
_NO_RESULT = re.compile(rb"</f></c>|fullCalcOnLoad=\"(?:1|true)\"")


def is_workbook(content: bytes) -> bool:
    return content.startswith((_ZIP, _OLD_EXCEL))


def is_parquet(content: bytes) -> bool:
    return content.startswith(_PARQUET) and content.endswith(_PARQUET)


def check_size(cells: int, at: Location) -> None:
    if cells > limits.TABLE_CELLS:
        raise bad_input(f"this table has over {limits.TABLE_CELLS:,} cells", at, "Split it, or thin it.")


class Workbook:
    """xlsx, xlsm, xlsb, xls or ods."""

    def __init__(self, content: bytes, file: str) -> None:
        import python_calamine

        self._content, self._at = content, Location(file)
        with self._reading():
            self._zip = zipfile.ZipFile(io.BytesIO(content)) if content.startswith(_ZIP) else None
            members = self._zip.infolist() if self._zip else []
            if sum(each.file_size for each in members) > limits.FILE_BYTES:
                message = f"this workbook expands to more than {limits.FILE_BYTES >> 20} MiB"
                raise bad_input(message, self._at, "Save the sheet as CSV.")
            self._members = [each.filename for each in members]
            self._book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        self.sheets = list(self._book.sheet_names)
        self.visible = [
            each.name
            for each in self._book.sheets_metadata
            if each.visible == python_calamine.SheetVisibleEnum.Visible
            and each.typ == python_calamine.SheetTypeEnum.WorkSheet
        ]

    def rows(self, name: str) -> Iterator[Row]:
        """Those that are not empty. A cell that is merged downwards stands in each of its rows."""
        with self._reading():
            sheet = self._book.get_sheet_by_name(name, load_merged_cells="content.xml" not in self._members)
            merged = sheet.merged_cell_ranges if "content.xml" not in self._members else []
            formulas = self._formulas(name) if self._may_lack_results else {}
            height, width = (end + 1 for end in sheet.end or (0, 0))
            check_size(height * width, self._at)
            grid: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        height = max([len(grid), *(row + 1 for row, _ in formulas)])
        grid += [[] for _ in range(height - len(grid))]
        for (row, column), formula in formulas.items():
            grid[row] += [""] * (column + 1 - len(grid[row]))
            grid[row][column] = grid[row][column] or formula
        for (top, column), (bottom, _) in merged:
            for cells in grid[top + 1 : bottom + 1]:
                if column < min(len(cells), len(grid[top])):
                    cells[column] = grid[top][column]
        for line, cells in enumerate(grid, 1):
            if any(texts := [*map(_text, cells)]):
                yield line, texts

    @cached_property
    def _may_lack_results(self) -> bool:
        names = [name for name in self._members if re.fullmatch(r"xl/(workbook|worksheets/\w+)\.xml", name)]
        parts = [self._zip.read(name) for name in names] if self._zip else []
        return any(b"</f>" in part for part in parts) and any(map(_NO_RESULT.search, parts))

    def _formulas(self, name: str) -> dict[tuple[int, int], str]:
        import openpyxl

        sheet = openpyxl.load_workbook(io.BytesIO(self._content), read_only=True)[name]
        sheet.reset_dimensions()
        cells = (cell for row in sheet.iter_rows() for cell in row if cell.data_type == "f")
        return {(c.row - 1, c.column - 1): c.value if isinstance(c.value, str) else "=" for c in cells}

    @contextmanager
    def _reading(self) -> Iterator[None]:
        from python_calamine import CalamineError

        try:
            yield
        except SpecError:
            raise
        except (
            CalamineError,
            zipfile.BadZipFile,
            zlib.error,
            ValueError,
            KeyError,
            OSError,
            NotImplementedError,
        ) as error:
            remedy = "Save it again as .xlsx, without a password."
            raise bad_input(f"cannot read the workbook: {error}", self._at, remedy) from None


def parquet_rows(content: bytes, file: str) -> Iterator[Row]:
    from pyarrow import ArrowException, parquet

    try:
        stored = parquet.ParquetFile(io.BytesIO(content))
        check_size(stored.metadata.num_rows * stored.metadata.num_columns, Location(file))
        frame = stored.read().to_pandas()
    except SpecError:
        raise
    except (ArrowException, OSError, ValueError, KeyError) as error:
        raise bad_input(f"cannot read the table: {error}", Location(file), "Save it again.") from None
    frame = frame.reset_index(allow_duplicates=True) if any(frame.index.names) else frame
    columns = [map(_text, each.astype(object).where(each.notna(), "").tolist()) for _, each in frame.items()]
    yield 1, [*map(_text, frame.columns)]
    for line, cells in enumerate(zip(*columns, strict=True), 2):
        if any(cells):
            yield line, list(cells)


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        return Stored(text) if text[-4:-3] == "." else text
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell).replace("\xa0", " ").strip()
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(abs(cell.total_seconds()), 60)
        return f"{'-' * (cell.days < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    if isinstance(cell, datetime.date | datetime.time):
        return str(cell)
    return str(getattr(cell, "value", cell))  # an error's value is its text, such as #DIV/0!
