"""Reading a run, from its folder or its archive."""

import atexit
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import ValidationError

from dynspec.formats.archive import Archive, is_archive
from dynspec.formats.copies import RECORD
from dynspec.formats.files import as_stored, open_local
from dynspec.formats.sections import Described
from dynspec.problem import Location
from dynspec.problem.errors import bad_input, listing, suggest
from dynspec.runs.lock import is_locked
from dynspec.runs.records import FORMAT, REPORT, RESULT, Provenance, Result, Status, TaskEntry

if TYPE_CHECKING:
    import pandas

Stored = TypeVar("Stored", bound=Described)


class TaskResult(dict[str, Any]):
    """A task's entry in result.json. Its keys are also attributes, but `tables` gives frames, and `files` paths."""

    def __init__(self, folder: Path, entry: TaskEntry) -> None:
        super().__init__(entry.model_dump())
        self._folder, self._entry = folder, entry

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(f"this task has no '{key}'; it has {listing(self, 30)}")
        return self[key]

    def __repr__(self) -> str:
        entry = self._entry
        return "\n".join(
            [
                f"<dynspec task '{entry.name}'>",
                *entry.answer,
                *(f"Caution: {doubt}" for doubt in entry.doubts),
                f"Fields: {listing(entry.model_extra or (), 30)}",
                f"Tables: {listing(entry.tables, 30)}",
            ]
        )

    @cached_property
    def tables(self) -> dict[str, "pandas.DataFrame"]:
        from dynspec.runs.tables import read_table

        return {
            name: read_table(inside(self._folder, each.file), each)
            for name, each in self._entry.tables.items()
        }

    @property
    def files(self) -> dict[str, Path]:
        return {name: inside(self._folder, file) for name, file in self._entry.files.items()}

    def to_arviz(self) -> Any:
        """The draws from the posterior."""
        from dynspec.runs.posteriors import POSTERIOR, read_posterior

        if POSTERIOR not in self._entry.files:
            raise bad_input(f"the task '{self._entry.name}' has no draws", remedy="Ask 'sample' or 'abc'.")
        return read_posterior(self.files[POSTERIOR])


@dataclass(frozen=True, repr=False)
class Run:
    """`run["fit"]` is the task of that name, and `run[0]` the first."""

    path: Path
    result: Result
    provenance: Provenance

    @property
    def status(self) -> Status:
        return self.result.status

    @property
    def report(self) -> Path:
        return self.path / REPORT

    @cached_property
    def tasks(self) -> list[TaskResult]:
        return [TaskResult(self.path, entry) for entry in self.result.tasks]

    def __getitem__(self, task: str | int) -> TaskResult:
        if isinstance(task, int):
            return self.tasks[task]
        named = {each["name"]: each for each in self.tasks}
        if task not in named:
            raise KeyError(
                f"this {self.status} run has no finished task '{task}'. {suggest(task, named)}".strip()
            )
        return named[task]

    def __iter__(self) -> Iterator[TaskResult]:
        return iter(self.tasks)

    def __repr__(self) -> str:
        names = listing(entry.name for entry in self.result.tasks) or "no finished task"
        return f"<dynspec run '{self.path}', {self.status}: {names}>"


def open_run(path: str | os.PathLike[str]) -> Run:
    """Read a run folder, complete or not."""
    folder = Path(path)
    if is_archive(folder) and folder.is_file():
        remedy = "Unzip it: that gives the run folder, with its report.html."
        raise bad_input(f"'{folder}' is an archive, not a run folder", remedy=remedy)
    if not is_run_folder(folder):
        remedy = "Give a folder that `dynspec run` has written."
        raise bad_input(f"'{folder}' is not a run folder: it has no {RECORD} of dynspec's", remedy=remedy)
    provenance = _read(folder / RECORD, Provenance, "dynspec_run")
    alive = is_locked(folder)
    result = read_result(folder)
    if result.status == "running" and not alive:
        result.status = "interrupted"  # its process was killed before it could say so
    return Run(folder, result, provenance)


@contextmanager
def unpacked(path: Path) -> Iterator[Run]:
    """The run in a folder or an archive. An archive's files last only meanwhile."""
    if path.is_dir():
        yield open_run(path)
        return
    with tempfile.TemporaryDirectory(prefix="dynspec-") as scratch:
        with open_local(path, None) as stream:
            archive, folder = Archive(path, stream), Path(scratch, path.name)
            archive.extract(folder)
        if not is_run_folder(folder):
            remedy = "It holds no results. `dynspec run` takes an archive with SBML or PEtab."
            raise archive.refusal("this archive was not written by `dynspec pack`", remedy)
        yield open_run(folder)


def open_stored(path: Path) -> Run:
    """An archive stays unpacked until Python ends, since the paths that a run gives out may outlive it."""
    if not is_archive(path):
        return open_run(path)
    kept = ExitStack()
    atexit.register(kept.close)
    return kept.enter_context(unpacked(path))


def read_result(folder: Path) -> Result:
    return (
        _read(folder / RESULT, Result, "dynspec") if (folder / RESULT).exists() else Result(status="running")
    )


def is_run_folder(folder: Path) -> bool:
    return (folder / RECORD).is_file() and b'"dynspec_run"' in (folder / RECORD).read_bytes()


def inside(folder: Path, name: str) -> Path:
    """A file that a run's records name. Runs come from strangers too, so it must lie in the folder."""
    path = as_stored(folder / name)
    if not path.resolve().is_relative_to(folder.resolve()) or not path.is_file():
        raise bad_input(
            f"the run in '{folder}' lacks its file '{name}'", remedy="Restore it, or run the spec again."
        )
    return path


def _read(path: Path, record: type[Stored], version_key: str) -> Stored:
    try:
        content = json.loads(inside(path.parent, path.name).read_bytes())
        written_as = content.get(version_key) if isinstance(content, dict) else None
        if not (isinstance(written_as, int) and written_as > FORMAT):
            return record.model_validate(content)
    except (OSError, ValueError, RecursionError) as error:
        first = error.errors()[0] if isinstance(error, ValidationError) else None
        reason = f"{'.'.join(map(str, first['loc']))}: {first['msg']}" if first else error
        remedy = "Restore it, or run the spec again."
        raise bad_input(f"this file is damaged ({reason})", Location(str(path)), remedy) from None
    message = f"this run has format {written_as}, and this version of dynspec reads up to {FORMAT}"
    raise bad_input(message, Location(str(path)), "Upgrade dynspec.")
