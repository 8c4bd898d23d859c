"""A run in the terminal: progress on standard error, findings on standard output.

Whatever comes from a spec is wrapped in `Text`, which rich never reads as markup.
"""

import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box, progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dynspec.cli import complain, printable
from dynspec.methods.base import Outcome
from dynspec.runs.progress import Reporter

if TYPE_CHECKING:
    import pandas

_MOST_ROWS = 50
_STEPS_THROUGH_A_LONG_TABLE = 10
_MOST_COLUMNS = 8
_WIDTH_IN_FILES = 200


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """A reader that has left, such as `head`, must not cost the run."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


class Display(Reporter):
    def __init__(self) -> None:
        self.folder: Path | None = None
        self._out, self._err = _Console(highlight=False), _Console(stderr=True, highlight=False)
        if not self._out.is_terminal:
            self._out.width = _WIDTH_IN_FILES
        self._task = self._noted = ""
        self._kept: tuple[str, int] | None = None  # a stage and its finished units, of which more may follow
        self._choices: dict[str, str] = {}  # as last shown
        self._bar: progress.Progress | None = None

    def say(self, text: str, style: str = "") -> None:
        self._out.print(Text(printable(text), style), soft_wrap=True)

    def run_started(self, folder: Path) -> None:
        self.folder = folder

    def task_started(self, name: str) -> None:
        self._task = name

    def stage_started(self, stage: str, total: int, done: int) -> None:
        self._count_kept(stage, total, done)
        if not self._err.is_terminal:
            return
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            progress.TimeRemainingColumn(),
            console=self._err,
            transient=True,
            redirect_stdout=False,
        )
        self._bar.add_task(printable(f"{self._task}: {stage}"), total=total, completed=done)
        self._bar.start()

    def _count_kept(self, stage: str, total: int, done: int) -> None:
        """The rounds of one stage are added up."""
        if self._kept and self._kept[0] != stage:
            self._note_finished_stage()
        before, self._kept = self._kept[1] if self._kept else 0, None
        if done == total:
            self._kept = (stage, before + done)
        else:
            self._note_kept(stage, before + total, before + done)

    def _note_finished_stage(self) -> None:
        kept, self._kept = self._kept, None
        if kept and self._noted != self._task:  # a task may have a hundred finished stages
            self._note_kept(kept[0], kept[1], kept[1])

    def _note_kept(self, stage: str, total: int, done: int) -> None:
        if done:
            self._noted = self._task
            self.note(f"{self._task}: {done:,} of {total:,} {stage} are done already.")

    def unit_finished(self) -> None:
        if bar := self._bar:
            bar.advance(bar.task_ids[0])

    def stage_finished(self) -> None:
        bar, self._bar = self._bar, None
        if bar:
            bar.stop()

    def task_finished(self, name: str, outcome: Outcome, seconds: float) -> None:
        self._note_finished_stage()
        self.say(f"{name} ({seconds:.1f} s)", "bold")
        for sentence in outcome.answer:
            self.say(sentence)
        for frame in list(outcome.tables.values())[:1]:
            shown = _excerpt(frame)
            self._out.print(_table(shown.loc[:, ~shown.eq("").all() | shown.empty]))
            if shown.shape != frame.shape:
                self.say("An excerpt: the table has {:,} rows and {:,} columns.".format(*frame.shape), "dim")
        for doubt in outcome.doubts:
            self.say(f"Caution: {doubt}", "yellow")
        for subject, choice in outcome.choices.items():
            if self._choices.get(subject) != choice:
                self.say(f"{subject}: {choice}", "dim")
        self._choices |= outcome.choices
        self.say("")

    def note(self, text: str) -> None:
        complain(text)


def _excerpt(frame: "pandas.DataFrame") -> "pandas.DataFrame":
    """Of a long table, rows at even distances, which show a whole trajectory in outline."""
    step = 1 if len(frame) <= _MOST_ROWS else math.ceil((len(frame) - 1) / _STEPS_THROUGH_A_LONG_TABLE)
    return frame.iloc[::step, :_MOST_COLUMNS]


def _table(shown: "pandas.DataFrame") -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for name, kind in shown.dtypes.items():
        is_number = kind.kind in "iuf"
        table.add_column(
            Text(printable(str(name))), justify="right" if is_number else "left", overflow="fold"
        )
    for row in shown.itertuples(index=False):
        table.add_row(*map(_cell, row))
    return table


def _cell(value: Any) -> Text:
    if isinstance(value, float):
        return Text("" if math.isnan(value) else f"{value:.5g}")
    return Text("" if value is None else printable(str(value)))
