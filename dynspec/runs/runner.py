"""Do a study's tasks in order, and keep what they find in a run folder."""

import pkgutil
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import cast

from dynspec.formats.copies import copy_inputs
from dynspec.formats.study import Study
from dynspec.methods import METHODS
from dynspec.methods.base import Context, Outcome
from dynspec.problem import Problem, RunError, SpecError
from dynspec.problem.errors import Mistakes
from dynspec.problem.problem import EngineName
from dynspec.runs import placement
from dynspec.runs.environment import this_attempt
from dynspec.runs.executor import TaskExecutor
from dynspec.runs.fingerprint import fingerprint
from dynspec.runs.folder import Run, is_run_folder, open_run
from dynspec.runs.lock import locked
from dynspec.runs.progress import Reporter
from dynspec.runs.records import CHECKPOINTS, Provenance, Result
from dynspec.runs.resuming import check_resumable, checkpoint_key
from dynspec.runs.settings import Settings
from dynspec.runs.storage import plain
from dynspec.runs.tasks import Task, check_tasks
from dynspec.runs.workers.cluster import ClusterWorkers
from dynspec.runs.workers.job import Workers
from dynspec.runs.workers.local import LocalWorkers
from dynspec.runs.writer import RunWriter


def run_study(study: Study, tasks: Sequence[Task], settings: Settings, reporter: Reporter) -> Run:
    """After a `RunError` or Ctrl-C, the folder holds a partial run."""
    problem, out, reusable = study.problem, settings.out, settings.resume or settings.overwrite
    if settings.engine:
        problem = replace(problem, solver=replace(problem.solver, engine=cast(EngineName, settings.engine)))
    if out is not None:
        placement.check_vacant(Path(out), reusable)
    copies, inputs = copy_inputs(study, plain(settings.overrides, not_finite=str))
    with closing(_choose_workers(settings, problem, reporter)) as pool:
        provenance = Provenance(
            name=problem.name,
            seed=study.seed if settings.seed is None else int(settings.seed),
            engine=settings.engine,
            inputs=copies,
            fingerprint=fingerprint(problem),
            attempts=[this_attempt(pool.description)],
        )
        folder = placement.default_folder(problem.name, settings.resume) if out is None else Path(out)
        placement.check_vacant(folder, reusable)
        with locked(folder):
            placement.check_vacant(folder, reusable)  # another process may have come first
            writer = _take_over(folder, provenance, tasks, settings.resume)
            writer.begin(inputs)
            reporter.run_started(folder)
            _complete(writer, problem, tasks, pool, reporter)
    return open_run(folder)


def _choose_workers(settings: Settings, problem: Problem, reporter: Reporter) -> Workers:
    if settings.scheduler is not None:
        return ClusterWorkers(settings.scheduler, reporter.note)
    return LocalWorkers(settings.workers, problem.solver.threads, reporter.note)


def _take_over(folder: Path, provenance: Provenance, tasks: Sequence[Task], resume: bool) -> RunWriter:
    result = Result(status="running")
    if resume and is_run_folder(folder):
        earlier = open_run(folder)
        check_resumable(earlier, provenance, tasks)
        provenance.attempts[:0] = earlier.provenance.attempts
        provenance.outputs = earlier.provenance.outputs
        result.tasks, result.unfinished = earlier.result.tasks, earlier.result.unfinished
    elif is_run_folder(folder):
        placement.clear(folder)
    return RunWriter(folder, provenance, result)


def _complete(
    writer: RunWriter, problem: Problem, tasks: Sequence[Task], pool: Workers, reporter: Reporter
) -> None:
    """Does the tasks, and records how that ended."""

    def conclude() -> None:
        from dynspec.runs.report.page import write_report

        writer.provenance.attempts[-1].workers = pool.description
        pool.close()
        writer.save()
        write_report(Run(writer.folder, writer.result, writer.provenance), problem)

    try:
        _do_tasks(writer, problem, tasks, pool, reporter)
    except BaseException as error:
        failed = isinstance(error, Exception)
        writer.result.status = "failed" if failed else "interrupted"
        writer.result.error = (str(error) or type(error).__name__) if failed else None
        with suppress(RunError, SpecError):  # the first error is the one to tell
            conclude()
        raise
    writer.result.status = "complete"
    conclude()


def _do_tasks(
    writer: RunWriter, problem: Problem, tasks: Sequence[Task], pool: Workers, reporter: Reporter
) -> None:
    result = writer.result
    spent = {entry.name: entry.seconds for entry in result.tasks}
    spent |= {result.unfinished.name: result.unfinished.seconds} if result.unfinished else {}
    earlier: dict[str, Outcome] = {}
    places: dict[str, int] = {}  # of those among the tasks
    for position, task in enumerate(tasks):
        reporter.task_started(task.name)
        checkpoints = writer.folder / CHECKPOINTS / checkpoint_key(task, tasks[:position])
        executor = TaskExecutor(pool, writer.provenance.seed, task.name, checkpoints, reporter)
        progress = result.unfinished = executor.progress
        progress.seconds = spent.get(task.name, 0.0)
        writer.save()
        started = time.monotonic()
        try:
            method = pkgutil.resolve_name(METHODS[task.kind].run)
            outcome: Outcome = method(task.options, Context(problem, executor, dict(earlier), task.prepared))
        finally:
            progress.seconds += time.monotonic() - started
        for kind, other in outcome.others.items():
            if kind not in earlier:
                is_outdated = any(each.kind == kind for each in tasks[:position])
                outcome = _telling_of(outcome, kind, other, is_outdated)
            elif other is not earlier[kind] and (place := places.get(kind)) is not None:
                writer.add(place, tasks[place], other, result.tasks[place].seconds)
        reporter.task_finished(task.name, outcome, progress.seconds)
        writer.add(position, task, outcome, progress.seconds)
        is_new = outcome.problem is not None and not _is_same_question(outcome.problem, problem)
        if is_new or problem.model.incomplete:
            check_tasks(tasks[position + 1 :], outcome.problem or problem, Mistakes())
        if is_new:
            earlier, places = {}, {}
        earlier.pop(task.kind, None)
        earlier |= {**outcome.others, task.kind: outcome}
        places[task.kind], problem = position, outcome.problem or problem


def _is_same_question(new: Problem, old: Problem) -> bool:
    return new.model is old.model and list(new.estimated) == list(old.estimated)


def _telling_of(outcome: Outcome, kind: str, other: Outcome, is_outdated: bool) -> Outcome:
    """With what a task found that the spec did not list, but that was needed."""
    why = f"The earlier '{kind}' was of another model" if is_outdated else f"No '{kind}' came before"
    return replace(
        outcome,
        answer=[*outcome.answer, f"{why}, so one was run. {other.answer[0]}"],
        doubts=list(dict.fromkeys([*outcome.doubts, *other.doubts])),
        tables={**outcome.tables, **{f"{kind}_{name}": each for name, each in other.tables.items()}},
        plots={**outcome.plots, **dict(list(other.plots.items())[:1])},
        problem=outcome.problem or other.problem,
    )
