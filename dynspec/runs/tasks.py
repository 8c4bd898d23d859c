"""A study's tasks, each checked against its method's options. Importing this loads nothing heavy."""

import os
import pkgutil
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dynspec.formats.document import Node
from dynspec.formats.loading import load_study
from dynspec.formats.origin import Origin
from dynspec.formats.permission import permitted, permitted_problem
from dynspec.formats.study import Study
from dynspec.formats.validation import validate
from dynspec.methods import METHODS
from dynspec.methods.shared.variants import Variant
from dynspec.problem import Location, Problem, SpecError
from dynspec.problem.errors import Mistakes, suggest
from dynspec.problem.fields import FIELD_TASKS

_WITHOUT_LIKELIHOOD = ("abc", "predict", "simulate")


@dataclass(frozen=True)
class Task:
    kind: str
    name: str  # the kind, numbered from its second use on: "fit", "fit-2"
    options: Any  # an instance of the method's options model
    node: Node  # of the options
    prepared: Any = None


def load_with_tasks(
    path: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None
) -> tuple[Study, list[Task]]:
    """Raises `SpecError` with every mistake."""
    tasks: list[Task] = []
    study = load_study(
        Path(path), overrides or {}, read_tasks, lambda origin: tasks.extend(_prepared(origin, path))
    )
    return study, tasks


def load_to_run(
    path: str | os.PathLike[str], overrides: Mapping[str, Any] | None, allow_code: bool
) -> tuple[Study, list[Task]]:
    """As `load_with_tasks`, but it refuses code that is not allowed, in the model or in any variant."""
    study, tasks = load_with_tasks(path, overrides)
    study = permitted(study, allow_code)
    for task in tasks:
        for name, each in task.prepared.items() if isinstance(task.prepared, dict) else ():
            if isinstance(each, Variant) and each.own is not None:
                task.prepared[name] = replace(each, own=permitted_problem(each.own, study, allow_code))
    return study, tasks


def _prepared(origin: Origin, path: str | os.PathLike[str]) -> list[Task]:
    problem, mistakes = origin.problem, origin.mistakes
    at = Location(str(path))
    tasks = read_tasks(origin.layers.tasks or [Node(_usual_task(origin), at)], mistakes)
    if origin.layers.cells:
        tasks = _cells_first(tasks, origin, at)
    for position, task in enumerate(tasks):
        if prepare := METHODS[task.kind].prepare:
            tasks[position] = replace(
                task, prepared=pkgutil.resolve_name(prepare)(task.options, task.node, origin)
            )
    check_tasks(tasks, problem, mistakes)
    return tasks


def _usual_task(origin: Origin) -> str:
    """For a file that lists none."""
    problem, model = origin.problem, origin.problem.model
    if model.incomplete:
        return model.completed_by
    if problem.snapshots and model.network and not any(node.signs for node in model.network.nodes.values()):
        return "learn_network"
    if problem.estimated and problem.movies:
        return "waves"
    if problem.estimated and (len(problem.measurements) or origin.layers.cells):
        return "abc" if model.is_random else "fit"
    return "simulate"


def _cells_first(tasks: list[Task], origin: Origin, at: Location) -> list[Task]:
    """The task `cells` gives the others their data, so it comes first, whether or not it is listed."""
    for task in tasks if origin.layers.awaits_cells else ():
        if getattr(task.options, "variants", None):
            remedy = "Run the task 'cells' alone, and name its table of cells under 'data'."
            origin.mistakes.add("variants cannot start from counts", task.node.named_at, remedy)
    others = [task for task in tasks if task.kind != "cells"]
    return [*read_tasks([Node("cells", at)], origin.mistakes), *others]


def check_tasks(tasks: Sequence[Task], problem: Problem, mistakes: Mistakes) -> None:
    """Raises `SpecError`. Tasks that work on a model yet to be discovered are left until it is."""
    for task in tasks:
        method = METHODS[task.kind]
        if task.kind == "cells":
            problem = task.prepared.rehearsal()
            continue
        try:
            if task.kind not in (FIELD_TASKS if problem.model.space else _WITHOUT_LIKELIHOOD):
                problem.model.require_deterministic(f"the task '{task.kind}' cannot work on it")
        except SpecError as refusal:
            mistakes.add(refusal.mistakes[0].message, task.node.named_at, refusal.mistakes[0].remedy)
            continue
        if problem.model.incomplete and not method.completes:
            message = f"the task '{task.kind}' cannot work on a model that has an 'unknown'"
            mistakes.add(
                message, task.node.named_at, f"Put the task '{problem.model.completed_by}' before it."
            )
            continue
        for keys, message, remedy in method.flaws(task.options, problem):
            mistakes.add(message, task.node.find(*keys).at if keys else task.node.named_at, remedy)
        if problem.model.incomplete:
            break
    mistakes.raise_if_any()


def read_tasks(nodes: Sequence[Node], mistakes: Mistakes) -> list[Task]:
    tasks, uses = [], Counter[str]()
    for node in nodes:
        if isinstance(node.value, str):
            kind, given = node.value, Node(None, node.at)
        elif len(node.entries) == 1:
            ((kind, given),) = node.entries.items()
        else:
            remedy = "Write '- fit' or '- fit: {starts: 30}': a dash for each task, its options inside it."
            mistakes.add("a task is one name, with or without options", node.at, remedy)
            continue
        if kind not in METHODS:
            _refuse(kind, given.named_at, mistakes)
            continue
        if given.value is None:
            given = Node({}, given.named_at)
        uses[kind] += 1
        options = validate(METHODS[kind].options, given, mistakes)
        if options is not None:
            tasks.append(Task(kind, kind if uses[kind] == 1 else f"{kind}-{uses[kind]}", options, given))
    return tasks


def _refuse(kind: str, at: Location, mistakes: Mistakes) -> None:
    remedy = f"Use one of: {', '.join(METHODS)}."
    mistakes.add(f"unknown task '{kind}'", at, suggest(kind, METHODS, remedy))
