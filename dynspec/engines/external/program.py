"""One run of an outside program: lines of `name value` in, and tables out."""

import math
import re
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np

from dynspec.engines.external.request import BadOutput, Design, Floats, Simulate
from dynspec.problem import limits

_SAME_POINT = 1e-5  # relative; C's %g prints six digits
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


def ending(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    return f"was ended by signal {-status} ({signal.strsignal(-status)})"


class Program:
    batch = False

    def __init__(self, command: tuple[str, ...], folder: Path) -> None:
        if shutil.which(command[0]) is None:
            raise BadOutput(f"needs the program '{command[0]}', which is not installed or not on the PATH")
        self.command, self.input, self.errors = command, folder / "input", folder / "errors"

    def prepared(self, design: Design, names: tuple[str, ...]) -> Simulate:
        points = "".join(
            f"{name} {_text(point)}\n" for name, asked in design.named_points.items() for point in asked
        )

        def simulate(values: list[float], seed: int) -> dict[str, Floats]:
            given = {"seed": str(1 + seed % ((1 << 31) - 1))}  # R's seeds have 31 bits
            given |= {name: _text(value) for name, value in zip(names, values, strict=True)}
            words = [_PLACEHOLDER.sub(lambda m: given.get(m[1], m[0]), word) for word in self.command]
            lines = "".join(f"{name} {value}\n" for name, value in given.items())
            return read_outputs(self._run(words, lines + points), design)

        return simulate

    def _run(self, words: list[str], text: str) -> str:
        # Files, as a program need not read its input before it writes, nor at all.
        with self.input.open("w+b") as given, self.errors.open("w+b") as errors:
            given.write(text.encode())
            given.seek(0)
            with subprocess.Popen(words, stdin=given, stdout=subprocess.PIPE, stderr=errors) as process:
                assert process.stdout is not None
                printed = process.stdout.read(limits.SIMULATOR_OUTPUT_BYTES + 1)
                if len(printed) > limits.SIMULATOR_OUTPUT_BYTES:
                    process.kill()
                    raise BadOutput(f"printed more than {limits.SIMULATOR_OUTPUT_BYTES >> 20} MiB")
            if process.returncode:
                errors.seek(max(errors.seek(0, 2) - 300, 0))
                said = " ".join(errors.read().decode(errors="replace").split())
                raise BadOutput(ending(process.returncode) + (f", saying: {said}" if said else ""))
        return printed.decode("utf-8-sig", errors="replace")


def _text(value: float) -> str:
    """Exact, and without a decimal point if it is whole, for programs that read an integer."""
    return repr(float(value)).removesuffix(".0")


def read_outputs(text: str, design: Design) -> dict[str, Floats]:
    """A line that names an output heads a table, which goes on while lines hold numbers."""
    tables: list[tuple[list[str], list[list[float]]]] = []
    is_open = False
    for line in filter(str.strip, text.splitlines()):
        cells = [cell.strip().strip('"') for cell in line.split("," if "," in line else None)]
        try:
            numbers = [math.nan if cell in ("", "NA") else float(cell) for cell in cells]
        except ValueError:
            is_open = not design.outputs.keys().isdisjoint(cells)
            tables += [(cells, [])] * is_open
            continue
        if is_open:
            header, rows = tables[-1]
            if len(numbers) != len(header):
                raise BadOutput(f"printed '{line[:80]}' below the {len(header)} columns {', '.join(header)}")
            rows.append(numbers)
    outputs = {}
    for header, rows in tables:
        columns = dict(zip(header, np.reshape(rows, (len(rows), len(header))).T, strict=True))
        for name in columns.keys() & design.outputs.keys():
            axis = design.outputs[name]
            printed = columns.get(axis, columns.get("times") if axis == "time" else None)
            rows_asked = slice(None) if printed is None else _rows_at(design.points[axis], printed, axis)
            outputs[name] = columns[name][rows_asked]
    if lacking := [name for name in design.outputs if name not in outputs]:
        raise BadOutput(f"printed no column headed '{lacking[0]}'; its output begins {text[:80]!r}")
    return outputs


def _rows_at(asked: Floats, printed: Floats, axis: str) -> np.ndarray:
    """A table that has a column for its axis may hold other points too, in any order."""
    order = np.argsort(printed, kind="stable")
    padded = np.concatenate([[np.nan], printed[order], [np.nan]])
    above = np.searchsorted(printed[order], asked) + 1
    with np.errstate(invalid="ignore"):
        gaps = [np.where(padded[i] == asked, 0, np.abs(padded[i] - asked)) for i in (above - 1, above)]
    lower, upper = np.nan_to_num(gaps, nan=np.inf, posinf=np.inf)
    gap = np.minimum(lower, upper)
    if (absent := np.isinf(gap) | (gap > _SAME_POINT * np.abs(asked))).any():
        raise BadOutput(f"printed no row for {axis} {asked[absent][0]:g}")
    return order[above - 1 - (lower < upper)]
