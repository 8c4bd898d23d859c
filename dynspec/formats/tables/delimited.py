"""The rows of a text file, for each separator that it may have."""

import csv
import io
import itertools
import re
from collections.abc import Iterator

from dynspec.problem import Location
from dynspec.problem.errors import bad_input

Row = tuple[int, list[str]]  # its line, and its cells

_SEPARATORS = ("\t", ";", ",", "|", " ")
_DECLARED = re.compile(r'"?sep=(.)"?[;,\t]*(?=[\r\n])', re.IGNORECASE)  # Excel's own first line
_FENCE = re.compile(r"^```\w{0,9}\r?$", re.MULTILINE)
_MARKED = ("'=", "'+", "'-", "'@", "''")  # the apostrophe keeps a spreadsheet from computing the cell
_END = "\0"  # no text holds it
_MOST_LINES_SAMPLED = 1000


class Delimited:
    def __init__(self, text: str, file: str) -> None:
        declared = _DECLARED.match(text)
        self.separators = (declared[1],) if declared and declared[1] != '"' else _SEPARATORS
        text = text[declared.end() :] if declared else text
        text = _FENCE.sub("", text) if text.startswith("```") else text
        self._file, self._has_marks = file, "'" in text
        self._stream = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline=None)
        self._sample = list(itertools.islice(self._stream, _MOST_LINES_SAMPLED))
        csv.field_size_limit(1 << 24)

    def commonest_separator(self) -> str | None:
        """The first that most lines have: a comma may be a decimal mark, and a space part of a label."""
        lines = [line for line in self._sample if line.strip()]
        return next((s for s in self.separators if 2 * sum(s in line for line in lines) > len(lines)), None)

    def sample(self, separator: str) -> Iterator[Row]:
        """The first rows, line by line, so that a wrong separator makes no mistake."""
        for number, line in enumerate(self._sample, 1):
            cells = [cell.strip("\"' \t\n") for cell in line.split(separator)]
            if any(cells):
                yield number, _rejoined([*filter(None, cells)]) if separator == " " else cells

    def rows(self, separator: str) -> Iterator[Row]:
        """Those that are not empty. It can be called once."""
        lines = itertools.chain(self._sample, self._stream, [_END])
        reader, last = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
        try:
            for typed in reader:
                cells, first, last = [*map(str.strip, typed)], last + 1, reader.line_num
                if last > first:
                    self._check_quotes(typed, separator, first)
                if self._has_marks:
                    cells = [cell[1:] if cell.startswith(_MARKED) else cell for cell in cells]
                if any(cells) and cells[0] != _END:
                    yield first, _rejoined(cells) if separator == " " else cells
        except csv.Error as error:
            raise bad_input(str(error), Location(self._file, last + 1), "Check the quotes here.") from None

    def _check_quotes(self, cells: list[str], separator: str, line: int) -> None:
        """A stray quote, such as a ditto mark, would swallow the rows below it."""
        like_a_row = re.compile(rf"\d{re.escape(separator)}[-<\d]")
        for cell in cells:
            rest = cell.partition("\n")[2]
            if _END in cell or (rest.count(separator) >= len(cells) - 1 and like_a_row.search(rest)):
                message = "a quote opens on this line, and takes in the rows below"
                raise bad_input(message, Location(self._file, line), "Close it, or remove it.")


def _rejoined(cells: list[str]) -> list[str]:
    """The space after the '#' of a comment separates nothing."""
    return ["# " + "".join(cells[1:2]), *cells[2:]] if cells[0] == "#" else cells
