"""What result.json and run.json hold."""

from typing import Any, Literal

from pydantic import ConfigDict, Field

from dynspec.formats.copies import Copies
from dynspec.formats.sections import Described

FORMAT = 1
RESULT = "result.json"
REPORT = "report.html"
TASKS = "tasks"
CHECKPOINTS = "checkpoints"
Status = Literal["running", "complete", "interrupted", "failed"]


class TableEntry(Described):
    file: str
    """A CSV file, relative to the run folder."""
    rows: int
    """How many rows it has, below the header."""
    columns: dict[str, Literal["text", "integer", "number", "boolean"]]
    """The type of each column."""


class FigureEntry(Described):
    caption: str
    """What the figure shows."""
    files: list[str] = Field(min_length=1)
    """The figure in each format, SVG first, relative to the run folder."""


class TaskEntry(Described):
    """A finished task. Its method adds the fields that describe what it found."""

    model_config = ConfigDict(extra="allow")

    kind: str
    """The kind of task."""
    name: str
    """The kind, numbered from its second use on: "fit", "fit-2"."""
    seconds: float
    """The wall-clock time spent on it, over all attempts."""
    options: dict[str, Any]
    """Its options, with the defaults filled in."""
    answer: list[str]
    """What it found, in plain words."""
    doubts: list[str]
    """Whatever should make the reader doubt the answer."""
    choices: dict[str, str]
    """Each automatic choice, with its reason."""
    tables: dict[str, TableEntry]
    """Its tables, by name."""
    figures: dict[str, FigureEntry]
    """Its figures, by name."""
    files: dict[str, str] = Field(default_factory=dict)
    """Its other files, by name, relative to the run folder."""


class Unfinished(Described):
    """The task that was under way."""

    name: str
    """The task's name."""
    seconds: float = 0.0
    """The wall-clock time spent on it so far."""
    stage: str | None = None
    """The kind of work that it was doing."""
    done: int = 0
    """How many units of that work are in checkpoints."""
    total: int = 0
    """How many units it has."""


class Result(Described):
    """The result of a dynspec run. A number that is infinite or undefined is null."""

    dynspec: Literal[1] = 1
    """The version of the run folder's format."""
    status: Status
    """Only "complete" says that every task has its result."""
    tasks: list[TaskEntry] = Field(default_factory=list)
    """The finished tasks, in order."""
    unfinished: Unfinished | None = None
    """Where a run that is not complete has got to."""
    error: str | None = None
    """Why the run failed."""

    @property
    def files(self) -> list[str]:
        """This record's own, and all that it names."""
        tables = (table.file for task in self.tasks for table in task.tables.values())
        figures = (file for task in self.tasks for figure in task.figures.values() for file in figure.files)
        return [RESULT, *tables, *figures, *(file for task in self.tasks for file in task.files.values())]


class Attempt(Described):
    """One start or resumption."""

    started: str
    workers: str
    platform: str
    versions: dict[str, str]


class Provenance(Described):
    """run.json: all that is needed to do the run again."""

    dynspec_run: Literal[1] = 1
    name: str
    seed: int
    engine: str | None
    inputs: Copies
    fingerprint: dict[str, str]
    attempts: list[Attempt] = Field(min_length=1)
    outputs: dict[str, str] = Field(default_factory=dict)  # the SHA-256 of each file in `Result.files`
