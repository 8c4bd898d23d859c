"""What a target makes of a problem, before anything is written."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from dynspec.formats.spreadsheets import inert
from dynspec.problem import Problem, SolverOptions
from dynspec.problem.errors import listing


@dataclass
class Draft:
    """`stem` starts the name of every file. The first file is the one to load."""

    stem: str
    files: dict[str, str | bytes] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    renamed: dict[str, str] = field(default_factory=dict)

    @property
    def contents(self) -> dict[str, bytes]:
        return {name: each.encode() if isinstance(each, str) else each for name, each in self.files.items()}

    def add_table(self, ending: str, rows: Sequence[Mapping[str, str]], always: Sequence[str] = ()) -> str:
        """Empty columns are left out, except those in `always`. Returns the file's name."""
        used = (column for row in rows for column, cell in row.items() if cell)
        columns, text = list(dict.fromkeys([*always, *used])), io.StringIO()
        delimiter = "\t" if ending.endswith(".tsv") else ","
        writer = csv.DictWriter(
            text, columns, extrasaction="ignore", delimiter=delimiter, lineterminator="\n"
        )
        writer.writerow({column: inert(column) for column in columns})
        writer.writerows(rows)
        self.files[self.stem + ending] = text.getvalue()
        return self.stem + ending

    def note_names(self, message: str, names: Iterable[str]) -> None:
        if names := list(names):
            self.notes.append(f"{message}: {listing(names)}.")

    def note_renamed(self, ids: Mapping[str, str]) -> None:
        self.renamed |= {name: new for name, new in ids.items() if name != new}

    def note_solver(self, problem: Problem, target: str) -> None:
        if problem.solver != SolverOptions():
            self.notes.append(f"{target} has no place for the 'solver' settings.")
